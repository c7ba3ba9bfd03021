"""The garbage collector's marker and the frames' variables, on each version of CPython."""

import json
import math

import pytest

from harness import TARGETS, sprof
from live import need_perf, record_with_figures, start_ready
from stream import Stream, record
from test_python import each_interpreter, interpreter

LIMIT = 200


def short_names(sample):
    return [name.rpartition(".")[2] for name in sample.names]


@each_interpreter
def test_the_collector_has_its_share(version):
    run, own = record_with_figures("--mode", "cpu", "-i", "1000", "--", interpreter(version),
                                   TARGETS / "python_collector.py", "share")
    total = run.count(lambda sample: "share" in sample.names)
    marked = run.count(lambda sample: {"share", "<GC>"} <= set(sample.names))
    assert own["share"] > 0.2 and total > 200
    # A late tick gives one sample the weight of several.
    error = math.sqrt(0.25 / min(total, run.stats["python_reads"]))
    assert marked / total == pytest.approx(own["share"], abs=0.03 + 4 * error)
    assert not run.count(lambda sample: {"wait", "<GC>"} <= set(short_names(sample)))


@each_interpreter
@pytest.mark.parametrize("scene, callees", [("finalizer", ["pause", "<lambda>", "__del__"]),
                                            ("callback", ["pause", "callback"])])
def test_only_the_collecting_thread_is_marked(version, scene, callees, spawn):
    target = start_ready(spawn, interpreter(version), TARGETS / "python_collector.py", scene)
    run = record("--mode", "wall", "-d", "0.1", "--pid", target.pid)
    assert run.count(lambda sample: "spin" in sample.names) > 0
    stacks = [sample for sample in run.samples if "<GC>" in sample.names]
    assert {sample.tid for sample in stacks} == {target.pid}
    assert {tuple(short_names(sample)) for sample in stacks} == {
        (*callees, "<GC>", "collect", "<module>")}


@pytest.mark.parametrize("version", ["3.10", "3.14"])
def test_a_fork_in_a_collection_leaves_the_child_unmarked(version, spawn):
    target = spawn(interpreter(version), TARGETS / "python_collector.py", "fork")
    run = record("-d", "0.1", "--pid", int(target.stdout.readline()))
    assert run.count(lambda sample: "spin" in sample.names) > 0
    assert not run.count(lambda sample: "<GC>" in sample.names)


def variables(frame, key):
    return dict(line.split(" = ", 1) for line in frame.get(key, "").splitlines())


def dump_frames(target, *options):
    run = Stream(sprof("dump", "--jsonl", *options, "--pid", target.pid).stdout)
    return {frame["func"].rpartition(".")[2]: frame for frame in run.frames.values()}


@each_interpreter
def test_variables_match_repr(version, spawn):
    target = spawn(interpreter(version), TARGETS / "python_locals.py")
    expected = json.loads(target.stdout.readline())
    frames = dump_frames(target, "--locals")
    found = {name: variables(frame, "arguments") | variables(frame, "locals")
             for name, frame in frames.items()}

    assert found["numbers"].pop("huge") == "<int of 100001 bits>"
    assert found["containers"].pop("huge_depth") == "[[[[[[[…]]]]]]]"
    assert found["closure"].pop("huge_inner").startswith("<function at 0x")
    assert found["many"].pop("…") == "<36 more>"
    expected["many"] = dict(list(expected["many"].items())[:64])
    assert len(expected) == 8
    for name, values in expected.items():
        assert found[name] == {key: text if len(text) <= LIMIT else text[:LIMIT] + "…"
                               for key, text in values.items()}

    assert set(variables(frames["signature"], "arguments")) == {
        "first", "second", "others", "only", "options"}
    assert set(variables(frames["closure"], "arguments")) == {"captured", "plain"}
    assert not found["<module>"]
    assert not any({"arguments", "locals"} & frame.keys() for frame in dump_frames(target).values())


def test_a_running_thread_has_variables_only_if_it_is_held(spawn):
    need_perf()
    target = spawn(interpreter("3.14"), TARGETS / "python_locals.py", "busy")
    target.stdout.readline()
    assert int(variables(dump_frames(target, "--locals")["busy"], "arguments")["count"]) >= 0
    frame = dump_frames(target, "--locals", "--nonblocking")["busy"]
    assert "arguments" not in frame
    assert variables(frame, "locals") == {"…": "<not read: the thread was running>"}
