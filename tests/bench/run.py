"""Runs the benchmarks, or those named (run.py sampler python), and prints one table."""

import importlib
import sys
from pathlib import Path

import pytest

VERDICTS = {True: "met", False: "missed", None: ""}


def main(names):
    files = sorted(Path(__file__).parent.glob("bench_*.py"))
    print("| Work | Measured | Target | |\n|---|---|---|---|")
    for name in names or [file.stem.removeprefix("bench_") for file in files]:
        try:
            for row in importlib.import_module(f"bench_{name}").run():
                print(f"| {row.work} | {row.measured} | {row.target} | {VERDICTS[row.met]} |",
                      flush=True)
        except pytest.skip.Exception as skip:
            print(f"| {name} | skipped: {skip} | | |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
