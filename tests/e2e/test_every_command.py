"""Each command and mode once. `make installcheck` runs this on the installed program."""

import re
import sys

import pytest

from attaching import record_between_pauses
from harness import SPROF, sprof, wait_for
from live import need_perf, start_ready, within, workloads
from profiles import STACK_FORMATS, rows
from stream import Stream, record

SCRIPT = "def churn():\n    for _ in range(1200): bytes(range(256)) * 20000\nchurn()"


@pytest.mark.parametrize("options", ["-m wall", "-m cpu", "-m gil", "--frames mixed",
                                     "--nonblocking", "--memory"])
def test_sampling(options):
    if options == "--nonblocking":
        need_perf()
    run = record(*options.split(), "-i", 200, "--", sys.executable, "-c", SCRIPT)
    assert run.count(within("churn")) > 20
    assert bool(run.levels) == (options == "--memory")


def test_heap():
    run = record("-m", "heap", "--", sys.executable, "-c", SCRIPT)
    assert sum("churn" in allocation.names for allocation in run.allocations) > 1000


def test_heap_of_a_running_process(spawn, tmp_path):
    script = "print('ready', flush=True); input(); kept = bytes(1 << 24); print('done'); input()"
    run = record_between_pauses(spawn, tmp_path, sys.executable, "-c", script)
    assert any(allocation.size >= 1 << 24 for allocation in run.allocations)


def test_report_and_convert(tmp_path):
    path = tmp_path / "p.jsonl.gz"
    sprof("-o", path, "--", workloads(), "busy", 1, 0.4)
    recorded = Stream.load(path).count(within("compute"))
    assert recorded > 280
    for command in ["report", "--tree"], ["convert", "-f", "text"]:
        assert re.search(r"% .* compute +\S*workloads.c:\d+$", sprof(*command, path).stdout, re.M)
    for name in *STACK_FORMATS, "html":
        found = rows(name, sprof("convert", "-f", name, path, text=False).stdout)
        assert sum(count for _, names, count in found if "compute" in names) == recorded, name


def test_dump_and_top(spawn, terminal):
    target = start_ready(spawn, workloads(), "serve")
    wait_for(lambda: re.search(r"#\d+ +watch_input ", sprof("dump", "--pid", target.pid).stdout))
    terminal.enter(f"{SPROF} top --pid {target.pid}")
    terminal.expect(r"% .* compute +\S*workloads.c:\d+")
