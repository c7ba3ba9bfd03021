"""Each thread is sampled in the least harmful way that gives its whole stack."""

import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import SPROF, build_target, sprof, wait_for
from live import figures, need_perf, start_ready, unprivileged, within, workloads
from stream import Stream, record

PYTHON = "/usr/bin/python3"
SPIN = """
import os, time
def spin():
    end = time.thread_time() + 0.8
    while time.thread_time() < end:
        sum(range(20000))
"""


def need_kernel_samples():
    """Otherwise time in the kernel is left to stops."""
    need_perf()
    if os.geteuid() != 0:
        pytest.skip("needs root")


def record_under(prefix, *arguments, program=SPROF, **options):
    result = subprocess.run(list(map(str, [*prefix, program, "--jsonl", *arguments])), text=True,
                            capture_output=True, stdin=subprocess.DEVNULL, check=True, **options)
    return Stream(result.stdout), figures(result.stderr)


def without_perf():
    return [build_target("without.c"), "perf"]


def on_one_cpu():
    return ["taskset", "-c", min(os.sched_getaffinity(0))]


def is_whole(name):
    return lambda sample: name in sample.names and not sample.truncated


def test_native_code_is_not_stopped_and_the_summary_says_so(tmp_path):
    need_kernel_samples()
    sprof("-m", "cpu", "-o", tmp_path / "p.jsonl", "--", workloads(), "shares", 100000, 0.6)
    run = Stream.load(tmp_path / "p.jsonl")
    assert run.stats["stops"] == 0 and run.stats["perf_samples"] > 300
    summary = sprof("report", tmp_path / "p.jsonl").stdout
    assert re.search(r"Perf events gave \d+ stacks\nNo thread was stopped", summary)


def test_always_stops_and_uses_nothing_else():
    run = record("--ptrace", "always", "-m", "cpu", "--", PYTHON, "-c", SPIN + "spin()")
    assert run.stats["stops"] > 50 and not {"perf_samples", "holds"} & set(run.stats)
    assert run.share(within("spin")) > 0.7


def test_without_perf_events_native_code_is_stopped():
    run, _ = record_under(without_perf(), "-m", "cpu", "--", workloads(), "deep", 1, 0.3)
    assert run.share(is_whole("compute")) > 0.9 and not run.errors


def test_without_perf_events_or_stops_time_stands_under_a_marker():
    run, printed = record_under(without_perf(), "--ptrace", "never", "-m", "cpu", "--", workloads(),
                                "deep", 1, 0.3)
    assert run.count(within("[no perf event]")) == pytest.approx(1000 * printed["cpu"], rel=0.1)
    assert run.stats["stops"] == 0
    assert [error["code"] for error in run.errors] == ["perf_refused"]


def test_a_server_that_switches_often_has_its_work_in_the_right_place():
    need_kernel_samples()
    run, printed = record_under([], "-m", "cpu", "--", build_target("pingpong.c"), 1)
    served_msec = printed["round_trips_per_second"] * 0.02
    assert run.count(within("serve")) == pytest.approx(served_msec, rel=0.3, abs=50)
    assert run.share(lambda sample: sample.truncated) < 0.02


@pytest.mark.parametrize("ptrace", ["auto", "never"])
def test_stacks_beyond_the_kernels_copy_stay_whole(ptrace):
    need_kernel_samples()
    run = record("--ptrace", ptrace, "-m", "cpu", "--", workloads(), "deep", 200, 0.4)
    assert run.share(lambda sample: sample.names.count("descend") == 201
                     and not sample.truncated) > 0.9
    assert run.stats["stops"] == 0 and run.stats["holds"] > 20
    assert "perf_stacks_cut" not in run.stats


def test_a_dump_of_a_deep_stack_is_whole(spawn):
    target = spawn(workloads(), "deep", 200, 1000)
    wait_for(lambda: "compute" in sprof("dump", "--pid", target.pid).stdout)
    run = Stream(sprof("dump", "--jsonl", "--pid", target.pid).stdout)
    assert [sample.names.count("descend") for sample in run.samples] == [201]


@pytest.mark.parametrize("prefix", [list, without_perf], ids=["perf", "no perf"])
def test_an_interpreter_is_held_by_any_user(prefix, public, spawn):
    target = start_ready(spawn, PYTHON, "-c", SPIN + "print('ready', flush=True)\nwhile 1: spin()",
                         **unprivileged())
    prefix = [public(word) if word != "perf" else word for word in prefix()]
    run, _ = record_under(prefix, "-m", "cpu", "-d", 0.5, "--pid", target.pid,
                          program=public(SPROF), **unprivileged())
    assert run.stats["stops"] == 0 and run.stats["holds"] > 20
    assert run.share(is_whole("spin")) > 0.95


def test_a_large_transfer_does_not_cost_the_native_frames():
    need_perf()
    run = record("--frames", "mixed", "-m", "cpu", "--", PYTHON, "-c",
                 SPIN + "os.urandom(1 << 20)\nspin()")
    in_spin = run.count(within("spin"))
    assert run.count(lambda sample: "spin" in sample.names
                     and "_start" in sample.names) > 0.95 * in_spin > 300
    assert not run.errors


@pytest.mark.parametrize("frames", ["python", "mixed"])
def test_an_interpreters_sleep_is_not_counted_as_work(frames):
    script = """
import time
def compute():
    end = time.thread_time() + 0.0003
    while time.thread_time() < end:
        sum(range(200))
def rest():
    global resting
    before = time.thread_time()
    time.sleep(0.001)
    resting += time.thread_time() - before
resting = 0
while time.thread_time() < 1.6:
    compute()
    rest()
print(f"share={resting / time.thread_time()}")
"""
    run, printed = record_under(on_one_cpu(), "--frames", frames, "-m", "cpu", "--", PYTHON, "-c",
                                script)
    assert run.share(within("rest")) < printed["share"] + 0.08


AMONG_CALLS = """
import os, sys, time
def compute():
    sum(range(500))
def call():
    os.getppid()
spent = 0
while time.thread_time() < 1.5:
    for _ in range(int(sys.argv[1])):
        compute()
        start = time.perf_counter()
        call()
        spent += time.perf_counter() - start
    time.sleep(1e-5)
print(f"share={spent / time.thread_time()}")
"""


@pytest.mark.parametrize("calls_a_sleep", [20, 5000])
@pytest.mark.parametrize("prefix, options", [
    (list, []), (list, ["--frames", "mixed"]), (without_perf, []), (list, ["--ptrace", "always"])],
    ids=["default", "mixed", "no perf", "stops"])
def test_system_calls_do_not_get_the_time_around_them_unsaid(prefix, options, calls_a_sleep):
    """How much they would get depends on how long an interrupt takes between two CPUs."""
    run, printed = record_under(prefix(), *options, "-m", "cpu", "-i", 250, "--", PYTHON, "-c",
                                AMONG_CALLS, calls_a_sleep)
    is_said = "calls_overcounted" in {error["code"] for error in run.errors}
    if os.geteuid() == 0 and prefix is list and "--ptrace" not in options:
        need_perf()
        assert not is_said
    # On a crowded CPU there are too few stops for sprof to judge by.
    is_crowded = run.stats["stops"] and run.stats["queued_usec"] > 300_000
    margin = 0.3 if run.stats["stops"] else 0.12
    assert is_said or is_crowded or run.share(within("call")) < printed["share"] + margin


def test_an_interpreter_that_falls_asleep_as_it_is_held_counts_as_waiting():
    script = """
import time
for _ in range(100):
    sum(range(20000))
    time.sleep(0.01)
"""
    run = record("-i", 100, "--", PYTHON, "-c", script)
    # The sleeps are known. Running time is not: schedstat lacks the exit and what the host takes.
    assert run.count(lambda sample: sample.state == "waiting") > 0.96 * 10_000


@pytest.mark.parametrize("prefix", [list, on_one_cpu], ids=["any cpu", "one cpu"])
@pytest.mark.parametrize("round_usec", [2000, 200000])
def test_an_ordinary_users_time_in_system_calls_keeps_its_stack(round_usec, prefix, public):
    run, printed = record_under(prefix(), "-m", "cpu", "--", public(workloads()),
                                "half_in_the_kernel", round_usec, 1, program=public(SPROF),
                                **unprivileged())
    assert run.share(is_whole("in_the_kernel")) == pytest.approx(printed["share"], abs=0.12)
    assert run.share(within("[in the kernel]")) < 0.06


def test_a_thread_that_is_preempted_in_a_system_call_is_not_taken_to_wake_there():
    command = ["--ptrace", "always", "-m", "cpu", "--", workloads(), "half_in_the_kernel", 2000, 1]
    with ThreadPoolExecutor() as pool:  # each recording preempts the others
        runs = list(pool.map(lambda _: record(*command), range(3)))
    shares = [run.share(is_whole("in_the_kernel")) for run in runs]
    assert sum(shares) / len(shares) == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize("options", [[], ["--nonblocking"]], ids=["auto", "nonblocking"])
def test_many_threads_share_an_ordinary_users_locked_memory(options, public):
    need_perf()
    # With nice, neither sprof nor other tests are starved of CPU time.
    run, _ = record_under(["prlimit", f"--memlock={8 << 20}"], *options, "-m", "cpu", "--",
                          "nice", "-n", 19, public(workloads()), "deep_threads", 48, 0.1,
                          program=public(SPROF), **unprivileged())
    # Reading the clock is a system call, which only a stop can show to this user.
    assert run.share(is_whole("compute")) + run.share(within("[in the kernel]")) > 0.85
    assert run.share(within("[in the kernel]")) < 0.15
    assert run.count(within("[no perf event]")) == 0
