"""Goroutines: the same as runtime.Stack gives, never joined, and timed truly."""

import os
import re
import shutil

import pytest

from go_programs import STRIPPED, build_goroutines, goroutine_of, parse_tracebacks
from harness import SPROF, sprof, wait_for
from stream import Stream, record

# More Go commands to check, as paths with colons between them.
VERSIONS = ["1.19", "newest", *filter(None, os.environ.get("SPROF_TEST_GO", "").split(":"))]
BUILDS = {
    "stripped": {},
    "cgo-pie": {"flags": ["-buildmode=pie", "-ldflags=-s -w -linkmode=external"], "cgo": True},
}


@pytest.fixture
def scene(spawn):
    def start(*arguments, program=None):
        target = spawn(program or build_goroutines(), *arguments)
        assert target.stdout.readline() == "ready\n"
        return target
    return start


def dump(target):
    return Stream(sprof("dump", "--jsonl", "--pid", target.pid).stdout)


def own_tracebacks(target):
    print(file=target.stdin, flush=True)
    return parse_tracebacks("".join(iter(target.stdout.readline, ".\n")))


def tracebacks_at_rest(target):
    """Without that of the main goroutine, which runs to print them."""
    def if_settled():
        first, second = ({key: value for key, value in own_tracebacks(target).items() if key != 1}
                         for _ in range(2))
        statuses = {goroutine.status for goroutine in second.values()}
        return first == second and not statuses & {"running", "runnable"} and second
    return wait_for(if_settled)


def check_at_rest(target):
    def compare():
        expected, run = tracebacks_at_rest(target), dump(target)
        # A finalizer, a timer or a C thread may have started late.
        return expected == tracebacks_at_rest(target) and (expected, run)

    expected, run = wait_for(compare)
    found = {task.task_id: goroutine_of(task) for task in run.task_list}
    assert len(found) == len(run.task_list)
    main = found.pop(1)
    assert found == expected
    assert {"chan receive", "chan send", "select", "sleep", "IO wait", "syscall"} <= {
        goroutine.status for goroutine in found.values()}
    assert not main.creator
    assert main.status != "syscall" or main.frames[-1][0] == "main.main"
    assert {(task.kind, task.truncated) for task in run.task_list} == {("goroutine", False)}
    assert not run.errors


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("version", VERSIONS)
def test_a_dump_is_what_go_prints(scene, version, build):
    check_at_rest(scene("rest", program=build_goroutines(version, **BUILDS[build])))
