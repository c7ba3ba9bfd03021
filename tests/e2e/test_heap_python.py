"""--mode heap on Python's objects, which come from its own allocator and its free lists."""

import os
import subprocess
import sys
from collections import Counter

import pytest

from attaching import ask, attach
from harness import SPROF, TARGETS, build_target, conda_python, tool, wait_for
from live import start_ready
from stream import Stream, record

VERSIONS = ["3.10", "3.11", "3.12", "3.13", "3.14", "3.15"]
SCRIPT = TARGETS / "heap_leaks.py"
FINE = ["--heap-interval", "64k"]
REUSED = "[reused Python object]"


def live_in_work(run):
    """Bytes by the innermost function of the script, for what its scenario left."""
    totals = Counter()
    for block in run.allocations:
        own = [frame["func"] for frame in block.frames if frame.get("path") == str(SCRIPT)]
        if block.freed_usec is None and ("main" in own or block.names == [REUSED]):
            totals[(own or block.names)[0]] += block.bytes
    return totals


def launch(python, *words, options=(), **more):
    return record("--mode", "heap", *FINE, *options, "--", *python, SCRIPT, *words, input="\n",
                  **more)


def check_sessions(run):
    """60,000 sessions take 18 MB, of which 11 MB are dicts and their keys."""
    totals = live_in_work(run)
    assert totals["remember"] > 0.9 * totals.total()
    assert 12e6 < totals["remember"] < 30e6


@pytest.mark.parametrize("version", VERSIONS)
def test_a_script_that_ends_by_itself(version):
    run = launch([conda_python(version)], "sessions", 200)
    assert not run.errors
    check_sessions(run)


@pytest.mark.parametrize("version", VERSIONS)
def test_attached(spawn, tmp_path, version):
    target = start_ready(spawn, conda_python(version), SCRIPT, "sessions", 200)
    profiler = attach(spawn, tmp_path / "heap.jsonl", target.pid, *FINE)
    ask(target)
    assert (profiler.wait(), target.wait()) == (0, 0)
    check_sessions(Stream.load(tmp_path / "heap.jsonl"))


@pytest.mark.parametrize("version", ["3.10", "3.12", "3.15"])
def test_a_leak_from_the_free_lists_is_not_blamed_on_who_refills_them(version):
    totals = live_in_work(launch([conda_python(version)], "records", 100))
    assert totals[REUSED] + totals["keep"] > 0.9 * totals.total() and totals.total() > 2e6


@pytest.mark.parametrize("allocator", ["pymalloc", "malloc"])
def test_the_systems_python(allocator):
    run = launch([sys.executable], "sessions", 200, env={**os.environ, "PYTHONMALLOC": allocator})
    assert not run.errors
    totals = live_in_work(run)
    assert totals.most_common(1)[0][0] == "remember" and 12e6 < totals.total() < 30e6


def test_native_frames_have_the_objects_too():
    run = launch([sys.executable], "sessions", 20, options=["--frames", "native"])
    assert sum(block.allocator == "python" and block.size <= 512 for block in run.allocations) > 20


def test_free_threaded_python_has_a_caveat():
    run = launch([conda_python("3.14t")], "sessions", 200)
    assert [error["code"] for error in run.errors] == ["heap_python_reuse"]
    totals = live_in_work(run)
    assert totals.most_common(1)[0][0] == "remember" and 12e6 < totals.total() < 40e6


@pytest.mark.parametrize("version", ["3.11", "3.14"])
def test_other_hooks_are_left_alone_and_reported(version):
    run = launch([conda_python(version), "-X", "dev"], "sessions", 5)
    assert [error["code"] for error in run.errors] == ["heap_python_arenas"]


def test_a_second_interpreter_has_the_caveat_too():
    script = ("from concurrent import interpreters; "
              "interpreters.create().exec('kept = [{0: i} for i in range(50000)]')")
    run = record("--mode", "heap", "--", conda_python("3.14"), "-c", script)
    assert [error["code"] for error in run.errors] == ["heap_python_reuse"]


def test_tracemalloc_can_come_and_go():
    script = ("import tracemalloc; kept = [str(i) for i in range(50000)]; "
              "tracemalloc.start(); kept = None; tracemalloc.stop(); "
              "kept = [bytes(100) for i in range(100000)]")
    run = record("--mode", "heap", *FINE, "--", sys.executable, "-c", script)
    sizes = Counter()
    for block in run.allocations:
        sizes[block.size] += block.bytes * (block.freed_usec is None)
    assert sizes[133] == pytest.approx(13.3e6, rel=0.3) and sizes[54] < 0.5e6


def test_a_program_that_outlives_its_interpreter(spawn, tmp_path):
    flags = subprocess.check_output([tool("/usr/bin/python3-config"), "--embed", "--includes",
                                     "--ldflags"], text=True).split()
    path = tmp_path / "heap.jsonl"
    process = start_ready(spawn, SPROF, "--mode", "heap", "--window", "50ms", "-o", path, "--",
                          build_target("heap_embedder.c", *flags))

    def kept():
        text = path.read_text()
        blocks = Stream(text[:text.rfind("\n") + 1], complete=False).allocations
        return [block for block in blocks if block.size >= 1 << 24]

    wait_for(lambda: path.exists() and path.stat().st_size and kept() and kept()[0].freed_usec)
    process.stdin.close()
    assert process.wait() == 0
