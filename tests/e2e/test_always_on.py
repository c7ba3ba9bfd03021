"""Sampling without stops, rotation and labels."""

import signal
import subprocess

import pytest

from harness import SPROF, build_target, sprof, wait_for
from live import need_perf, record_with_figures, start_ready, unprivileged, within, workloads
from stream import Stream, record, runs


@pytest.mark.parametrize("scenario", ["big_reads", "big_writes", "races"])
def test_nothing_is_stopped_or_cut_short(scenario):
    need_perf()
    run, printed = record_with_figures("--nonblocking", "--", build_target("hazards.c"), scenario,
                                       0.2)
    assert run.stats["stops"] == 0
    assert printed == ({"eintr": 0} if scenario == "races" else {"eintr": 0, "cut": 0})
    assert run.count(lambda sample: sample.state == "running") > 100


def test_children_and_exec_are_followed_without_stops():
    need_perf()
    run = record("--nonblocking", "--", build_target("family.c"), "vforks")
    assert run.count(within("child_work")) > 200 and run.count(within("after_exec")) > 200
    assert run.count(lambda sample: sample.state == "waiting") > 300
    assert run.stats["stops"] == 0


def test_time_in_system_calls_adds_up_for_an_unprivileged_user(public):
    need_perf()
    run, _ = record_with_figures("--nonblocking", "-m", "cpu", "--",
                                 public(build_target("hazards.c")), "big_reads", 0.4,
                                 executable=public(SPROF), **unprivileged())
    assert run.end["samples_total"] == pytest.approx(400, rel=0.1)
    assert run.share(lambda sample: {"[in the kernel]", "read"} & set(sample.names)) > 0.8


def test_stacks_beyond_the_kernels_copy_are_marked():
    need_perf()
    fits = record("--nonblocking", "-m", "cpu", "--", workloads(), "deep", 40, 0.3)
    assert fits.share(lambda sample: "compute" in sample.names and not sample.truncated) > 0.7
    beyond = record("--nonblocking", "-m", "cpu", "--", workloads(), "deep", 200, 0.3)
    assert beyond.share(lambda sample: "compute" in sample.names and sample.truncated) > 0.7
    assert beyond.stats["perf_stacks_cut"] > 50


def test_an_exit_is_noticed_however_closely_it_is_watched():
    need_perf()
    for _ in range(30):
        result = sprof("--jsonl", "--nonblocking", "-m", "cpu", "-i", 30, "--", workloads(), "deep",
                       1, 0.003, timeout=30)
        assert Stream(result.stdout).end["reason"] == "exited"


def test_a_refusal_names_the_setting():
    result = subprocess.run([build_target("without.c"), "perf", SPROF, "--nonblocking", "--",
                             "true"], capture_output=True, text=True)
    assert result.returncode == 125 and "kernel.perf_event_paranoid" in result.stderr


def test_rotated_runs_stand_alone_and_lose_no_sample(spawn):
    target = start_ready(spawn, workloads(), "serve")
    rotated = runs(sprof("--jsonl", "--raw", "--rotate", 0.2, "-d", 1, "--label", "service=api",
                         "--pid", target.pid).stdout)
    assert len({run.meta["run_id"] for run in rotated}) == len(rotated) > 1
    assert sum(run.end["samples_total"] for run in rotated) == 2000
    assert sum(run.end["duration_usec"] for run in rotated) == 1000000
    assert [run.end["reason"] for run in rotated] == ["rotated"] * (len(rotated) - 1) + ["duration"]
    assert all(run.meta["labels"] == {"service": "api"} for run in rotated)
    for run in rotated[:-1]:
        assert run.share(within("watch_input")) > 0.4 and run.share(within("compute")) > 0.4
        assert run.raw


def test_rotated_files_appear_whole_and_overwrite_nothing(spawn, tmp_path):
    target = start_ready(spawn, workloads(), "serve")
    taken = tmp_path / "prof-%.jsonl.gz"
    taken.write_text("precious")
    profiler = spawn(SPROF, "--rotate", 0.1, "-o", tmp_path / "prof-%%.jsonl.gz", "--pid",
                     target.pid)
    wait_for(lambda: len(list(tmp_path.iterdir())) > 3)
    profiler.send_signal(signal.SIGKILL)
    profiler.wait()
    assert taken.read_text() == "precious"
    assert {Stream.load(path).end["reason"] for path in tmp_path.iterdir() if path != taken} == {
        "rotated"}
