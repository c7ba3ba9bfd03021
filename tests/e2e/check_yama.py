"""What an ordinary user may sample where kernel.yama.ptrace_scope is 1. The guests run these."""

import os

import pytest

from harness import SPROF, build_target, sprof, yama_scope
from live import start_ready, within, workloads
from stream import Stream
from test_process_trees import MOST_OF_THE_WORK
from test_refusals import run


@pytest.fixture(autouse=True)
def is_confined():
    assert yama_scope() == 1 and os.geteuid() != 0


@pytest.mark.parametrize("has_perf", [True, False], ids=["perf", "no_perf"])
def test_an_orphan_keeps_its_stacks(has_perf):
    prefix = [] if has_perf else [build_target("without.c"), "perf"]
    result = run(*prefix, SPROF, "--jsonl", "--", build_target("family.c"), "orphans")
    stream = Stream(result.stdout)
    assert stream.count(within("[not permitted]")) == 0 and not stream.errors
    assert stream.count(within("child_work")) > MOST_OF_THE_WORK


def test_attaching_is_refused_for_the_true_reason(spawn):
    target = start_ready(spawn, workloads(), "serve", preexec_fn=None)
    message = sprof("--pid", target.pid, status=1).stderr
    assert "kernel.yama.ptrace_scope is 1" in message and "let sprof start the program" in message
