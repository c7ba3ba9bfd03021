"""--nonblocking beside perf."""

import subprocess
import tempfile
import time
from pathlib import Path

from common import Row, output_of
from harness import SPROF, build_target, tool
from live import record_with_figures
from yardstick import overheads, perf_record, stall


def overhead(folder):
    points = overheads({
        "perf": [*perf_record(folder / "perf.data"), *stall()],
        "sprof": [SPROF, "--nonblocking", "-o", folder / "p.jsonl", "--", *stall()],
    }, rounds=9)
    yield Row("`--nonblocking`: overhead",
              f"{points['sprof'] / points['perf']:.2f} x ({points['sprof']:.1f} against "
              f"{points['perf']:.1f} points)", "no more than `perf record --call-graph dwarf`",
              points["sprof"] <= points["perf"])
    ratio = (folder / "perf.data").stat().st_size / (folder / "p.jsonl").stat().st_size
    yield Row("`--nonblocking`: output", f"{ratio:,.0f} x smaller", "at least 100 x", ratio >= 100)


def harm(_):
    printed = [record_with_figures("--nonblocking", "--", build_target("hazards.c"), name, 1)[1]
               for name in ("big_reads", "big_writes", "races")]
    cut, eintr = (sum(each.get(key, 0) for each in printed) for key in ("cut", "eintr"))
    yield Row("`--nonblocking`: 3 s of large transfers and short waits",
              f"{cut:.0f} short, {eintr:.0f} EINTR", "none", cut + eintr == 0)


def time_to_answer(folder):
    command = [SPROF, "--nonblocking", "-f", "collapsed", "-o", folder / "p.txt", "--", *stall(30)]
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE) as profiler:
        profiler.stderr.readline()  # the target's last act
        start = time.monotonic()
        profiler.wait()
        ours = time.monotonic() - start

    output_of(*perf_record(folder / "perf.data"), *stall(30))
    start = time.monotonic()
    output_of(tool("perf"), "script", "-i", folder / "perf.data")
    theirs = time.monotonic() - start
    yield Row("From the end of a 30 s run to a collapsed file",
              f"{theirs / ours:,.0f} x faster ({1000 * ours:.0f} ms against {theirs:.1f} s)",
              "at least 10 x faster than `perf script`", theirs >= 10 * ours)


def run():
    with tempfile.TemporaryDirectory() as folder:
        for part in (overhead, harm, time_to_answer):
            yield from part(Path(folder))
