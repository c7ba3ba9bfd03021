"""All the time is counted: of brief threads and processes, of many, and in the run queue."""

import os
import re
import subprocess

import pytest

from crowds import WAYS, crowd, is_on_cpu, is_queued, notices, record_by, seconds
from harness import SPROF, build_target, sprof
from live import Live, figures, need_perf, start_ready, within
from stream import Stream, record

TRUE_LOOP = "i=0; while [ $i -lt 400 ]; do /bin/true; i=$((i + 1)); done"


def assert_total(run, charged):
    """Rounding may cost a sample, and a hypervisor's stolen time can pass for CPU time."""
    interval = run.meta["sample_interval_usec"] / 1e6
    assert 0.98 * charged - interval <= seconds(run) <= 1.1 * charged + interval


@pytest.mark.parametrize("interval", ["1ms", "10ms"])
@pytest.mark.parametrize("way", WAYS)
def test_the_cpu_time_of_brief_processes_adds_up(public, way, interval):
    run, printed = record_by(way, public, "-m", "cpu", "-i", interval,
                             command=[crowd(), "run", "/bin/sh", "-c", TRUE_LOOP])
    assert_total(run, printed["cpu"])
    kernel_total = (run.stats["user_usec"] + run.stats.get("system_usec", 0)) / 1e6
    assert kernel_total == pytest.approx(printed["cpu"], rel=0.05)
    assert run.stats["minor_faults"] == pytest.approx(printed["faults"], rel=0.02)


def test_what_no_sample_saw_is_marked_and_charged_to_the_parent(public):
    run, printed = record_by("no_perf", public, "-m", "cpu", "-i", "10ms",
                             command=[crowd(), "run", "/bin/sh", "-c", TRUE_LOOP])
    unseen = [sample for sample in run.samples if sample.names == ["[ended children]"]]
    assert sum(sample.count for sample in unseen) > run.count() / 4
    assert {sample.tid for sample in unseen} == {0}
    assert run.stats["samples_unseen"] >= sum(sample.count for sample in unseen)
    assert "/bin/sh" in {run.processes[sample.pid]["command"][0] for sample in unseen}


@pytest.mark.parametrize("scenario", ["threads", "grandchildren", "execs"])
def test_attaching_counts_only_what_follows(spawn, scenario):
    target = start_ready(spawn, crowd(), "twice", scenario, 400, 0.001)
    live = Live(spawn, "-m", "cpu", "--children", "--pid", target.pid)
    live.await_windows()
    print(file=target.stdin, flush=True)
    charged = figures(target.stdout.readline())["cpu"]
    live.process.terminate()
    run = live.finish()
    # A parent's totals are in hundredths of a second.
    assert 0.98 * charged - 0.02 <= seconds(run) <= 1.1 * charged + 0.02


def test_children_that_are_not_followed_are_not_charged():
    run = record("-m", "cpu", "--no-children", "--", crowd(), "forks", 20, 0.02)
    assert seconds(run) < 0.1 and run.stats.get("user_usec", 0) < 100_000


def test_a_parent_that_keeps_no_total_is_named():
    run = record("-m", "cpu", "--", crowd(), "unwaited_forks", 100, 0.005)
    [message] = notices(run, "children_ignored")
    assert f"{run.meta['pid']} (crowd) ignores SIGCHLD" in message


@pytest.mark.parametrize("scenario", ["threads", "forks", "execs"])
@pytest.mark.parametrize("options", [["-m", "cpu"], ["-m", "wall"], ["-m", "cpu", "--nonblocking"]],
                         ids=" ".join)
def test_a_millisecond_of_work_has_its_function(scenario, options):
    need_perf()
    run = record(*options, "--", crowd(), scenario, 400, 0.001)
    work = [sample for sample in run.samples if "brief_work" in sample.names and is_on_cpu(sample)]
    assert sum(sample.count for sample in work) >= 0.8 * 400
    assert sum(sample.count for sample in work if sample.truncated) <= 4


def test_a_brief_thread_keeps_the_leaf_of_a_stack_beyond_the_copy():
    need_perf()
    run = record("-m", "cpu", "--", crowd(), "deep_threads", 400, 0.001)
    assert run.count(within("brief_work")) >= 0.8 * 400
    assert run.stats["stacks_truncated"] >= run.count(
        lambda sample: "brief_work" in sample.names and "start_thread" not in sample.names)


def test_a_process_that_is_gone_has_the_name_of_its_program():
    need_perf()
    run = record("-m", "cpu", "-i", "10ms", "--", crowd(), "run", "/bin/sh", "-c", TRUE_LOOP)
    names = [os.path.basename(process["command"][0]) for process in run.processes.values()]
    assert names.count("true") > 300


def test_older_threads_lose_the_inherited_events(spawn):
    need_perf()
    live = Live(spawn, "-m", "cpu", "--", crowd(), "work", 1, 1000)
    live.await_name("brief_work")

    def count_events():
        folder = f"/proc/{live.process.pid}/fd"
        return sum(os.path.realpath(f"{folder}/{fd}").endswith("[perf_event]")
                   for fd in os.listdir(folder))

    # What stays is the probe, and the thread's own event or its watch.
    live.read_until(lambda record: record["type"] == "stats" and record.get("user_usec", 0) > 2e5
                    and count_events() <= 2)


@pytest.mark.parametrize("way", WAYS)
def test_each_of_many_children_counts_from_its_birth(public, way):
    count = 300
    run, printed = record_by(way, public, command=[crowd(), "sleepers", count, 1.5])
    children = {sample.pid for sample in run.samples} - {run.meta["pid"]}
    assert len(children) == count
    counted = seconds(run, lambda sample: sample.pid in children)
    assert counted == pytest.approx(printed["lived"], rel=0.03)
    assert seconds(run, within("rest")) > 0.9 * printed["lived"]


def test_a_burst_of_threads_with_few_descriptors_keeps_its_stacks():
    result = subprocess.run(["sh", "-c", 'ulimit -n 1024; exec "$@"', "sh", SPROF, "--jsonl", "--",
                             build_target("stall.c"), "1", "32", "1000"],
                            text=True, capture_output=True, check=True)
    assert Stream(result.stdout).share(within("pause")) > 0.8


def test_threads_that_began_to_wait_while_sprof_was_suspended_keep_their_stacks():
    script = 'kill -STOP $PPID; (sleep 0.5; kill -CONT $PPID) & exec "$0" 1.5 32 200'
    run = record("--no-children", "--", "sh", "-c", script, build_target("stall.c"))
    assert run.stats["ticks_missed"] > 400
    assert run.share(within("pause")) > 0.85


@pytest.mark.parametrize("sleep", [0, 0.001])
@pytest.mark.parametrize("way", WAYS)
def test_queued_time_is_that_of_schedstat(public, way, sleep):
    run, printed = record_by(way, public, "--no-children",
                             command=[build_target("starved.c"), 2, 0.001, sleep])
    assert printed["queued"] > 2 * printed["cpu"]
    assert seconds(run, is_queued) == pytest.approx(printed["queued"], rel=0.1)
    assert run.stats["queued_usec"] / 1e6 == pytest.approx(printed["queued"], rel=0.1)
    # The place where it wakes has earned little of the CPU time.
    assert seconds(run, lambda sample: is_on_cpu(sample) and "nap" in sample.names) < 0.15
    if sleep:
        assert seconds(run, lambda sample: is_queued(sample) and "nap" in sample.names) > 0.3


def test_a_starved_program_is_told_so_in_either_mode():
    for mode in "wall", "cpu":
        summary = sprof("-m", mode, "--no-children", "--", build_target("starved.c"), 1, 0.001, 0)
        assert "Starved of CPU" in summary.stdout
        # The kernel divides the time by its own ticks, few of which meet so starved a thread.
        # It rounds each part down to 10 ms.
        parts = re.search(r"(\d+) [mu]s user, (\d+) [mu]s system", summary.stdout).groups()
        assert sum(map(int, parts)) == pytest.approx(1000 * figures(summary.stderr)["cpu"], abs=25)
