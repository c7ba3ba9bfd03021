"""Which of Python's locks a thread waits for, and who holds it, on each version of CPython."""

import json
import os
import re

import pytest

from harness import TARGETS, sprof, wait_for
from live import state_of
from stream import Stream, record
from test_python import each_interpreter, interpreter


def start(spawn, version, scene):
    env = {**os.environ, "PYTHON_GIL": "1"} if "gil" in scene else None
    target = spawn(interpreter(version), TARGETS / "python_locks.py", scene, env=env)
    return target, json.loads(target.stdout.readline())


@each_interpreter
def test_each_kind_of_lock(version, spawn):
    target, tids = start(spawn, version, "at_rest")

    def dump_at_rest():
        if any(state_of(tid) != "S" for tid in tids.values()):
            return None
        run = Stream(sprof("dump", "--jsonl", "--pid", target.pid).stdout)
        return all(s.state == "waiting" and s.waits_on != "GIL" for s in run.samples) and run

    run = wait_for(dump_at_rest)
    names = {tid: name for name, tid in tids.items()} | {target.pid: "main"}
    waits = {names[sample.tid]: sample.waits_on for sample in run.samples}
    owners = {names[lock.tid]: names[lock.owner_tid] for lock in run.locks if lock.owner_tid}

    assert waits["unnamed_1"] == waits["unnamed_2"]
    assert {name: re.sub("0x[0-9a-f]+", "ADDRESS", waits[name]) for name in tids
            if name not in ("holder", "join", "join_main")} == {
        "with": "RLock db_lock", "acquire": "RLock db_lock", "timed": "RLock db_lock",
        "derived": "RLock ADDRESS", "guarded": "RLock guarded", "logging": "RLock ADDRESS",
        "plain": "Lock plain", "unnamed_1": "Lock ADDRESS", "unnamed_2": "Lock ADDRESS",
        "event_1": "Condition done", "event_2": "Condition done", "queue": "Condition jobs",
        "simple": "SimpleQueue simple", "left": "RLock second", "right": "RLock first",
        "orphan": "RLock orphan", "future": "Condition"}
    assert owners == {"join_main": "main", "left": "right", "right": "left", **dict.fromkeys(
        ["with", "acquire", "timed", "derived", "guarded", "logging", "join"], "holder")}
    assert {names[lock.tid] for lock in run.locks if lock.deadlocked} == {"left", "right"}


@pytest.mark.parametrize("version", ["3.11", "3.14"])
def test_a_freed_lock_is_not_taken_for_a_new_one(version, spawn):
    target, tids = start(spawn, version, "reuse")
    run = record("--mode", "wall", "-i", "1000", "-d", "0.3", "--pid", target.pid)
    waits = {(sample.names[0], re.sub("0x[0-9a-f]+", "ADDRESS", sample.waits_on))
             for sample in run.samples if sample.tid == tids["renew"] and sample.waits_on}
    assert waits == {("renew", "Lock ADDRESS"), ("Condition.wait", "Condition done")}


def holders_of(run, lock):
    entries = [entry for entry in run.holders if entry.waits_on == lock]
    assert sum(entry.count for entry in entries) > 50
    return entries


def share(entries, predicate):
    return sum(e.count for e in entries if predicate(e)) / sum(e.count for e in entries)


@pytest.mark.parametrize("version", ["3.10", "3.13", "3.14t", "3.15"])
def test_a_wait_for_an_rlock_is_charged_to_its_holder(version, spawn):
    target, tids = start(spawn, version, "contend")
    run = record("--mode", "wall", "-i", "1000", "-d", "0.4", "--pid", target.pid)
    entries = [entry for entry in holders_of(run, "RLock db_lock")
               if entry.holder.tid != tids["brief"]]
    assert {entry.holder.tid for entry in entries} - {None} == {tids["long"]}
    assert share(entries, lambda entry: "hold_long" in entry.holder.names) > 0.8


@each_interpreter
def test_a_wait_for_the_gil_is_charged_to_its_holder(version, spawn):
    target, tids = start(spawn, version, "share_gil")
    run = record("--mode", "wall", "-i", "1000", "-d", "0.3", "--pid", target.pid)
    entries = holders_of(run, "GIL")
    assert not any(entry.deadlocked for entry in entries)
    assert share(entries, lambda entry: "spin" in entry.holder.names) > 0.5
    assert {s.waits_on for s in run.samples if s.tid in tids.values() and s.waits_on} == {"GIL"}


@pytest.mark.parametrize("version", ["3.13", "3.15"])
def test_each_interpreter_has_its_own_gil(version, spawn):
    target, tids = start(spawn, version, "own_gil")
    wait_for(lambda: len(os.listdir(f"/proc/{target.pid}/task")) == 4)
    run = record("--mode", "wall", "-i", "1000", "-d", "0.3", "--pid", target.pid)
    entries = [entry for entry in holders_of(run, "GIL") if "guest" in entry.names]
    assert tids["main"] not in {entry.holder.tid for entry in entries}
    assert share(entries, lambda entry: "guest" in entry.holder.names) > 0.5
