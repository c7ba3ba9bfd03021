"""What sprof reads from each version of CPython, against what that interpreter says itself."""

import json
import os
import shlex
import subprocess

import pytest

from harness import SOURCE, TARGETS, TOOLS, conda_python, sprof
from live import Live, need_perf, start_ready
from stream import Stream, record

VERSIONS = ["3.10", "3.11", "3.12", "3.13", "3.14", "3.14t", "3.15"]
# Whatever else has been installed beside them is tested too.
VERSIONS += sorted({path.name.removeprefix("python") for path in TOOLS.glob("python3*")}
                   - set(VERSIONS))
PLACE_KEYS = ["func", "path", "line", "end_line", "col", "end_col"]

each_version = pytest.mark.parametrize("version", VERSIONS)
each_interpreter = pytest.mark.parametrize("version", [*VERSIONS, "system"])


def interpreter(version):
    """Debian's own is static and stripped."""
    return "/usr/bin/python3" if version == "system" else conda_python(version)


def python_names(sample):
    """Without the qualifiers, which 3.10 lacks."""
    return [frame["func"].rpartition(".")[2] for frame in sample.frames
            if frame["lang"] == "python"]


def in_order(sample, *names):
    """True if the stack has these functions, leaf first, with or without others in between."""
    rest = iter(name.rpartition(".")[2] for name in sample.names)
    return all(name in rest for name in names)


@pytest.mark.parametrize("version", sorted({*VERSIONS, "3.13t", "3.15t"}))
def test_descriptor_matches_the_headers(version, tmp_path):
    """Both builds of a version have the same headers, but for one macro."""
    installed = version if version in VERSIONS else version.removesuffix("t")
    [headers] = (conda_python(installed).parents[1] / "include").glob("python3*")
    subprocess.run([*shlex.split(os.environ.get("CC", "cc")), f"-I{SOURCE / 'src'}", f"-I{headers}",
                    f"-I{headers / 'internal/mimalloc'}", TARGETS / "python_layout.c",
                    *["-DPy_GIL_DISABLED=1"] * version.endswith("t"),
                    SOURCE / "src/runtime/python/versions.c", "-o", tmp_path / "layout"],
                   check=True)
    *faults, total = subprocess.check_output([tmp_path / "layout"], text=True).splitlines()
    assert not faults and int(total.removeprefix("compared ")) > 30


def expected_places(name, frames):
    places = [[func, path.replace("\0", "\ufffd").replace("\udc80", "\ufffd"), line or 0, *rest]
              for func, path, line, *rest in frames]
    if name == "finalizer":
        places.insert(2, ["<GC>", "", 0, None, None, None])
    return places


@each_version
def test_stacks_match_the_traceback(version, spawn):
    target = spawn(conda_python(version), TARGETS / "python_tour.py")
    expected = json.loads(target.stdout.readline())
    run = Stream(sprof("dump", "--jsonl", "--pid", target.pid).stdout)
    samples = {sample.tid: sample for sample in run.samples}

    for name, thread in expected.items():
        sample = samples.pop(thread["tid"])
        assert sample.thread == name
        assert not sample.truncated
        assert ([[frame.get(key) for key in PLACE_KEYS] for frame in sample.frames]
                == expected_places(name, thread["frames"]))
    assert run.stats["python_lines_lost"] == 1

    assert samples.pop(target.pid).thread == "MainThread"
    [c_thread] = samples.values()
    assert {frame["lang"] for frame in c_thread.frames} == {"native"}


@each_version
def test_mixed_frames_follow_the_calls(version):
    run = record("--frames", "mixed", "--", conda_python(version), TARGETS / "python_work.py",
                 "compress", "query", "sort", "in_thread", "in_child", "in_subinterpreter")

    def seen(*names):
        return run.count(lambda sample: in_order(sample, *names))

    assert seen("deflate", "<lambda>", "repeat", "compress", "<module>") > 50
    assert seen("count", "sqlite3_step", "<lambda>", "repeat", "query", "<module>") > 50
    assert seen("count", "builtin_sorted", "<lambda>", "repeat", "sort", "<module>") > 50
    assert seen("guest", "<module>", "in_subinterpreter", "<module>") > 50
    assert run.count(lambda s: s.pid != run.meta["pid"] and in_order(s, "count", "in_child")) > 50
    threads = {s.tid for s in run.samples if in_order(s, "count", "run", "_bootstrap")}
    assert len(threads) == 3, run.stats

    in_python = [sample for sample in run.samples if "repeat" in sample.names]
    faulty = sum(sample.count for sample in in_python
                 if sample.truncated or {"[unmerged]", "_PyEval_EvalFrameDefault",
                                         "PyObject_Vectorcall"} & set(sample.names))
    assert faulty <= 0.02 * sum(sample.count for sample in in_python)


def is_joined(sample):
    """Also true if a function has the file or the lines of its twin on the other side."""
    sides = set()
    for frame in sample.frames:
        if frame["path"] in ("left_.py", "right.py") and frame["func"] != "<module>":
            sides |= {frame["func"][:5], frame["path"][:5]}
            sides |= {"right" if frame["line"] > 100 else "left_"} if frame["line"] else set()
    return len(sides) > 1


def record_chains(spawn, version, *options, raw_samples=0):
    """For half a second, and then until it has that many raw samples."""
    target = start_ready(spawn, conda_python(version), TARGETS / "python_chains.py")
    live = Live(spawn, *options, "-i", "100", "--pid", target.pid)
    live.read_until(lambda record: record["type"] == "stats" and record["ts_usec"] >= 500_000)
    while sum(len(json.loads(line).get("samples", [])) for line in live.lines) < raw_samples:
        live.await_windows(4)
    live.process.terminate()
    run = live.finish()
    for side in "left_", "right":
        assert run.count(lambda sample: f"{side}_5" in sample.names) > 0
    return run


@each_version
def test_no_stack_joins_two_call_chains(version, spawn):
    run = record_chains(spawn, version)
    assert not [sample.names for sample in run.samples if is_joined(sample)]
    # A hold can fall within the push of a frame.
    assert run.stats.get("python_rejected", 0) <= 0.02 * run.stats["python_reads"] + 10


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.13", "3.15"])
def test_nonblocking_reads_reach_the_root(version, spawn):
    need_perf()
    # Where sprof and the target take turns on a CPU, the stack changes only once in each turn.
    run = record_chains(spawn, version, "--nonblocking", "--raw", raw_samples=200)
    assert run.stats["stops"] == 0
    assert run.stats.get("python_rejected", 0) < 0.5 * run.stats["python_reads"]
    assert len(run.raw) > 100
    rootless = [sample for sample in run.raw if sample.names[-1] != "<module>"]
    assert len(rootless) < 0.02 * run.stats["python_reads"]
    assert sum(map(is_joined, run.raw)) < 0.02 * run.stats["python_reads"]


@pytest.mark.parametrize("version", ["3.10", "3.12", "3.14t", "3.15"])
def test_gil_mode_counts_only_the_holder(version):
    run = record("--mode", "gil", "--", conda_python(version), TARGETS / "python_work.py",
                 "contend", env={**os.environ, "PYTHON_GIL": "1"})
    holding = run.count(lambda sample: "count" in python_names(sample))
    assert holding > 125
    assert run.count() <= run.stats["ticks"] + run.stats["ticks_missed"]
    # In wall mode these two would each have as many; a late tick can lend them a large weight.
    for idle in "compress_much", "join":
        assert run.count(lambda sample: idle in python_names(sample)) < 0.5 * holding
