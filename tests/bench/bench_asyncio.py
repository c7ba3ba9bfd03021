"""asyncio's tasks: the speed of a dump, the cost of sampling them, and the accuracy of an await."""

import contextlib
import subprocess
import time

from common import Row, interleaved, output_of
from harness import SPROF, TARGETS
from live import record_with_figures
from test_asyncio import WORK, need_module, python, record_planted, seconds_in

IDLE_TASKS = 10_000
REQUESTS = 100_000


@contextlib.contextmanager
def at_rest(version):
    with subprocess.Popen([python(version), WORK, "idle", "asyncio", str(IDLE_TASKS)],
                          stdout=subprocess.PIPE) as target:
        try:
            target.stdout.readline()
            yield target.pid
        finally:
            target.kill()


def seconds_of(*command):
    start = time.monotonic()
    output_of(*command)
    return time.monotonic() - start


def dump():
    with at_rest("3.14") as pid:
        times = interleaved({
            "sprof": lambda: seconds_of(SPROF, "dump", "--pid", pid),
            "peer": lambda: seconds_of(python("3.14"), "-m", "asyncio", "ps", pid)})
    return Row("dump of 10,000 tasks",
               f"{times['sprof']:.2f} s; python -m asyncio ps {times['peer']:.2f} s",
               "faster", times["sprof"] < times["peer"])


def cost(version):
    def recorded(workload, *options):
        return record_with_figures(*options, "--", python(version), WORK, workload, "asyncio",
                                   IDLE_TASKS, REQUESTS)

    lost = interleaved({"threads": lambda: recorded("stall")[1]["lost_percent"],
                        "tasks": lambda: recorded("stall", "--tasks")[1]["lost_percent"]}, rounds=9)
    points = lost["tasks"] - lost["threads"]
    shares = [100 * run.stats["profiler_cpu_usec"] / run.end["duration_usec"]
              for run, _ in (recorded("requests", "--tasks") for _ in range(5))]
    yield Row(f"--tasks beside 10,000 waiting tasks, Python {version}: added overhead",
              f"{points:+.1f} points", "at most 1", points <= 1)
    yield Row("The same while requests come and go: sprof's share of a core",
              f"at most {max(shares):.0f}%", "under 30%", max(shares) < 30)


def spawn(*command, **options):
    return subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                            text=True, **options)


def accuracy(work, recording, seconds):
    error = 100 * (seconds_in(recording, "endpoint") / seconds - 1)
    return Row(work, f"{error:+.1f}%", "within 5%", abs(error) <= 5)


def run():
    yield dump()
    for version in "3.12", "3.14":
        yield from cost(version)
        for idle in 0, IDLE_TASKS:
            yield accuracy(f"A 300 ms await among {idle:,} tasks, Python {version}",
                           *record_planted(spawn, version, idle, 10))
    need_module("3.12", "fastapi")
    for loop in "asyncio", "uvloop":
        recording, figures = record_with_figures("--tasks", "--", python("3.12", loop),
                                                 TARGETS / "fastapi_server.py", loop, 10)
        yield accuracy(f"A 300 ms query under a FastAPI endpoint, {loop}", recording,
                       figures["seconds"])
