"""A target behaves as it would without sprof, or sprof says what it did."""

import os
import platform
import random
import signal
import subprocess
import time

import pytest

from harness import SPROF, build_target, sprof, wait_for
from live import (Live, figures, is_traced, need_perf, record_with_figures, start_ready, state_of,
                  within, workloads)
from stream import Stream

x86_only = pytest.mark.skipif(platform.machine() != "x86_64",
                              reason="aarch64 hides the interrupted call from a tracer")


@pytest.fixture
def hazards():
    return build_target("hazards.c")


@x86_only
def test_waiting_threads_have_whole_stacks_and_are_not_disturbed(hazards):
    run, printed = record_with_figures("--", hazards, "waits", 0.5)
    assert printed["eintr"] == 0 and printed["waited"] >= 0.5
    for call, caller in [("epoll_wait", "main"), ("rt_sigtimedwait", "wait_on_signal"),
                         ("recvfrom", "wait_on_socket")]:
        assert run.count(lambda sample: sample.syscall == call and caller in sample.names
                         and not sample.truncated) > 300


def test_a_waiting_thread_is_never_stopped(spawn):
    target = start_ready(spawn, workloads(), "crowd", 1)
    wait_for(lambda: all(state_of(tid) == "S" for tid in os.listdir(f"/proc/{target.pid}/task")))
    run = Stream(sprof("--jsonl", "--pid", target.pid, "-d", 0.2).stdout)
    assert (run.stats["stops"], run.end["samples_total"]) == (0, 400)


@x86_only
def test_a_call_that_a_stop_lands_in_is_restarted(hazards):
    def restarted():
        run, printed = record_with_figures("-i", 100, "--", hazards, "races", 0.2)
        assert printed["eintr"] == 0
        return run.stats.get("calls_restarted")

    assert wait_for(restarted) > 0


def test_killing_sprof_loses_no_signal_and_leaves_nothing_stopped(spawn, hazards):
    target = start_ready(spawn, hazards, "signal_storm")
    for _ in range(200):
        with subprocess.Popen([SPROF, "--jsonl", "-i", "20", "--pid", str(target.pid)],
                              stdout=subprocess.PIPE) as profiler:
            assert profiler.stdout.readline()
            time.sleep(random.uniform(0.001, 0.01))  # the random moment, not a wait
            profiler.kill()
        assert not is_traced(target.pid)
        assert state_of(target.pid) not in "tT"
    printed = figures(target.communicate()[0])
    assert printed["received"] == printed["sent"] > 1000


def test_a_stopped_job_stays_stopped_and_goes_on_when_continued(spawn):
    target = start_ready(spawn, workloads(), "serve")
    live = Live(spawn, "--pid", target.pid, "-i", 100)
    live.await_name("compute")
    for _ in range(5):
        target.send_signal(signal.SIGSTOP)
        assert os.waitid(os.P_PID, target.pid, os.WSTOPPED).si_status == signal.SIGSTOP
        live.await_windows(2)
        wait_for(lambda: state_of(target.pid) == "T")
        target.send_signal(signal.SIGCONT)
        os.waitid(os.P_PID, target.pid, os.WCONTINUED)
    target.stdin.close()
    run = live.finish()
    assert run.count(lambda sample: sample.state == "waiting" and "compute" in sample.names) > 0
    assert target.wait() == 0


@x86_only
@pytest.mark.parametrize("scenario", ["big_reads", "big_writes", "big_sends"])
def test_a_short_transfer_is_counted_and_ends_the_stops(hazards, scenario):
    need_perf()

    def cut_run():
        result = sprof("--jsonl", "--", hazards, scenario, 0.3)
        return figures(result.stderr)["cut"] and result

    result = wait_for(cut_run)
    run = Stream(result.stdout)
    assert run.stats["short_transfers"] == figures(result.stderr)["cut"] == 1
    assert [error["code"] for error in run.errors] == ["short_transfer"]
    assert result.stderr.count("now sampled without stops") == 1
    assert run.count(within(scenario)) + run.count(within("[in the kernel]")) > 150


@x86_only
def test_without_perf_events_short_transfers_are_still_counted(hazards):
    result = subprocess.run([build_target("without.c"), "perf", SPROF, "--jsonl", "--", hazards,
                             "big_reads", "0.2"], capture_output=True, text=True, check=True)
    counted = Stream(result.stdout).stats["short_transfers"]
    assert counted > 1 and counted == pytest.approx(figures(result.stderr)["cut"], rel=0.05)
    assert result.stderr.count("is not possible") == 1


def test_a_sanitized_program_is_not_stopped():
    need_perf()
    program = build_target("workloads.c", "-fsanitize=address")
    run = Stream(sprof("--jsonl", "--", program, "busy", 1, 0.3).stdout)
    assert [error["code"] for error in run.errors] == ["sanitizer"]
    assert run.count(within("compute")) > 150 > run.stats["stops"]
