"""Each command and mode once. `make installcheck` runs this on the installed program."""

import re
import sys

import pytest

from harness import SOURCE, SPROF, sprof, wait_for
from live import need_perf, start_ready, within, workloads
from stream import record

SCRIPT = "def churn():\n    for _ in range(300): bytes(range(256)) * 20000\nchurn()"
FORMATS = "text jsonl flat collapsed speedscope csv gprof2dot firefox html".split()


@pytest.mark.parametrize("options", ["-m wall", "-m cpu", "-m gil", "--frames mixed",
                                     "--nonblocking", "--memory"])
def test_sampling(options):
    if options == "--nonblocking":
        need_perf()
    run = record(*options.split(), "-i", 200, "--", sys.executable, "-c", SCRIPT)
    assert run.count(within("churn")) > 0
    assert bool(run.levels) == (options == "--memory")


def test_heap():
    run = record("-m", "heap", "--", sys.executable, "-c", SCRIPT)
    assert sum("churn" in allocation.names for allocation in run.allocations) > 250


def test_report_and_convert(tmp_path):
    path = tmp_path / "p.jsonl.gz"
    sprof("-o", path, "--", workloads(), "busy", 1, 0.1)
    assert "compute" in sprof("report", "--tree", path).stdout
    for name in FORMATS:
        assert "compute" in sprof("convert", "-f", name, path).stdout
    assert sprof("convert", "-f", "pprof", path, text=False).stdout.startswith(b"\x1f\x8b")


def test_dump_and_top(spawn, terminal):
    target = start_ready(spawn, workloads(), "serve")
    assert "watch_input" in wait_for(lambda: sprof("dump", "--pid", target.pid).stdout)
    terminal.enter(f"{SPROF} top --pid {target.pid}")
    terminal.expect("compute")


@pytest.mark.parametrize("command", ["", "report", "convert", "dump", "top"])
def test_the_manual_has_every_option(command):
    manual = (SOURCE / "man/sprof.1").read_text().replace("\\-", "-")
    options = set(re.findall(r"--[a-z][a-z-]+", sprof(*command.split(), "--help").stdout))
    assert len(options) > 3
    assert [option for option in options if option not in manual] == []
