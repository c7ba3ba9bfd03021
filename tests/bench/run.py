"""Runs the benchmarks, or those named (run.py sampler python), and prints one table."""

import argparse
import importlib
from pathlib import Path

import pytest

import common  # noqa: F401 (it puts the tests' modules on the path)
import compare

VERDICTS = {True: "met", False: "missed", None: ""}


def benchmark(name):
    return importlib.import_module(f"bench_{name}")


def rows(name, options):
    if options.baseline:
        for comparison in benchmark(name).comparisons():
            yield from compare.rows(comparison, options.baseline.resolve(), options.rounds)
    else:
        for row in benchmark(name).run():
            yield row.work, row.measured, row.target, VERDICTS[row.met]


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--baseline", type=Path, help="another sprof, to compare this one with")
    parser.add_argument("--rounds", type=int, help="of each comparison")
    options = parser.parse_args()
    if options.rounds is not None and not (options.baseline
                                           and options.rounds >= compare.FEWEST_ROUNDS):
        parser.error(f"--rounds needs --baseline, and {compare.FEWEST_ROUNDS} or more")

    known = sorted(file.stem.removeprefix("bench_")
                   for file in Path(__file__).parent.glob("bench_*.py"))
    if options.baseline:
        known = [name for name in known if hasattr(benchmark(name), "comparisons")]
    if set(options.names) - set(known):
        parser.error(f"choose among {', '.join(known)}")
    options.names = options.names or known
    return options


def main():
    options = parse_options()
    print(compare.HEADER if options.baseline
          else "| Work | Measured | Target | |\n|---|---|---|---|")
    for name in options.names:
        try:
            for cells in rows(name, options):
                print(f"| {' | '.join(cells)} |", flush=True)
        except pytest.skip.Exception as skip:
            print(f"| {name} | skipped: {skip} | | |", flush=True)


if __name__ == "__main__":
    main()
