"""Python frames: overhead and rate beside CPython's own sampler and floor.c, and torn stacks."""

import re
import subprocess
import tempfile
from pathlib import Path

from common import Row, figure, interleaved, output_of
from compare import Comparison, Figure
from harness import SPROF, TARGETS, build_target, conda_python, tool
from stream import Stream
from test_python import is_joined
from yardstick import recorded, stall_comparison

SECONDS = 1.5
EXACT_SAMPLES = 100_000


def overhead_rows(python, folder):
    stall = [TARGETS / "stall.py", SECONDS]
    sprof = [SPROF, "-o", folder / "out.jsonl"]
    commands = {
        "bare": [python, *stall],
        "floor": [build_target("floor.c"), python, *stall],
        "cpython": [python, "-m", "profiling.sampling", "run", "--blocking", "-r", "1khz",
                    "--binary", "-o", folder / "out.bin", *stall],
        "python": [*sprof, "--", python, *stall],
        "mixed": [*sprof, "--frames", "mixed", "--", python, *stall],
    }
    lost = interleaved({key: lambda command=command: figure("lost_percent", output_of(*command))
                        for key, command in commands.items()}, rounds=11)
    cost = {key: value - lost["bare"] for key, value in lost.items()}
    yield Row("Python frames, 1 kHz: overhead", f"{cost['python']:.2f} points",
              f"at most 0.6 x profiling.sampling --blocking ({cost['cpython']:.2f})",
              cost["python"] <= 0.6 * cost["cpython"])
    yield Row("Mixed frames, 1 kHz: overhead", f"{cost['mixed']:.2f} points",
              f"at most floor.c ({cost['floor']:.2f})", cost["mixed"] <= cost["floor"])


def peer_rows(folder):
    """The peers do not read the newest Python, so all of these run on one that they do."""
    stall = [conda_python("3.12"), TARGETS / "stall.py", SECONDS]
    spy = [tool("py-spy"), "record", "-r", 1000, "-f", "raw", "-o", folder / "out.txt"]
    sprof = [SPROF, "-o", folder / "out.jsonl"]
    profilers = {
        "sprof": [*sprof, "--"],
        "sprof --frames mixed": [*sprof, "--frames", "mixed", "--"],
        "sprof --ptrace always": [*sprof, "--ptrace", "always", "--"],
        "sprof --nonblocking": [*sprof, "--nonblocking", "--"],
        "py-spy": [*spy, "--"],
        "py-spy --native": [*spy, "--native", "--"],
        "py-spy --nonblocking": [*spy, "--nonblocking", "--"],
        "austin": [tool("austin"), "-i", 1000, "-o", folder / "out.txt"],
        "bare": [],
    }
    lost = interleaved({
        key: lambda prefix=prefix: figure("lost_percent", output_of(*prefix, *stall, check=False))
        for key, prefix in profilers.items()})
    bare = lost.pop("bare")
    for key, percent in lost.items():
        yield Row(f"Python 3.12, 1 kHz: overhead of `{key}`", f"{percent - bare:.1f} points", "",
                  None)


def rate_rows(python, folder):
    stall = [TARGETS / "stall.py", SECONDS]
    rejected = {"sprof": [], "cpython": []}

    def sprof():
        output_of(SPROF, "--nonblocking", "-i", "1", "-o", folder / "out.jsonl", "--", python,
                  *stall)
        run = Stream.load(folder / "out.jsonl")
        reads, torn = run.stats["python_reads"], run.stats.get("python_rejected", 0)
        rejected["sprof"].append(100 * torn / reads)
        return (reads - torn) / run.end["duration_usec"] * 1e6

    def cpython():
        text = subprocess.run(
            list(map(str, [python, "-m", "profiling.sampling", "run", "-r", "1000khz", "--binary",
                           "-o", folder / "out.bin", *stall])),
            capture_output=True, text=True, check=True).stdout.replace(",", "")
        rejected["cpython"].append(float(re.search(r"Error rate: ([\d.]+)", text).group(1)))
        rate = float(re.search(r"Sample rate: ([\d.]+)", text).group(1))
        return rate * (1 - rejected["cpython"][-1] / 100)

    rate = interleaved({"sprof": sprof, "cpython": cpython}, rounds=3)
    yield Row("Python --nonblocking: stacks read a second", f"{rate['sprof']:,.0f}",
              f"at least 1.5 x profiling.sampling --binary ({rate['cpython']:,.0f})",
              rate["sprof"] >= 1.5 * rate["cpython"])
    ours, theirs = (sum(shares) / len(shares) for shares in rejected.values())
    yield Row("Python --nonblocking: reads rejected", f"{ours:.3f}%",
              f"below profiling.sampling ({theirs:.3f}%)", ours < theirs or ours == 0)


def record_chains(python, folder, *options):
    output_of(SPROF, *options, "-o", folder / "out.jsonl", "--", python,
              TARGETS / "python_chains.py")
    return Stream.load(folder / "out.jsonl")


def torn_rows(python, folder):
    for frames, options in ("Python", []), ("Mixed", ["--frames", "mixed"]):
        reads = joined = 0
        while reads < EXACT_SAMPLES:
            run = record_chains(python, folder, *options, "-i", "80", "-d", "3")
            reads += run.stats.get("holds", 0) + run.stats["stops"]
            joined += run.count(is_joined)
        yield Row(f"{frames} frames: stacks that join two call chains", f"{joined} in {reads:,}",
                  "none", joined == 0)
    run = record_chains(python, folder, "--nonblocking", "-i", "50", "-d", "3")
    yield Row("Python --nonblocking: stacks that join two call chains",
              f"{100 * run.share(is_joined):.3f}%", "", None)


def run():
    python = conda_python("3.15")
    with tempfile.TemporaryDirectory() as folder:
        for rows in overhead_rows, rate_rows, torn_rows:
            yield from rows(python, Path(folder))
        yield from peer_rows(Path(folder))


def comparisons():
    stall = [conda_python("3.15"), TARGETS / "stall.py", 1]

    def rate(program):
        usage = recorded("--nonblocking", "-i", 1, "--", *stall, program=program)
        reads = usage.stats["python_reads"] - usage.stats.get("python_rejected", 0)
        return {Figure("stacks read a second", more_is_better=True):
                reads / usage.end["duration_usec"] * 1e6}

    yield stall_comparison("Python frames", [], stall, rounds=20)
    yield stall_comparison("Mixed frames", ["--frames", "mixed"], stall, rounds=20)
    yield Comparison("Python `--nonblocking`", rate, rounds=15)
