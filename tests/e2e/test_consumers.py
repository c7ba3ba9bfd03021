"""Each export, loaded by the program that it is for."""

import json
import re

import jsonschema
import pytest

import consumers
from builder import Builder
from harness import sprof
from profiles import MIB, growing, heap, server


@pytest.fixture
def export(tmp_path):
    def write(run, file, *options):
        sprof("convert", "-o", tmp_path / file, *options, input=run.text())
        return tmp_path / file

    return write


def test_pprof(export):
    path = export(server(labels={"service": "api", "tid": "mine"}), "p.pb.gz", "--split-threads")
    assert consumers.pprof_top(path, "ms") == {
        "hot": (1200, 1200), "warm (inline)": (600, 600), "cold": (200, 200), "work": (0, 1800),
        "main": (0, 2000), "poll": (2000, 2000), "<module>": (0, 2000)}
    raw = consumers.pprof(path, "-raw")
    assert "samples/count wall/nanoseconds[dflt]" in raw and "Period: 1000000" in raw
    assert "service:[api] state:[waiting] syscall:[poll] thread:[io] tid:[101]" in raw
    assert "hot prog.c:11" in raw


def test_pprof_heap(export):
    path = export(heap(), "p.pb.gz", "--metric", "live")
    assert "alloc_objects/count alloc_space/bytes inuse_objects/count inuse_space/bytes[dflt]" \
        in consumers.pprof(path, "-raw")
    assert consumers.pprof_top(path, "MB") == {"leak": (10, 10), "late": (5, 5), "main": (0, 15)}
    assert consumers.pprof_top(path, "MB", "-sample_index=alloc_space")["churn"] == (70, 70)


def test_flamegraph(export):
    assert consumers.flamegraph(export(server(), "p.folded", "--split-threads").read_text()) == {
        "all": 4000, "prog (100)": 2000, "main": 2000, "work": 1800, "hot": 1200, "warm": 600,
        "cold": 200, "io (101)": 2000, "(module) (/app/serve.py)": 2000, "poll": 2000}


def test_no_name_breaks_a_collapsed_line(export):
    run = Builder()
    run.sample(["step 7", "[u8; 4]\n"], 5)
    assert consumers.flamegraph(export(run, "p.folded").read_text()) == {
        "all": 5, "[u8: 4]?": 5, "step_7": 5}


def test_gprof2dot(export):
    graph = consumers.gprof2dot(export(server(), "p.gprof2dot.json", "--split-threads"))
    assert (graph["hot"], graph["work"], graph["io (101)"]) == ((30, 30), (45, 0), (50, 0))
    path = export(heap(), "heap.gprof2dot.json", "--metric", "alloc", "--to", "0.65")
    assert json.loads(path.read_text())["costs"] == [{"description": "Memory", "unit": "bytes"}]
    assert consumers.gprof2dot(path)["churn"] == (33.33, 33.33)


def test_speedscope(export):
    schema = json.loads((consumers.speedscope_release() / "file-format-schema.json").read_text())
    for run in heap(), Builder(), server(raw=True):
        path = export(run, "p.speedscope.json", "--split-threads")
        jsonschema.validate(json.loads(path.read_text()), schema)
    table = consumers.speedscope(path)
    assert "prog (100)" in table and "(1/2)" in table
    assert re.search(r"\|1\.20s \(60%\)\|1\.20s \(60%\)\|hot\|", table)
    assert re.search(r"\|1\.80s \(90%\)\|[^|]*\|work\|", table)


def test_firefox(export):
    with consumers.firefox_profiler(export(server(), "p.firefox.json.gz")) as ask:
        assert consumers.firefox_tree(ask) == {
            ("main",): 2000, ("main", "work"): 1800, ("main", "work", "hot"): 1200,
            ("main", "work", "warm"): 600, ("main", "cold"): 200, ("<module>",): 2000,
            ("<module>", "poll"): 2000}


def test_firefox_memory(export):
    path = export(growing(), "p.firefox.json", "--metric", "rss", "--split-threads")
    with consumers.firefox_profiler(path) as ask:
        tree = consumers.firefox_tree(ask, "--thread", "t-0")
        assert tree["main", "load", "touch"] == 200 * MIB
        track, = ask("counter", "list")["counters"]
        assert track["category"] == "Memory"
        assert track["stats"][0]["value"] == 261 * MIB + 289 * 4096
