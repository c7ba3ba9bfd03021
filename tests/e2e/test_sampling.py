"""The numbers are true: shares, elapsed time, CPU time, and threads that come and go."""

import fcntl
import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import SPROF, sprof, tool, wait_for
from live import Live, need_perf, record_with_figures, start_ready, state_of, within, workloads
from stream import Stream, record

# Before glibc 2.31, nanosleep makes the call of its own name.
SLEEPS = {"clock_nanosleep", "nanosleep"}


@pytest.fixture(params=["auto", "always"])
def ptrace(request):
    return ["--ptrace", request.param]


@pytest.fixture(params=["auto", "always", "nonblocking"])
def method(request):
    if request.param != "nonblocking":
        return ["--ptrace", request.param]
    need_perf()
    return ["--nonblocking"]


def seconds_in(run, condition=lambda sample: True):
    return run.count(condition) * run.meta["sample_interval_usec"] / 1e6


def test_shares_match_the_work(method):
    run = record(*method, "-m", "cpu", "--", workloads(), "shares", 100000, 2)
    for name, share in [("sixty", 0.6), ("thirty", 0.3), ("ten", 0.1)]:
        assert run.share(within(name)) == pytest.approx(share, abs=0.08)
    assert run.stats["stacks_truncated"] <= 0.01 * run.end["samples_total"]


def test_work_in_step_with_the_clock_is_not_hidden(ptrace):
    # The period is out of step with the kernel's tick. Otherwise a busy machine always preempts
    # the target in the same half, and that half then does take more of the elapsed time.
    run = record(*ptrace, "-i", 1090, "--", workloads(), "periodic", 1090, 1)
    assert 0.3 < run.share(within("first_half")) < 0.7
    assert 0.3 < run.share(within("second_half")) < 0.7


def test_threads_that_come_and_go_have_their_names_and_elapsed_time(ptrace):
    result = sprof(*ptrace, "--jsonl", "--raw", "--", workloads(), "relay", 0, 0.4)
    run = Stream(result.stdout)
    lives = re.findall(r"tid=(\d+) elapsed=(\S+)", result.stderr)
    assert [run.threads[run.meta["pid"], int(tid)] for tid, _ in lives] == [
        "first", "a) R (b\n\ufffd"]
    for tid, elapsed in lives:
        asleep = seconds_in(run, lambda sample: sample.tid == int(tid) and "rest" in sample.names
                            and sample.state == "waiting" and sample.syscall in SLEEPS)
        # Only a missed tick can move the moment at which a sleep is seen to begin or end.
        error = 0.01 + run.stats["ticks_missed"] / 1000
        # On a busy machine the call lasts longer than was asked.
        assert 0.4 - error <= asleep <= float(elapsed) + error
        assert seconds_in(run, lambda sample: sample.tid == int(tid)) > float(elapsed) - error


def test_a_sleep_is_never_counted_as_work(method):
    run, printed = record_with_figures(*method, "-m", "cpu", "--", workloads(), "bursts", 0, 0.3)
    assert seconds_in(run) == pytest.approx(printed["cpu"], rel=0.05)
    assert run.count(lambda sample: sample.state == "waiting") == 0
    assert run.share(within("rest")) < printed["cpu_in_rest"] / printed["cpu"] + 0.06
    assert run.share(within("compute")) > 0.8


@pytest.mark.parametrize("work", [("busy", 8, 0.08), ("churn", 8, 0.5)], ids=lambda work: work[0])
def test_cpu_time_adds_up(work, method):
    run, printed = record_with_figures(*method, "-m", "cpu", "--", workloads(), *work)
    assert seconds_in(run) == pytest.approx(printed["cpu"], rel=0.05)
    assert len(run.threads) > 8


def test_a_crowd_of_idle_threads_adds_up_with_few_descriptors(spawn, ptrace):
    target = start_ready(spawn, workloads(), "crowd", 300, 0.3)
    live = Live(spawn, *ptrace, "--pid", target.pid, "--window", "0.2",
                prefix=["sh", "-c", 'ulimit -n 128; exec "$@"', "sh"])
    live.await_windows(2)
    print(file=target.stdin, flush=True)
    assert target.stdout.readline() == "computed\n"
    live.await_windows()
    live.process.terminate()
    run = live.finish()

    counts = dict.fromkeys(run.threads, 0)
    for sample in run.samples:
        counts[sample.pid, sample.tid] += sample.count
    assert len(counts) == 301
    assert set(counts.values()) == {run.stats["ticks"] + run.stats["ticks_missed"]}
    assert seconds_in(run, within("compute")) > 0.24
    assert run.share(within("idle_for_good")) > 0.98


def test_a_late_tick_carries_the_weight_of_those_it_missed(spawn, ptrace):
    target = start_ready(spawn, workloads(), "crowd", 1)
    run = record(*ptrace, "--pid", target.pid, "-i", 1, "-d", 0.2)
    assert run.stats["ticks_missed"] > 0
    assert run.count(lambda sample: sample.tid == target.pid) == 200000


def test_short_lives_are_not_overcounted_at_long_intervals(ptrace):
    run = record(*ptrace, "-i", "200ms", "--", "sh", "-c",
                 "for i in $(seq 30); do sleep 0.03; done")
    ticks = run.stats["ticks"] + run.stats["ticks_missed"]
    # Two threads live at a time. Their exits may count in an interval whose tick never came.
    intervals = run.stats["ts_usec"] // 200_000 + 1
    assert 4 <= ticks < run.end["samples_total"] <= 2 * intervals


def test_a_suspended_job_is_not_counted_as_running(spawn, ptrace):
    live = Live(spawn, *ptrace, "--", workloads(), "serve")
    live.await_name("compute")
    os.killpg(live.process.pid, signal.SIGSTOP)
    time.sleep(0.5)  # the length of the suspension, not a wait
    os.killpg(live.process.pid, signal.SIGCONT)
    live.read_until(lambda record: record.get("ticks_missed", 0) > 400)
    live.await_windows(2)
    live.process.stdin.close()
    run = live.finish()
    assert run.count(lambda sample: sample.tid == sample.pid and sample.state == "waiting") > 350


@pytest.mark.parametrize("mode", ["wall", "cpu"])
def test_no_function_gets_the_time_for_which_sprof_was_suspended(spawn, method, mode):
    live = Live(spawn, *method, "-m", mode, "--", workloads(), "shares", 100000, 1000)
    live.await_name("ten")
    live.await_windows(4)
    live.process.send_signal(signal.SIGSTOP)
    time.sleep(1)  # the length of the suspension, not a wait
    # A stop or a hold that was under way has suspended the target too.
    frozen = state_of(json.loads(live.lines[0])["pid"]) == "t"
    live.process.send_signal(signal.SIGCONT)
    live.read_until(lambda record: record.get("ticks_missed", 0) > 900)
    live.await_windows(4)
    live.process.terminate()
    run = live.finish(status=128 + signal.SIGTERM)
    slots = run.stats["ticks"] + run.stats["ticks_missed"]
    assert frozen or run.count(within("shares")) < slots - 700
    assert frozen or run.count(lambda sample: sample.state == "waiting") < 500


def test_a_thread_id_stands_for_its_process(spawn, ptrace):
    target = start_ready(spawn, workloads(), "serve")
    tid = max(map(int, os.listdir(f"/proc/{target.pid}/task")))
    run = record(*ptrace, "--pid", tid, "-d", "200ms")
    assert run.meta["pid"] == target.pid
    assert run.meta["command"] == [str(workloads()), "serve"]
    assert (run.end["reason"], run.end["duration_usec"]) == ("duration", 200000)
    assert run.end["samples_total"] == 400


def test_a_window_without_samples_is_a_heartbeat(spawn):
    target = start_ready(spawn, workloads(), "crowd", 1)
    run = record("--pid", target.pid, "-m", "cpu", "-d", 0.2, "--window", "50ms")
    assert sum(item["type"] == "heartbeat" for item in run.records) == len(
        set(run.windows) - {(sample.start_usec, sample.end_usec) for sample in run.samples}) > 0


def test_a_stalled_reader_stalls_nothing_and_loses_no_count(spawn, tmp_path, ptrace):
    reading, writing = os.pipe()
    fcntl.fcntl(writing, fcntl.F_SETPIPE_SZ, 4096)
    profiler = spawn(SPROF, *ptrace, "--jsonl", "--raw", "--window", "5ms", "-m", "cpu", "--",
                     workloads(), "busy", 1, 0.5, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    cpu = float(profiler.stderr.readline().removeprefix("cpu="))
    with open(reading) as pipe:
        run = Stream(pipe.read())
    assert seconds_in(run) == pytest.approx(cpu, rel=0.05)
    assert max(end - start for start, end in run.windows) > 200000


def test_a_gzip_stream_is_readable_while_it_is_written(spawn, tmp_path):
    path = tmp_path / "p.jsonl.gz"
    target = start_ready(spawn, workloads(), "serve")
    profiler = spawn(SPROF, "--pid", target.pid, "--window", "20ms", "-o", path)
    wait_for(lambda: "compute" in sprof("report", path, status=None).stdout)
    profiler.send_signal(signal.SIGINT)
    assert profiler.wait() == 0
    assert Stream.load(path).share(within("compute")) > 0.4


REAL_PROGRAMS = {
    "xz": ["-T2", "-2", "--block-size=1MiB", "-c", "/usr/bin/perl"],
    "sqlite3": [":memory:", "with recursive n(i) as (select 1 union all select i+1 from n "
                "where i < 1000000) select count(distinct printf('%x', i % 50000)) from n"],
    "perl": ["-e", "my %h; $h{$_ % 9999} = join ',', sort map {$_ * 7} 1..20 for 1..100000"],
}


@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_stacks_of_stripped_programs_reach_the_root(name, tmp_path, ptrace):
    sprof(*ptrace, "--frames=native", "-o", tmp_path / "p.jsonl", "--", tool(name),
          *REAL_PROGRAMS[name], capture_output=False, stdout=subprocess.DEVNULL)
    run = Stream.load(tmp_path / "p.jsonl")
    assert run.share(lambda sample: sample.truncated) <= 0.01
    assert run.share(lambda sample: len(sample.names) > 3) > 0.8
    assert Path(run.meta["command"][0]).name == name
