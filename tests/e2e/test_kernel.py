"""--kernel: the kernel's frames on the leaf side of running and waiting stacks."""

import itertools
import os
import subprocess

import pytest

from crowds import crowd, is_on_cpu
from harness import SPROF, build_target, missing, sprof
from live import start_ready, unprivileged, within
from stream import record

PYTHON = "/usr/bin/python3"


@pytest.fixture
def privileged():
    if "--kernel needs" in sprof("--kernel", "--", "true", status=None).stderr:
        if os.geteuid() != 0:
            pytest.skip("needs root")
        missing("the privilege for --kernel")


def kernel_names(sample):
    frames = itertools.takewhile(lambda frame: frame["lang"] == "kernel", sample.frames)
    return [frame["func"] for frame in frames]


def assert_kernel_frames_lead(run):
    for sample in run.samples:
        count = sum(frame["lang"] == "kernel" for frame in sample.frames)
        assert count == len(kernel_names(sample)) < len(sample.frames)


@pytest.mark.parametrize("options", [[], ["-m", "cpu"], ["--nonblocking"]], ids=" ".join)
def test_page_faults_stand_under_the_function_that_takes_them(privileged, options):
    run = record("--kernel", *options, "--", crowd(), "faults", 1, 0.5)
    assert_kernel_frames_lead(run)
    in_handler = run.count(lambda sample: "handle_mm_fault" in kernel_names(sample))
    assert in_handler > 0.1 * run.count(is_on_cpu)
    assert run.count(lambda sample: "handle_mm_fault" in sample.names
                     and "touch_pages" in sample.names) > 0.9 * in_handler
    assert {frame["module"] for frame in run.frames.values()
            if frame["func"] == "handle_mm_fault"} == {"[kernel]"}


def test_a_wait_shows_where_in_the_kernel(privileged, spawn):
    target = start_ready(spawn, crowd(), "wait")
    run = record("--kernel", "-d", 0.2, "--pid", target.pid)
    assert_kernel_frames_lead(run)
    assert run.share(lambda sample: sample.state == "waiting" and "main" in sample.names
                     and "vfs_read" in kernel_names(sample)) > 0.9
    assert "vfs_read  in [kernel]" in sprof("dump", "--kernel", "--pid", target.pid).stdout


def test_python_frames_stand_above_the_kernels(privileged):
    script = ("import os, time\ndef drain():\n    end = time.thread_time() + 0.5\n"
              "    while time.thread_time() < end: os.urandom(1 << 16)\ndrain()")
    run = record("--kernel", "-m", "cpu", "--", PYTHON, "-c", script)
    assert_kernel_frames_lead(run)
    assert run.count(lambda sample: "drain" in sample.names and kernel_names(sample)) \
        > 0.5 * run.count(within("drain")) > 50


def test_brief_processes_have_kernel_frames(privileged):
    run = record("--kernel", "-m", "cpu", "--", crowd(), "execs", 200, 0)
    assert_kernel_frames_lead(run)
    assert run.count(lambda sample: sample.pid != run.meta["pid"] and kernel_names(sample)) > 10


def test_without_the_option_there_are_none():
    run = record("--", crowd(), "faults", 1, 0.1)
    assert run.samples and not any(map(kernel_names, run.samples))


def test_an_ordinary_user_is_told_what_is_missing(public):
    user = unprivileged()
    result = subprocess.run([public(SPROF) if user else SPROF, "--kernel", "--", "echo", "ran"],
                            text=True, capture_output=True, **user)
    assert result.returncode == 125 and result.stdout == ""
    assert "--kernel needs" in result.stderr
    assert any(word in result.stderr for word in ["CAP_", "perf_event_paranoid"])


def test_refused_perf_events_are_named():
    result = subprocess.run([build_target("without.c"), "perf", SPROF, "--kernel", "--", "true"],
                            text=True, capture_output=True)
    assert result.returncode == 125 and "--kernel needs perf events" in result.stderr


@pytest.mark.parametrize("options", [["--ptrace", "always"], ["-m", "heap"]], ids=" ".join)
def test_ways_that_have_no_kernel_frames_are_refused(options):
    assert "--kernel" in sprof("--kernel", *options, "--", "true", status=2).stderr
