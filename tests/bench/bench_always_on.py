"""Idle processes and two busy ones, chosen by name, for ten minutes (or $SOAK_SECONDS) of churn."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from bench_soak import SECONDS, usage
from common import Row
from crowds import uniquely_named
from harness import SPROF

BIRTH_GAP_SECONDS = 0.1
SETTLING_SECONDS = 10


def cpu_seconds(pid):
    threads = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def watch(idle, duration):
    """For each second after the start: sprof's share of a core in percent, and its megabytes."""
    with tempfile.TemporaryDirectory() as folder:
        program, name = uniquely_named(folder)
        with subprocess.Popen([program, "server", str(idle), str(BIRTH_GAP_SECONDS)],
                              stdout=subprocess.PIPE) as server:
            server.stdout.readline()
            with subprocess.Popen([SPROF, "-m", "cpu", "-i", "10ms", "--name", name,
                                   "-o", f"{folder}/profile.jsonl"]) as profiler:
                try:
                    time.sleep(SETTLING_SECONDS)
                    readings = []
                    for _ in range(duration):
                        before = cpu_seconds(profiler.pid)
                        time.sleep(1)
                        readings.append((100 * (cpu_seconds(profiler.pid) - before),
                                         usage(profiler.pid)[0]))
                finally:
                    profiler.terminate()
                    server.kill()
    return readings


def means(readings):
    return tuple(map(statistics.mean, zip(*readings)))


def run():
    readings = watch(500, SECONDS)
    core, megabytes = means(readings)[0], max(size for _, size in readings)
    yield Row("500 idle processes", f"{core:.2f}% of a core, {megabytes:.0f} MB",
              "at most 1% and 100 MB", core <= 1 and megabytes <= 100)
    fifth = len(readings) // 5
    early, late = means(readings[fifth:2 * fifth]), means(readings[-fifth:])
    yield Row(f"The same over {SECONDS} s: second fifth against last",
              f"{early[0]:.2f} and {late[0]:.2f}% of a core, {early[1]:.1f} and {late[1]:.1f} MB",
              "flat", late[0] <= 1.25 * early[0] and late[1] <= 1.1 * early[1])
    readings = watch(5000, SECONDS // 10)
    core, megabytes = means(readings)[0], max(size for _, size in readings)
    yield Row("5,000 idle processes", f"{core:.2f}% of a core, {megabytes:.0f} MB",
              "at most 10% and 1,000 MB", core <= 10 and megabytes <= 1000)
