"""What the benchmarks share. Each bench_*.py has a run() that yields Row objects."""

import random
import re
import statistics
import subprocess
import sys
from collections import namedtuple
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

ROUNDS = 5

# `met` is True, False, or None for a figure that has no target.
Row = namedtuple("Row", "work measured target met")


def output_of(*command, **options):
    """Runs a command, discards its standard output and returns its standard error."""
    options = {"stdout": subprocess.DEVNULL, "check": True, **options}
    return subprocess.run(list(map(str, command)), stderr=subprocess.PIPE, text=True,
                          **options).stderr


def figure(name, text):
    """The number after NAME= in the text."""
    found = re.search(rf"{name}=([-\d.]+)", text)
    assert found, f"no {name} in: {text}"
    return float(found[1])


def interleaved(measures, rounds=ROUNDS, shuffles=False):
    """Calls each function once a round, and returns the median of each by its key."""
    results = {key: [] for key in measures}
    for _ in range(rounds):
        for key in random.sample(list(measures), len(measures)) if shuffles else measures:
            results[key].append(measures[key]())
    return {key: statistics.median(values) for key, values in results.items()}
