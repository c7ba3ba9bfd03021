"""CPython's own tests of processes, signals and threads, in each mode and in a bare run."""

import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

from common import Row
from harness import SPROF, TOOLS, missing

SUITE = TOOLS / "cpython-tests"
MODULES = ["test_os", "test_subprocess", "test_signal", "test_threading"]
HANGING = "test_4_daemon_threads"  # in a bare run too
MODES = ["--mode wall", "--mode cpu", "--mode gil", "--mode heap", "--memory", "--frames mixed",
         "--nonblocking", "--ptrace always"]
# The tests mostly sleep, but some have deadlines that a crowded CPU would miss.
RUNS_PER_CORE = 2


def verdict(case):
    return next((child.tag for child in case if child.tag in ("failure", "error", "skipped")),
                "passed")


def results(mode):
    """The verdict on each test by its name. Without a mode, sprof is left out."""
    prefix = [SPROF, *mode.split(), "-o", "/dev/null", "--"] if mode else []
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "results.xml"
        # A background job inherits an ignored SIGINT, for which some tests would wait.
        subprocess.run(["env", "--default-signal", *prefix, "/usr/bin/python3.11", "-m", "test",
                        "--timeout", "600", "--ignore", HANGING, "--junit-xml", report,
                        *MODULES],
                       env={**os.environ, "PYTHONPATH": SUITE, "TMPDIR": folder}, cwd=folder,
                       stdin=subprocess.DEVNULL, capture_output=True, start_new_session=True)
        cases = ElementTree.parse(report).iter("testcase") if report.exists() else []
        return {case.get("name"): verdict(case) for case in cases}


def run():
    if not (SUITE / "test/test_os.py").exists():
        missing("CPython's tests from tests/install-tools bench")
    with ThreadPoolExecutor(RUNS_PER_CORE * len(os.sched_getaffinity(0))) as pool:
        bare, *profiled = pool.map(results, [None, *MODES])
    passed = sum(result == "passed" for result in bare.values())
    yield Row("CPython's tests, bare", f"{passed:,} of {len(bare):,} pass", "", None)
    for mode, ours in zip(MODES, profiled):
        changed = sorted(name for name in bare.keys() | ours.keys()
                         if bare.get(name) != ours.get(name))
        yield Row(f"CPython's tests, `{mode}`",
                  f"{len(changed)} differ" + "".join(f"; `{name}`" for name in changed[:5]),
                  "the same results", passed > 0 and not changed)
