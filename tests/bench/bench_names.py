"""How soon a large C++ program gives its first window, and what loading its names costs.

The program is generated: 120 copies of a unit of regular expressions and containers, which
gives it about half the debug info of Debian's ceph-osd, from seconds of compiling.
"""

import json
import subprocess
import tempfile
import time
from pathlib import Path

from common import Row, interleaved
from harness import SPROF, TARGETS, build_target
from naming import output, sections

COPIES = 120
SECONDS = 3


def build_large_program(folder):
    source = TARGETS / "large_unit.cc"
    output("g++", "-O2", "-g", "-fno-gnu-unique", "-c", source, "-o", "unit.o", cwd=folder)
    output("ld", "-r", "--force-group-allocation", "unit.o", "-o", "local.o", cwd=folder)
    output("objcopy", "--keep-global-symbol=none", "local.o", cwd=folder)
    output("g++", "-O2", "-g", "-DMAIN", source, *["local.o"] * COPIES, "-o", "plain", cwd=folder)
    output("objcopy", "--compress-debug-sections", "plain", "compressed", cwd=folder)
    return folder / "plain", folder / "compressed"


def profile(program):
    """Seconds until the first window, and the percentage of ticks missed."""
    start, first = time.monotonic(), None
    with subprocess.Popen([SPROF, "--jsonl", "-d", str(SECONDS), "--", program],
                          stdout=subprocess.PIPE) as recorder:
        for line in recorder.stdout:
            if b'"stats"' in line and (record := json.loads(line))["type"] == "stats":
                first, stats = first or time.monotonic() - start, record
    return first, 100 * stats["ticks_missed"] / (stats["ticks"] + stats["ticks_missed"])


def run():
    with tempfile.TemporaryDirectory() as folder:
        plain, compressed = build_large_program(Path(folder))
        size = sum(section.size for name, section in sections(plain).items() if "debug" in name)
        programs = {"small": build_target("inlines.c"), "plain": plain, "compressed": compressed}
        results = interleaved({key: lambda program=program: profile(program)
                               for key, program in programs.items()}, rounds=3)
    _, usually_missed = results.pop("small")
    for form, (seconds, missed) in results.items():
        work = f"C++ with {size / 1e6:.0f} MB of debug info, {form}"
        yield Row(f"{work}: first window", f"{seconds:.2f} s", "within 2 s", seconds <= 2)
        yield Row(f"{work}: ticks missed", f"{missed:.1f}% (small program: {usually_missed:.1f}%)",
                  "none lost to loading symbols", missed <= usually_missed + 1)
