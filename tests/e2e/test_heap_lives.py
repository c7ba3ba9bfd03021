"""--mode heap: forks, execs and signals, a sprof that stalls or dies, and what is refused."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from attaching import public_sprof
from go_programs import build_goroutines
from harness import BUILD, SPROF, TARGETS, build_target, missing, sprof, tool, wait_for
from live import is_traced, start_ready
from stream import Stream, record, runs
from test_heap import BIG, big_ones, by_leaf, heap


@pytest.fixture
def lives():
    return build_target("heap_lives.c")


@pytest.fixture
def static():
    return build_target("heap_lives.c", "-static", "-w", "-Wl,--no-warnings")


def start(spawn, *arguments):
    return spawn(SPROF, "--mode", "heap", *arguments, stderr=subprocess.PIPE)


def go_on(process):
    process.stdin.write("\n")
    process.stdin.flush()


def test_children_leak_one_after_another(lives, tmp_path):
    path = tmp_path / "heap.jsonl"
    sprof("--mode", "heap", "-o", path, "--", lives, "forks")
    assert len({block.pid for block in big_ones(Stream.load(path))}) == 6
    peak, live = by_leaf(path, "peak"), by_leaf(path, "live")
    assert (peak["in_parent"], peak["in_child"]) == (BIG, 4 * BIG)
    assert (live["in_parent"], live["in_child"]) == (BIG, 20 * BIG)


def test_no_children(lives):
    run = heap(lives, "forks", options=["--no-children"])
    assert [block.names[0] for block in big_ones(run)] == ["in_parent"]


@pytest.mark.parametrize("scenario", ["execs", "closes_everything"])
def test_an_exec_frees_everything(lives, scenario):
    assert [(block.names[0], block.freed_usec is None) for block in big_ones(heap(lives, scenario))
            ] == [("before_exec", False), ("before_exec", False), ("after_exec", True)]


def in_a_pid_namespace():
    unshare = [tool("unshare"), "--user", "--map-root-user", "--pid", "--fork"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        missing("user namespaces")
    return unshare


def test_another_pid_namespace(lives):
    run = heap(*in_a_pid_namespace(), lives, "holds")
    worker, parent = big_ones(run)
    assert (worker.names[0], parent.names[0]) == ("in_worker", "in_parent")
    assert worker.tid != parent.tid == parent.pid
    assert run.processes[parent.pid]["command"][-1] == "holds"


def test_brief_threads_of_another_pid_namespace_keep_their_ids(lives):
    blocks = big_ones(heap(*in_a_pid_namespace(), lives, "brief_workers"))
    assert len({block.tid for block in blocks} - {blocks[0].pid}) == len(blocks) == 50


def test_signals_forks_dlopen_and_unwinding_at_once(lives):
    names = [block.names[0] for block in big_ones(heap(lives, "turmoil"))]
    assert (names.count("steady"), names.count("fork_often")) == (1000, 30)


def test_the_program_outlives_sprof(spawn, lives, tmp_path):
    process = start(spawn, "-o", tmp_path / "heap.jsonl", "--", lives, "flood")
    assert process.stdout.readline() == "ready\n"
    maps = Path(f"/proc/{process.pid}/maps").read_text()
    segment = next(line.split()[4] for line in maps.splitlines() if "/SYSV" in line)
    process.kill()
    process.stdin.close()
    assert process.stdout.read() == "done\n"
    wait_for(lambda: segment not in [line.split()[1] for line in open("/proc/sysvipc/shm")])


def stall_between_stops(process):
    """sprof also stops threads briefly, to blame resident memory. That is not the moment."""
    tasks = Path(f"/proc/{process.pid}/task")
    process.send_signal(signal.SIGSTOP)
    wait_for(lambda: all("\tT (" in status.read_text() for status in tasks.glob("*/status")))
    children = (tasks / f"{process.pid}/children").read_text().split()
    if not any(map(is_traced, children)):
        return True
    process.send_signal(signal.SIGCONT)


def test_a_stalled_sprof_counts_what_it_lost(spawn, lives, tmp_path):
    path = tmp_path / "heap.jsonl"
    process = start(spawn, "-o", path, "--", lives, "flood")
    assert process.stdout.readline() == "ready\n"
    wait_for(lambda: stall_between_stops(process))
    go_on(process)
    assert process.stdout.readline() == "done\n"
    process.send_signal(signal.SIGCONT)
    _, messages = process.communicate("\n")
    assert process.returncode == 0 and "heap_dropped" in messages

    records = [json.loads(line) for line in path.read_text().splitlines()]
    events = [event for r in records if r["type"] == "heap" for event in r["events"]]
    big = {event["alloc_id"] for event in events if event.get("size") == BIG}
    dropped = [r for r in records if r["type"] == "stats"][-1]["heap_dropped"]
    assert len(big) + dropped == pytest.approx(20001, abs=2)
    assert big and big <= {event["alloc_id"] for event in events if event["event"] == "free"}


def test_a_killed_run_still_answers(spawn, lives, tmp_path):
    path = tmp_path / "heap.jsonl"
    process = start(spawn, "--window", "50ms", "-o", path, "--", lives, "holds")
    # A window counts only once its last record is whole.
    written = re.compile(rf'"size":{BIG},.*"type":"stats".*\n', re.S)
    wait_for(lambda: path.exists() and written.search(path.read_text()))
    process.kill()
    for metric in "live", "peak", "alloc":
        assert by_leaf(path, metric)["in_parent"] == BIG


def test_rotation_carries_what_is_live(spawn, lives, tmp_path):
    process = spawn(SPROF, "--mode", "heap", "--jsonl", "--rotate", "100ms", "--", lives, "holds",
                    stderr=subprocess.DEVNULL)
    lines = []
    while sum('"carried"' in line and f":{BIG}," in line for line in lines) < 2:
        lines.append(process.stdout.readline())
        assert lines[-1]
    process.stdin.close()
    blocks = [big_ones(run) for run in runs("".join(lines) + process.stdout.read())]
    assert sum(not block.carried for run in blocks for block in run) == 2
    assert {(block.names[0], block.carried) for block in blocks[-2]} == {
        ("in_worker", True), ("in_parent", True)}
    assert len({block.tid for block in blocks[-2]}) == 2
    assert sum(block.freed_usec is not None for run in blocks for block in run) == 1


def test_the_users_preload_is_kept():
    result = sprof("--mode", "heap", "-o", os.devnull, "--", "printenv", "LD_PRELOAD", env={
        **os.environ, "LD_PRELOAD": "libm.so.6", "ASAN_OPTIONS": "verify_asan_link_order=0"})
    assert result.stdout.endswith("/sprof-heap.so:libm.so.6\n")


def test_an_installation_with_spaces_and_a_suffix(lives, tmp_path):
    prefix = tmp_path / "my tools"
    (prefix / "bin").mkdir(parents=True)
    (prefix / "lib/sprof").mkdir(parents=True)
    shutil.copy(SPROF, prefix / "bin/sprof-1")
    shutil.copy(BUILD / ".libs/sprof-heap.so", prefix / "lib/sprof")
    output = subprocess.check_output([prefix / "bin/sprof-1", "--mode", "heap", "--jsonl", "--",
                                      lives, "execs"])
    assert len(big_ones(Stream(output))) == 3


def refusal(*arguments, status=125):
    result = sprof("--mode", "heap", *arguments, status=status)
    assert not result.stdout and "--memory" in result.stderr
    return result.stderr


def test_what_cannot_load_the_shim_is_refused(lives, static, tmp_path):
    script, setuid = tmp_path / "script", tmp_path / "setuid"
    script.write_text(f"#! {static} after_exec\n")
    script.chmod(0o700)
    shutil.copy(lives, setuid)
    setuid.chmod(0o4700)
    assert "statically linked" in refusal("--", static, "after_exec")
    assert "statically linked" in refusal("--", script)
    assert "is setuid" in refusal("--", setuid, "after_exec")
    assert "must be named" in refusal("--name", "no such name", status=1)


def test_a_child_without_the_shim_is_reported(spawn, static, tmp_path):
    process = start(spawn, "--window", "50ms", "-o", tmp_path / "heap.jsonl", "--",
                    "sh", "-c", '"$0" holds; true', static)
    assert "did not load the heap library, since it is statically" in process.stderr.readline()


def test_a_child_with_a_cleared_environment_is_attached_to(spawn, tmp_path):
    path = tmp_path / "heap.jsonl"
    program = build_target("heap_sites.c", "-include", TARGETS / "pauses.h")
    process = start(spawn, "-o", path, "--", "env", "-i", program, "leaf")
    assert "cleared or replaced, so its allocations until sprof" in process.stderr.readline()
    process.communicate("\n\n")
    assert [block.names[0] for block in big_ones(Stream.load(path))] == ["leaf"]


@pytest.mark.parametrize("starter", [
    ["sh", "-c", 'LD_PRELOAD=libm.so.6 "$@"; true', "sh"],
    ["env", "-u", "LD_PRELOAD"],
    [sys.executable, "-c", "import os, sys; os.environ['LD_PRELOAD'] = ''; "
     "os.waitpid(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)"],
], ids=["execve", "execvp", "posix_spawn"])
def test_a_child_that_replaces_the_preload(starter):
    run = heap(*starter, build_target("heap_sites.c"), "leaf")
    assert [block.names[0] for block in big_ones(run)] == ["leaf"]


def test_a_child_keeps_its_own_preload():
    assert sprof("--mode", "heap", "-o", os.devnull, "--", "env", "LD_PRELOAD=libm.so.6",
                 "printenv", "LD_PRELOAD").stdout.endswith("/sprof-heap.so:libm.so.6\n")


def test_another_ipc_namespace(lives):
    run = heap(*in_a_pid_namespace()[:3], "--ipc", "sh", "-c", '"$0" forks; "$0" execs', lives)
    assert Counter(block.names[0] for block in big_ones(run)) == {
        "in_parent": 1, "in_child": 10, "before_exec": 2, "after_exec": 1}


def test_a_change_of_user(lives, public):
    """An ordinary user has no other to become, and runs the same as itself."""
    become = [tool("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups"]
    output = subprocess.check_output([public_sprof(public), "--mode", "heap", "--jsonl", "--",
                                      *become * (os.geteuid() == 0), public(lives), "execs"])
    run = Stream(output)
    assert not run.errors and len(big_ones(run)) == 3


@pytest.mark.parametrize("cgo", [False, True])
def test_go_is_told_to_use_memory(spawn, cgo):
    program = build_goroutines(cgo=cgo)
    target = start_ready(spawn, program, "rest")
    for how in ["--pid", target.pid], ["--", program, "rest"]:
        message = sprof("--mode", "heap", "-d", "300ms", "-o", os.devnull, *how, status=None).stderr
        assert re.search("Go .*whose heap is not seen.*--memory", message)


def test_an_empty_profile_says_why():
    run = record("--mode", "heap", "--heap-interval", "1000000m", "--", "true")
    assert [error["code"] for error in run.errors] == ["heap_empty"]
    assert "--heap-interval" in run.stderr
