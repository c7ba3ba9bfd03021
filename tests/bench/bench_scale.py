"""Many threads."""

import contextlib
import subprocess
import time

from common import Row, interleaved, output_of
from compare import Comparison, Figure
from harness import SPROF, tool
from live import record_with_figures, workloads
from yardstick import (cost, overheads, recorded, share_of_a_core, share_of_ticks, stall,
                       stall_comparison)

FEW_DESCRIPTORS = ["sh", "-c", 'ulimit -n 1024; exec "$@"', "sh"]


@contextlib.contextmanager
def crowd(threads):
    with subprocess.Popen([workloads(), "crowd", str(threads)], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as target:
        target.stdout.readline()
        yield target.pid


def thousand_idle():
    work = "1 busy and 1,000 idle threads, `ulimit -n 1024`"
    usage = recorded("--", *stall(10, 1000), prefix=FEW_DESCRIPTORS)
    ticks, core = share_of_ticks(usage.stats), share_of_a_core(usage)
    yield Row(f"{work}: ticks", f"{ticks:.1f}%", "at least 95%", ticks >= 95)
    yield Row(f"{work}: sprof's CPU", f"{core:.1f}% of a core", "under 30%", core < 30)
    points = overheads({idle: [*FEW_DESCRIPTORS, SPROF, "--jsonl", "--", *stall(idle=idle)]
                        for idle in (0, 1000)})
    ratio = points[1000] / points[0]
    yield Row(f"{work}: overhead", f"{ratio:.2f} x ({points[1000]:.1f} against {points[0]:.1f} "
              "points)", "at most 1.5 x that with none idle", ratio <= 1.5)


def ten_thousand_idle():
    usage = {}
    for threads in (1000, 10000):
        with crowd(threads) as pid:
            usage[threads] = recorded("--pid", pid, "-d", 10)
    small, large = share_of_a_core(usage[1000]), share_of_a_core(usage[10000])
    stats, added_up = usage[10000].stats, usage[10000].end["samples_total"] / (10001 * 10000)
    yield Row("10,000 idle threads against 1,000",
              f"{large / small:.1f} x the CPU ({large:.1f}% of a core); "
              f"{share_of_ticks(stats):.1f}% of ticks, "
              f"{stats.get('visits_deferred', 0):,} polls deferred; "
              f"{100 * added_up:.2f}% of the time counted", "at most 10 x; time adds up",
              large <= 10 * small and abs(added_up - 1) < 0.001)


def oversubscribed():
    run, printed = record_with_figures("-m", "cpu", "--", workloads(), "busy", 8, 1)
    error = 100 * (run.end["samples_total"] / 1000 / printed["cpu"] - 1)
    yield Row("8 busy threads, `cpu`", f"{error:+.2f}% from the CPU time used", "within 5%",
              abs(error) <= 5)


def seconds(*command):
    start = time.monotonic()
    output_of(*command)
    return time.monotonic() - start


def dump():
    with crowd(1000) as pid:
        took = interleaved({"sprof": lambda: seconds(SPROF, "dump", "--pid", pid),
                            "peer": lambda: seconds(tool("eu-stack"), "-p", pid)})
    yield Row("`dump` of 1,000 threads",
              f"{took['peer'] / took['sprof']:.1f} x faster ({1000 * took['sprof']:.0f} against "
              f"{1000 * took['peer']:.0f} ms)", "faster than `eu-stack -p`",
              took["sprof"] < took["peer"])


def run():
    for part in (thousand_idle, ten_thousand_idle, oversubscribed, dump):
        yield from part()


def comparisons():
    yield stall_comparison("1 busy and 1,000 idle threads", [], stall(2, 1000), rounds=12,
                           prefix=FEW_DESCRIPTORS)
    with crowd(10000) as pid:
        yield Comparison("10,000 idle threads", lambda program: cost(
            recorded("--pid", pid, "-d", 3, program=program)), rounds=9)
    yield Comparison("8 busy threads, `cpu`", lambda program: cost(
        recorded("-m", "cpu", "--", workloads(), "busy", 8, 0.25, program=program)), rounds=12)
    with crowd(1000) as pid:
        yield Comparison("`dump` of 1,000 threads", lambda program: {
            Figure("time, ms"): 1000 * seconds(program, "dump", "--pid", pid)}, rounds=60)
