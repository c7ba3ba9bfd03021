"""sprof dump answers why a process is stuck."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import build_target, missing, sprof, tool, wait_for
from live import need_perf, start_ready, state_of, workloads
from stream import Stream


def settled(pid):
    """The threads by name, once all of them wait."""
    tids = [int(tid) for tid in os.listdir(f"/proc/{pid}/task")]
    wait_for(lambda: all(state_of(tid) == "S" for tid in tids))
    return {Path(f"/proc/{tid}/comm").read_text().strip(): tid for tid in tids}


def check_deadlock(pid):
    tids = settled(pid)
    text = sprof("dump", "--pid", pid).stdout
    cycle = re.search(r"Deadlock:\n((?:  .*\n)+)", text).group(1)
    waits = re.findall(r"(\d+) \(\w+\) waits for mutex 0x\w+, held by (\d+)", cycle)
    left, right = str(tids["left"]), str(tids["right"])
    assert sorted(waits) == sorted([(left, right), (right, left)])
    assert re.search(rf"\(behind\): waiting in futex\n  for mutex .* held by {tids['left']} ", text)
    assert "3 threads: waiting in futex" in text and text.count("wait_for_work") == 1
    assert text.count("for mutex") == 5


@pytest.mark.parametrize("kind", ["plain", "recursive", "robust"])
def test_owners_and_cycles(spawn, kind):
    check_deadlock(start_ready(spawn, build_target("deadlock.c"), kind).pid)


def test_owners_in_another_pid_namespace(spawn):
    unshare = [tool("unshare"), "--map-root-user", "--pid", "--fork"]
    if subprocess.run([*unshare, "true"]).returncode != 0:
        missing("user namespaces")
    outer = start_ready(spawn, *unshare, build_target("deadlock.c"))
    check_deadlock(int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text()))


def test_the_same_as_a_stream(spawn):
    target = start_ready(spawn, build_target("deadlock.c"))
    tids = settled(target.pid)
    run = Stream(sprof("dump", "--jsonl", "--pid", target.pid).stdout)
    assert [sample.count for sample in run.samples] == [1] * 7
    assert {(lock.thread, lock.owner_tid, lock.deadlocked) for lock in run.locks} == {
        ("left", tids["right"], True), ("right", tids["left"], True),
        ("behind", tids["left"], False)}
    assert run.stats["stops"] == 0


@pytest.mark.parametrize("options", [[], ["--nonblocking"]], ids=["stops", "nonblocking"])
def test_a_running_thread(spawn, options):
    if options:
        need_perf()
    target = start_ready(spawn, workloads(), "serve")
    pattern = (rf"Thread {target.pid} \(workloads\): (running|queued for a CPU)\n"
               r"(  #.*\n(    .*\n)?)*  #\d+ +main ")
    # Without privileges, a dump that falls in a system call has no stack.
    assert any(re.search(pattern, sprof("dump", *options, "--pid", target.pid).stdout)
               for _ in range(5 if options else 1))
