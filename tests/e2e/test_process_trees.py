"""Children, exec, and leaders that leave first."""

import subprocess

import pytest

from harness import SPROF, build_target, sprof, tool
from live import Live, start_ready, unprivileged, within
from stream import Stream, record

# Each piece of work in family.c takes 300 ms of CPU time.
MOST_OF_THE_WORK = 200


@pytest.fixture
def family():
    return build_target("family.c")


def pids_in(run, function):
    return {sample.pid for sample in run.samples if function in sample.names}


def test_a_forked_child_is_followed_and_its_status_reaches_its_parent(family):
    run = record("--", family, "forks")
    (child,) = pids_in(run, "child_work")
    assert pids_in(run, "parent_work") == {run.meta["pid"]}
    assert run.processes[child]["parent_pid"] == run.meta["pid"]
    alone = record("--no-children", "--", family, "forks")
    assert {sample.pid for sample in alone.samples} == pids_in(alone, "parent_work") == {
        alone.meta["pid"]}


def test_vfork_and_exec(family):
    run = record("--", family, "vforks")
    (child,) = pids_in(run, "child_work")
    assert pids_in(run, "after_exec") == {child}
    assert run.processes[child]["command"] == [str(family), "after_exec"]
    assert run.count(lambda sample: sample.pid != child and sample.state == "waiting") > 300


@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$@"; exit', "sh"]], ids=["own", "nested"])
def test_exec_from_a_thread_while_others_are_sampled(family, wrapper):
    run = record("-i", 100, "--", *wrapper, family, "exec_from_thread", 30)
    assert run.count(lambda sample: sample.tid == sample.pid
                     and "after_exec" in sample.names) > 10 * MOST_OF_THE_WORK


def test_a_leader_that_has_exited(spawn, family):
    target = start_ready(spawn, family, "leader_exits")
    live = Live(spawn, "--pid", target.pid)
    live.await_windows()
    target.stdin.close()
    run = live.finish()
    assert run.count(within("after_leader")) > MOST_OF_THE_WORK
    assert run.meta["command"] == [str(family), "leader_exits"]
    assert target.wait() == 5
    assert Stream(sprof("--jsonl", "--", family, "leader_exits", status=5).stdout).count(
        within("after_leader")) > MOST_OF_THE_WORK


def test_cpu_time_is_counted_once_when_a_thread_takes_the_leaders_place(family):
    run = record("-m", "cpu", "--", family, "exec_without_leader")
    assert run.end["samples_total"] == pytest.approx(600, rel=0.15)


def test_an_orphan_is_followed(family):
    assert record("--", family, "orphans").count(within("child_work")) > MOST_OF_THE_WORK


def test_attaching_follows_old_and_new_children_only_on_request(spawn, family):
    shell = start_ready(spawn, "sh", "-c", f"sleep 1000 & echo ready; read x; {family} forks")
    assert list(record("--pid", shell.pid, "-d", 0.05).processes) == [shell.pid]
    live = Live(spawn, "--pid", shell.pid, "--children")
    live.await_windows()
    shell.stdin.close()
    run = live.finish()
    assert ["sleep", "1000"] in [process["command"] for process in run.processes.values()]
    assert run.count(within("child_work")) > MOST_OF_THE_WORK


def test_a_pipeline():
    run = record("--", "sh", "-c", "head -c 1000000 /dev/urandom | xz -1 | wc -c")
    running = [sample for sample in run.samples if sample.state == "running"]
    busiest = max(run.processes, key=lambda pid: sum(s.count for s in running if s.pid == pid))
    assert run.processes[busiest]["command"] == ["xz", "-1"]
    assert run.threads[busiest, busiest] == "xz"


def test_a_parallel_build(tmp_path):
    (tmp_path / "Makefile").write_text("all: a.o b.o c.o\n%.o: %.cc\n\tg++ -O2 -c $<\n")
    for name in "abc":
        (tmp_path / f"{name}.cc").write_text("#include <vector>\nstd::vector<int> v(3);\n")
    run = record("-m", "cpu", "--", tool("make"), "-j2", "-C", tmp_path)
    assert run.share(lambda sample: sample.thread == "cc1plus") > 0.5
    assert sum(name == "cc1plus" for name in run.threads.values()) == 3
    assert run.share(lambda sample: sample.truncated) < 0.02


def test_a_process_that_becomes_unreadable_keeps_its_time(family, public):
    result = sprof("--jsonl", "--", public(family), "undumpable", executable=public(SPROF),
                   stdin=subprocess.DEVNULL, **unprivileged())
    run = Stream(result.stdout)
    assert [error["code"] for error in run.errors] == ["not_permitted"]
    assert run.count(within("[not permitted]")) > MOST_OF_THE_WORK
