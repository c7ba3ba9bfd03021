"""stall.c under a profiler: what the target loses, and what the profiler spends."""

import json
import os
import subprocess
import tempfile
from collections import namedtuple
from pathlib import Path

from common import figure, interleaved, output_of
from compare import Comparison, Figure
from harness import SPROF, build_target, tool

SECONDS = 3
DEPTH = 32

Usage = namedtuple("Usage", "stats end size messages")
OVERHEAD = Figure("overhead, points")


def stall(seconds=SECONDS, idle=0):
    return [build_target("stall.c"), seconds, DEPTH, idle]


def perf_record(output):
    return [tool("perf"), "record", "-N", "-F", 1000, "-e", "task-clock", "--call-graph", "dwarf",
            "-o", output]


def lost(*command):
    return figure("lost_percent", output_of(*command))


def overheads(commands, rounds=7):
    """Points lost under each command, beyond those of a bare run in the same rounds."""
    measures = {key: lambda command=command: lost(*command) for key, command in commands.items()}
    medians = interleaved({**measures, "bare": lambda: lost(*stall())}, rounds)
    return {key: medians[key] - medians["bare"] for key in commands}


def last_records(path, messages=""):
    records = {record["type"]: record for record in map(json.loads, Path(path).open())}
    return Usage(records["stats"], records["end"], os.path.getsize(path), messages)


def recorded(*arguments, prefix=(), program=SPROF):
    """Records to a file, and returns the totals."""
    with tempfile.NamedTemporaryFile(suffix=".jsonl") as file:
        messages = output_of(*prefix, program, "-o", file.name, *arguments,
                             stdin=subprocess.DEVNULL)
        return last_records(file.name, messages)


def share_of_ticks(stats):
    return 100 * stats["ticks"] / (stats["ticks"] + stats["ticks_missed"])


def share_rooted(usage):
    """Samples that have a stack down to its root, of those that have one at all."""
    seen = usage.end["samples_total"] - usage.stats.get("samples_unseen", 0)
    return 100 * (1 - usage.stats["stacks_truncated"] / seen)


def share_of_a_core(usage):
    return 100 * usage.stats["profiler_cpu_usec"] / usage.end["duration_usec"]


def cost(usage):
    return {Figure("sprof's CPU, % of a core"): share_of_a_core(usage),
            Figure("ticks taken, %", more_is_better=True): share_of_ticks(usage.stats)}


def stall_comparison(work, options, target, rounds, prefix=()):
    """For a target that prints lost_percent."""
    def measure(program):
        usage = recorded(*options, "--", *target, prefix=prefix, program=program)
        return {OVERHEAD: figure("lost_percent", usage.messages), **cost(usage)}

    return Comparison(work, measure, rounds, bare=lambda: {OVERHEAD: lost(*target)})


def peak_megabytes(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024
