"""Overhead, cost and accuracy at 1 kHz and 32 frames, beside perf and floor.c."""

import json
import statistics
import subprocess
import tempfile

from common import Row, figure, interleaved, output_of
from compare import Comparison, Figure
from harness import SPROF, build_target, sprof
from live import record_with_figures, within, workloads
from stream import record
from yardstick import (overheads, peak_megabytes, perf_record, recorded, share_of_ticks, stall,
                       stall_comparison)

ALWAYS = ["--ptrace", "always"]


def overhead():
    with tempfile.NamedTemporaryFile() as data:
        points = overheads({"floor.c": [build_target("floor.c"), *stall()],
                            "perf": [*perf_record(data.name), *stall()],
                            "auto": [SPROF, "--jsonl", "--", *stall()],
                            "always": [SPROF, "--jsonl", *ALWAYS, "--", *stall()]}, rounds=11)
    for work, ours, peer, most in [("Overhead on the target", "auto", "perf", 1),
                                   ("The same with `--ptrace always`", "always", "floor.c", 1.25)]:
        ratio = points[ours] / points[peer]
        yield Row(work, f"{ratio:.2f} x ({points[ours]:.1f} against {points[peer]:.1f} points)",
                  f"at most {most} x {peer}", ratio <= most)


def usec_a_later_tick():
    """Between the first window and the last, which leaves out start-up and the first names."""
    lines = sprof("--jsonl", "--", *stall()).stdout.splitlines()
    first, *_, last = (line for line in map(json.loads, lines) if line["type"] == "stats")
    return ((last["profiler_cpu_usec"] - first["profiler_cpu_usec"])
            / (last["ticks"] - first["ticks"]))


def own_cost():
    ticks = []

    def usec_a_tick(*options):
        stats = recorded(*options, "--", *stall()).stats
        ticks.append(share_of_ticks(stats))
        return stats["profiler_cpu_usec"] / (stats["ticks"] + stats["ticks_missed"])

    usec = interleaved({
        "floor": lambda: figure("cpu_usec_per_sample",
                                output_of(build_target("floor.c"), *stall())),
        "auto": usec_a_tick,
        "later": usec_a_later_tick,
        "always": lambda: usec_a_tick(*ALWAYS)})
    floor = usec["floor"]
    for work, own, most in [("sprof's CPU a sample, after the first second", "later", 0.5),
                            ("The same over 3 s, start-up and naming included", "auto", 0.5),
                            ("That with `--ptrace always`", "always", 2)]:
        yield Row(work, f"{usec[own] / floor:.2f} x ({usec[own]:.0f} against {floor:.0f} µs)",
                  f"at most {most} x floor.c", usec[own] <= most * floor)
    taken = statistics.median(ticks)
    yield Row("Ticks taken", f"{taken:.1f}%", "at least 98%", taken >= 98)


def accuracy():
    run = record("--", workloads(), "shares", 10000, 10)
    shares = [100 * run.share(within(name)) for name in ("sixty", "thirty", "ten")]
    yield Row("A 60/30/10% program, 10 s", " / ".join(f"{share:.1f}" for share in shares),
              "each within 2 points", all(abs(a - b) <= 2 for a, b in zip(shares, (60, 30, 10))))

    run, printed = record_with_figures("--", build_target("hazards.c"), "waits", 0.9)
    whole = run.count(lambda sample: sample.syscall == "epoll_wait" and not sample.truncated)
    yield Row("A 900 ms `epoll_wait`",
              f"{whole} whole stacks, {printed['eintr']:.0f} EINTR, "
              f"{1000 * printed['waited']:.0f} ms", "full stack, no EINTR, timeout kept",
              whole > 880 and printed["eintr"] == 0 and printed["waited"] < 0.91)


def peak_after(seconds, program=SPROF):
    command = [program, "--jsonl", "--", *stall(seconds + 5)]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as profiler:
        for _ in range(seconds):
            next(line for line in profiler.stdout if '"type":"stats"' in line)
        peak = peak_megabytes(profiler.pid)
        profiler.terminate()
        profiler.stdout.read()
    return peak


def memory():
    short, long = peak_after(3), peak_after(30)
    yield Row("Peak memory after 3 s and 30 s", f"{short:.1f} and {long:.1f} MB",
              "under 64 MB, and flat", long < 64 and long < 1.1 * short)


def run():
    for part in (overhead, own_cost, accuracy, memory):
        yield from part()


def comparisons():
    yield stall_comparison("Native frames", [], stall(1), rounds=30)
    yield Comparison("Native frames", lambda program: {
        Figure("peak memory after 1 s, MB"): peak_after(1, program)}, rounds=6)
