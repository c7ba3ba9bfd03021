"""Conversion of a large stream beside a bare parse, and its memory as the stream grows."""

import random
import tempfile
from pathlib import Path

from common import Row, figure, interleaved, output_of

from builder import Builder
from harness import SPROF, build_target, tool

MEGABYTES = 100
STACKS, FUNCTIONS, THREADS, ENTRIES_A_WINDOW = 5000, 2000, 16, 1000
SUMMED_FORMATS = ["text", "collapsed", "pprof", "speedscope", "csv", "gprof2dot"]
TIMED_FORMATS = ["firefox"]
TIME_LIMIT, MEMORY_LIMIT = 1.25, 1.2


def write_stream(path, megabytes):
    """The same stacks on the same threads, whatever the length."""
    chance = random.Random(1)
    stacks = [[f"function_{chance.randrange(FUNCTIONS)}" for _ in range(chance.randint(8, 32))]
              for _ in range(STACKS)]
    with open(path, "w") as file:
        run = Builder(output=file)
        while file.tell() < megabytes * 1e6:
            for index in chance.sample(range(STACKS), ENTRIES_A_WINDOW):
                run.sample(stacks[index], chance.randint(1, 9), tid=100 + index % THREADS)
            run.window()
        run.end()
    return path


def usage(path, *command):
    with open(path) as stream:
        return output_of(build_target("usage.c"), *command, stdin=stream)


def run():
    with tempfile.TemporaryDirectory() as folder:
        large = write_stream(Path(folder, "large.jsonl"), MEGABYTES)
        small = write_stream(Path(folder, "small.jsonl"), MEGABYTES / 10)
        formats = SUMMED_FORMATS + TIMED_FORMATS + ["flat"]
        commands = {name: [SPROF, "convert", "-f", name] for name in formats + ["jsonl"]}
        commands["jansson"] = [build_target("parse_lines.c", "-ljansson")]
        commands["jq"] = [tool("jq"), "-c", "."]
        latest = {}

        def seconds(name):
            latest[name] = usage(large, *commands[name])
            return figure("cpu_seconds", latest[name])

        times = interleaved({name: lambda name=name: seconds(name) for name in commands})
        floor = times["jansson"]
        yield Row(f"jansson only parses {MEGABYTES} MB", f"{floor:.2f} s", "", None)
        yield Row("`jq -c .` on the same", f"{times['jq'] / floor:.2f} x jansson", "", None)
        yield Row("Copy it as jsonl", f"{times['jsonl'] / floor:.2f} x jansson", "", None)
        for name in formats:
            ratio = times[name] / floor
            yield Row(f"Convert it to {name}", f"{ratio:.2f} x jansson", f"at most {TIME_LIMIT} x",
                      ratio <= TIME_LIMIT)
        for name in SUMMED_FORMATS + ["flat"]:
            peak = figure("peak_kib", latest[name])
            ratio = peak / figure("peak_kib", usage(small, *commands[name]))
            yield Row(f"Memory for {name} at ten times the length",
                      f"{ratio:.2f} x ({peak / 1024:.1f} MiB)", f"at most {MEMORY_LIMIT} x",
                      ratio <= MEMORY_LIMIT)
