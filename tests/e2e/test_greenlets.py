"""Suspended greenlets in a dump, against their own gr_frame."""

import json

import pytest

from harness import TARGETS, conda_python, sprof
from live import start_ready
from stream import Stream
from test_asyncio import need_module, short_name


def dump(target):
    run = Stream(sprof("dump", "--jsonl", "--pid", target.pid).stdout)
    assert not run.errors
    assert {task.kind for task in run.task_list} == {"greenlet"}
    return run.task_list


@pytest.mark.parametrize("version, module", [
    *((version, "greenlet") for version in ("3.10", "3.11", "3.13", "3.14")), ("3.12", "gevent")])
def test_greenlets_match_their_frames(version, module, spawn):
    need_module(version, module)
    target = start_ready(spawn, conda_python(version), TARGETS / "greenlet_tour.py", module)
    before = dump(target)
    print(file=target.stdin, flush=True)
    expected = json.loads(target.stdout.readline())

    assert len(expected) >= 5
    for tasks in before, dump(target):
        assert {str(task.task_id): [[short_name(frame), frame["line"]] for frame in task.frames]
                for task in tasks} == expected
    assert ("sleeper" in {task.name for task in before}) == (module == "gevent")


def test_a_free_threaded_build_says_that_it_cannot_list_them(spawn):
    script = ("import sys; sys.modules['greenlet._greenlet'] = sys; "
              "print('ready', flush=True); input()")
    target = start_ready(spawn, conda_python("3.14t"), "-c", script)
    run = Stream(sprof("dump", "--jsonl", "--pid", target.pid).stdout)
    assert [error["code"] for error in run.errors] == ["greenlets_unsupported"]
