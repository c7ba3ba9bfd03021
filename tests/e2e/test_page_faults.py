"""--memory gives steady growth to the code that takes the page faults, and to nothing else."""

import os
import re
import resource
import signal
from collections import Counter

import pytest

from harness import SPROF, TARGETS, build_target, conda_python, sprof, wait_for
from live import need_perf, unprivileged
from stream import Stream

MIB = 1 << 20
PAGES = 1000 * 4096 / MIB  # one for each request


@pytest.fixture(scope="module", autouse=True)
def perf_events():
    need_perf()


class Recording:
    """`stayed` has MiB by each function or marker of a stack, as --metric rss gives them."""

    def __init__(self, path):
        self.path, self.stayed, self.total = path, Counter(), 0
        for line in sprof("convert", "-f", "collapsed", "--metric=rss", path).stdout.splitlines():
            stack, _, size = line.rpartition(" ")
            self.total += int(size) / MIB
            for name in {frame.split(" (")[0] for frame in stack.split(";")}:
                self.stayed[name] += int(size) / MIB

    def summary(self, *options):
        return " ".join(sprof("report", "--metric=rss", *options, self.path).stdout.split())

    def stayed_by_summary(self, *options):
        """Unlike `stayed`, this leaves out a spike that came only once."""
        number, unit = re.search(r"Of its growth, (\S+) (.)", self.summary(*options)).groups()
        return float(number) * 1024 ** "BKMG".index(unit) / MIB


def limit_locked_memory():
    resource.setrlimit(resource.RLIMIT_MEMLOCK,
                       (min(8 * MIB, resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]),) * 2)


@pytest.fixture
def serve(spawn, public, tmp_path):
    """Records the requests of a command, which lie between its two meetings."""
    def record(*command, options=(), attach=False, as_user=False, prefix=()):
        path, user = tmp_path / "run.jsonl", unprivileged() if as_user else {}
        if len(command) == 1:
            command = [public(build_target("rss_leaks.c")), *command]
        recorder = [*prefix, public(SPROF) if user else SPROF, "--memory", "--window=20ms",
                    "--interval=4ms", "--jsonl", *options]
        limits = {"preexec_fn": limit_locked_memory} if as_user else {}
        with path.open("w") as output:
            if attach:
                target = spawn(*command, **user)
                assert target.stdout.readline() == "ready\n"
                profiler = spawn(*recorder, "--pid", target.pid, stdout=output, **user, **limits)
                lines = target.stdout
            else:
                target = profiler = spawn(*recorder, "--", *command, stdout=output, stderr=-1,
                                          **user, **limits)
                lines = target.stderr
                assert "ready\n" in iter(lines.readline, "")

        def more_windows(count):
            seen = path.read_text().count('"type":"stats"')
            wait_for(lambda: path.read_text().count('"type":"stats"') >= seen + count)

        more_windows(3)
        target.stdin.write("\n")
        target.stdin.flush()
        assert "done\n" in iter(lines.readline, "")
        more_windows(2)
        # What a process gives back just before it ends would count as having stayed.
        if attach:
            profiler.send_signal(signal.SIGINT)
        else:
            target.stdin.close()
        assert profiler.wait() == 0
        return Recording(path)
    return record


def check_leak(run, pages, least=0.5):
    """While sprof has no CPU, samples are rare or lost, and their growth stands under a marker."""
    assert least * pages * PAGES < run.stayed["leak"] < 1.5 * pages * PAGES
    assert run.stayed["compute"] < 1


@pytest.mark.parametrize("scenario, how", [
    ("steady", {"attach": True}),
    ("steady", {"options": ["--mode=heap"]}),
    ("crowd", {"attach": True, "as_user": True, "options": ["--mode=cpu"]}),
], ids=["attached", "heap", "a user's many threads"])
def test_a_steady_leak_is_not_given_to_the_code_that_runs(serve, scenario, how):
    run = serve(scenario, **how)
    check_leak(run, 8)
    assert 0 < run.stayed["leak_less"] < run.stayed["leak"]
    assert run.total == pytest.approx(11 * PAGES, rel=0.2)
    assert "estimates" not in run.summary()


@pytest.mark.parametrize("scenario, pages", [("unmaps", 8), ("retouches", 8), ("spikes", 4)])
def test_memory_that_is_given_back_is_no_leak(serve, scenario, pages):
    run = serve(scenario, attach=True)
    assert run.stayed["leak"] + run.stayed["[between samples]"] > pages * PAGES / 2
    assert run.stayed["churn"] < run.stayed["leak"]
    given_back = run.summary().partition("Given back")[2]
    assert "churn" in given_back.partition("Jump of")[0]
    assert scenario != "spikes" or "churn" in given_back.partition("Jump of")[2]


def test_growth_adds_up_while_pages_come_and_go(serve):
    run = Stream.load(serve("retouches", attach=True).path)
    sizes = [level.anonymous_bytes + level.file_bytes + level.shared_bytes for level in run.levels]
    charged = Counter()
    for charge in run.growth:
        charged[charge.ts_usec] += charge.bytes
    assert charged == {level.ts_usec: after - before for level, before, after
                       in zip(run.levels[1:], sizes, sizes[1:]) if after > before}
    assert any(change.released and "churn" in change.names for change in run.pages)


@pytest.mark.parametrize("scenario", ["moves", "copies"])
def test_pages_that_move_or_are_copied_change_nothing(serve, scenario):
    run = serve(scenario, attach=True)
    check_leak(run, 8)
    assert run.stayed["churn"] == 0


def test_a_fast_grower_does_not_get_what_follows_it(serve):
    """It is left without events for moments, in one of which the leak may fall."""
    run = serve(build_target("rss_growth.c"), "spike_then_leak", attach=True)
    assert run.stayed_by_summary("--focus=^touch$") < 8
    assert run.stayed_by_summary() == pytest.approx(20, abs=12)
    assert run.total == pytest.approx(420, rel=0.15), "the long munmap passed for growth"


def test_brief_threads(serve):
    check_leak(serve("brief_threads", attach=True), 16, least=0.25)


@pytest.mark.parametrize("scenario, as_user", [("reads", False), ("reads", True),
                                               ("populates", False)])
def test_faults_in_system_calls_are_not_lost(serve, scenario, as_user):
    run = serve(scenario, attach=True, as_user=as_user)
    assert 1 * PAGES < run.stayed["leak"] < 3.5 * PAGES
    assert run.total == pytest.approx(8 * PAGES, rel=0.2)
    if scenario == "reads" and not as_user and os.geteuid() == 0:
        assert run.stayed["read_in"] > 3 * PAGES
    else:
        assert run.stayed["read_in"] + run.stayed["[in the kernel]"] > 3 * PAGES
        assert run.stayed["compute"] < 1


@pytest.mark.parametrize("version, options", [
    ("3.10", ["--mode=gil"]), ("3.13", ["--frames=mixed"]), ("3.15", []),
])
def test_python_frames_are_those_of_the_fault(serve, version, options):
    """A hold that comes too late leaves a marker."""
    run = serve(conda_python(version), TARGETS / "rss_leaks.py", 1000, options=options, attach=True)
    unknown = run.stayed["[interpreted frames lost]"] + run.stayed["[between samples]"]
    assert run.stayed["leak"] + unknown > 15
    assert run.stayed["leak"] > max(run.stayed["churn"], run.stayed["compute"])


def test_without_perf_events_a_slow_rise_has_no_culprit(serve):
    run = serve("slow", attach=True, prefix=[build_target("without.c"), "perf"])
    assert run.stayed["[slow growth]"] == run.total == pytest.approx(2 * PAGES, abs=1.5)
    assert all(charge.estimated for charge in Stream.load(run.path).growth)
    assert "has no known cause" in run.summary() and "Jump of" not in run.summary()


def test_without_perf_events_a_jump_is_an_estimate(serve):
    run = serve(build_target("rss_growth.c"), "toucher", options=["--interval=1ms"], attach=True,
                prefix=[build_target("without.c"), "perf"])
    assert run.stayed["touch"] + run.stayed["[slow growth]"] > 150 and run.stayed["touch"] > 0
    assert "of resident growth are estimates" in run.summary()
