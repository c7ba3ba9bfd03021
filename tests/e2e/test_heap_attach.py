"""--mode heap --pid: what it changes and restores, what it survives, and what it refuses."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from attaching import ask, attach, attach_again_and_again, detach, record_between_pauses
from harness import SPROF, build_target, sprof, wait_for
from live import start_ready, state_of
from stream import Stream
from test_heap import INTERVAL, big_ones
from test_heap_lives import in_a_pid_namespace


@pytest.fixture
def service():
    return build_target("heap_service.c")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "heap.jsonl"


def maps_of(pid):
    return max((task / "maps").read_text() for task in Path(f"/proc/{pid}/task").iterdir())


def left_in(pid):
    """The address and the name of each mapping of sprof's."""
    return [(line.split()[0], line.split()[5]) for line in maps_of(pid).splitlines()
            if "sprof" in line.partition("/memfd:")[2]]


def children_of(pid):
    return list(map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split()))


def names(run):
    return [block.names[0] for block in big_ones(run)]


@pytest.mark.parametrize("scenario", ["answers", "leaderless"])
def test_slots_are_restored_and_a_second_attach_adds_nothing(spawn, service, path, scenario):
    target = start_ready(spawn, service, scenario)
    bare, left = ask(target), []
    for _ in range(2):
        profiler = attach(spawn, path, target.pid)
        assert not set(ask(target).split()) & set(bare.split())
        run = detach(profiler, path)
        assert names(run) == ["leak_big"] and not run.errors
        assert ask(target) == bare
        left.append(left_in(target.pid))
    assert left[0] == left[1] and len(left[0]) == 2
    assert len(list(Path(f"/proc/{target.pid}/task").glob("*/fd/*"))) == 3


def test_the_next_attach_cleans_up_after_a_killed_one(spawn, service, path):
    target = start_ready(spawn, service, "answers")
    bare = ask(target)
    profiler = attach(spawn, path, target.pid, "--heap-interval", "100g")
    ask(target)
    profiler.kill()
    profiler.wait()
    assert ask(target) != bare
    profiler = attach(spawn, path, target.pid)
    ask(target)
    assert names(detach(profiler, path)) == ["leak_big"]
    assert ask(target) == bare


def test_an_idle_program_maps_nothing_and_is_called_idle(spawn, service, path):
    target = start_ready(spawn, service, "answers")
    bare = ask(target)
    run = detach(attach(spawn, path, target.pid), path)
    assert [error["code"] for error in run.errors] == ["heap_idle"]
    assert ask(target) == bare and not left_in(target.pid)


def test_attaches_that_are_killed_at_any_step(spawn):
    assert attach_again_and_again(spawn, 10) >= 1


def test_a_free_that_the_shim_misses_is_no_leak(spawn, service, tmp_path):
    run = record_between_pauses(spawn, tmp_path, service, "old_pointer")
    assert sum(block.bytes for block in run.allocations) > 50_000_000
    assert sum(block.bytes for block in run.allocations if block.freed_usec is None) < 3 * INTERVAL


@pytest.mark.parametrize("children", [True, False])
def test_a_child_is_sampled_only_on_request(spawn, service, path, children):
    target = start_ready(spawn, service, "forks")
    profiler = attach(spawn, path, target.pid, *["--children"] * children)
    assert ask(target) == "ready\n"
    ask(target)
    assert [block.pid for block in big_ones(detach(profiler, path))] == [
        target.pid, *children_of(target.pid) * children]


def test_the_program_after_an_exec_is_attached_to(spawn, service, path):
    target = start_ready(spawn, service, "execs")
    profiler = attach(spawn, path, target.pid)
    assert ask(target) == "ready\n"
    wait_for(lambda: ask(target) and left_in(target.pid))
    before, *after = big_ones(detach(profiler, path))
    assert before.freed_usec is not None
    assert {(block.names[0], block.freed_usec) for block in after} == {("leak_big", None)}


def test_several_processes_one_of_them_in_namespaces(spawn, service, path):
    plain = start_ready(spawn, service, "answers")
    outer = start_ready(spawn, *in_a_pid_namespace(), "--ipc", "--mount", service, "answers")
    [inner] = children_of(outer.pid)
    profiler = attach(spawn, path, f"{plain.pid},{inner}")
    ask(plain), ask(outer)
    assert sorted((block.pid, block.names[0]) for block in big_ones(detach(profiler, path))) == (
        sorted([(plain.pid, "leak_big"), (inner, "leak_big")]))


def test_a_program_that_the_loader_was_asked_to_run(spawn, service, path):
    loader = next(line.split()[-1] for line in open("/proc/self/maps") if "/ld-linux" in line)
    target = start_ready(spawn, loader, service, "answers")
    profiler = attach(spawn, path, target.pid)
    ask(target)
    assert names(detach(profiler, path)) == ["leak_big"]


def test_the_end_of_the_program_frees_nothing(spawn, service, path):
    target = start_ready(spawn, service, "answers")
    profiler = attach(spawn, path, target.pid)
    ask(target)
    target.stdin.close()
    assert profiler.wait() == 0
    assert [block.freed_usec for block in big_ones(Stream.load(path))] == [None]


def refusal(target, *options):
    """Its memory is compared too, but for what it writes itself."""
    def snapshot():
        with open(f"/proc/{target.pid}/mem", "rb", buffering=0) as memory:
            ranges = [[int(end, 16) for end in line.split()[0].split("-")]
                      for line in maps_of(target.pid).splitlines()
                      if line.split()[1] in ("r--p", "r-xp") and "/" in line]
            return maps_of(target.pid), [os.pread(memory.fileno(), end - start, start)
                                         for start, end in ranges]

    wait_for(lambda: state_of(target.pid) in "ST")
    before = snapshot()
    result = sprof("--mode", "heap", *options, "--pid", target.pid, status=1)
    assert not result.stdout and "--memory" in result.stderr
    assert snapshot() == before
    return result.stderr


def test_a_stopped_job_is_refused(spawn, service):
    target = start_ready(spawn, service, "answers")
    target.send_signal(signal.SIGSTOP)
    wait_for(lambda: state_of(target.pid) == "T")
    assert "it is stopped" in refusal(target)
    assert state_of(target.pid) == "T"


@pytest.mark.parametrize("flags, reason", [
    ("-static", "statically linked"), ("-static-pie", "statically linked"),
    ("-fsanitize=address", "sanitizer")])
def test_a_build_that_is_refused(spawn, flags, reason):
    program = build_target("heap_service.c", flags, "-w", "-Wl,--no-warnings")
    assert reason in refusal(start_ready(spawn, program, "answers"))


def test_one_refusal_leaves_all_untouched(spawn, service):
    stopped = start_ready(spawn, service, "answers")
    stopped.send_signal(signal.SIGSTOP)
    wait_for(lambda: state_of(stopped.pid) == "T")
    target = start_ready(spawn, service, "answers")
    assert f"heap of {stopped.pid} " in refusal(target, "--pid", stopped.pid)


def test_a_second_sprof_is_refused(spawn, service, path):
    target = start_ready(spawn, service, "answers")
    profiler = attach(spawn, path, target.pid)
    assert "another sprof" in refusal(target)
    ask(target)
    assert names(detach(profiler, path)) == ["leak_big"]


def may_read_filters():
    status = dict(line.split(":\t", 1) for line in open("/proc/self/status") if ":\t" in line)
    return int(status["CapEff"], 16) >> 21 & 1 and int(status["Seccomp"]) == 0


def test_a_filter_that_would_kill_is_refused(spawn, service):
    target = start_ready(spawn, service, "deadly_filter")
    reason = "does not allow memfd_create" if may_read_filters() else "could kill it"
    assert reason in refusal(target)
    assert "could kill it" in refusal(target, "--ptrace", "never")
    assert ask(target)


def test_a_harmless_filter_is_accepted_if_it_can_be_read(spawn, service, path):
    target = start_ready(spawn, service, "harmless_filter")
    if may_read_filters():
        profiler = attach(spawn, path, target.pid)
        ask(target)
        assert names(detach(profiler, path)) == ["leak_big"]
    else:
        assert "could kill it" in refusal(target)


IN_ONE_SANDBOX = """
import subprocess, sys
target = subprocess.Popen([sys.argv[2], "leaks"], stdin=-1, stdout=-1)
target.stdout.readline()
subprocess.run([sys.argv[1], *"-m heap --heap-interval 32k -f collapsed -d 1 -p".split(),
                str(target.pid)])
target.communicate()
"""


def test_a_filter_that_sprof_shares_is_tried_on_itself(service):
    output = subprocess.check_output([build_target("without.c"), "descriptors", sys.executable,
                                      "-c", IN_ONE_SANDBOX, SPROF, service], text=True)
    assert "remember_session" in output
