"""A language that sprof has never heard of needs only its name in the stream."""

import json
from contextlib import closing

import pytest

from browser import Browser
from builder import Builder
from harness import sprof
from profiles import report, table


def kernel(function):
    return {"func": function, "path": "[kernel]", "module": "[kernel]", "line": 0, "lang": "kernel"}


@pytest.fixture
def stream(tmp_path):
    run = Builder()
    run.sample([kernel("vfs_read"), "read",
                {"func": "load", "path": "app.fth", "lang": "forth"}], 3)
    return run.save(tmp_path / "run.jsonl")


def converted(form, *streams):
    return sprof("convert", "-f", form, *streams).stdout


def test_only_a_native_frame_is_named_without_its_path(stream):
    assert converted("collapsed", stream) == "load (app.fth);read;vfs_read ([kernel]) 3\n"


def test_kernel_frames_do_not_hide_what_a_thread_does():
    run, below = Builder(), [kernel(f"kernel{depth}") for depth in range(12)]
    run.sample([*below, {"func": "read", "module": "/lib/libc.so.6"}, "fetch", "main"], 9,
               "waiting", "read")
    run.sample([*below, "touch", "main"], 5, tid=101)
    run.sample(below, 2, tid=102)
    text = report(run)
    assert [row[-1] for row in table(text, "Threads")] == ["touch", "kernel0", "read from fetch"]
    assert [row[3:] for row in table(text, "Waiting:")[:2]] == [
        ["kernel0", "[kernel]"], ["fetch", "prog.c:1"]]


def test_a_stream_keeps_the_name(stream):
    records = map(json.loads, converted("jsonl", stream).splitlines())
    assert {frame["lang"] for record in records if record["type"] == "frame_def"
            for frame in record["defs"]} == {"kernel", "native", "forth"}


def test_merged_runs_that_number_languages_differently(stream, tmp_path):
    other = Builder()
    other.sample([{"func": "draw", "path": "art.lg", "lang": "logo"}])
    profile = json.loads(converted("firefox", other.save(tmp_path / "other.jsonl"), stream))
    categories = [category["name"] for category in profile["meta"]["categories"]]
    assert categories[:4] == ["Native", "Python", "JIT", "Other"]

    [thread] = profile["threads"]
    columns = thread["frameTable"]["schema"]
    assert {thread["stringTable"][row[columns["location"]]].split()[0]:
            categories[row[columns["category"]]] for row in thread["frameTable"]["data"]} == {
        "draw": "logo", "load": "forth", "read": "Native", "vfs_read": "Kernel"}


def test_the_page_gives_each_language_a_colour(stream, tmp_path):
    sprof("convert", "-o", tmp_path / "run.html", stream)
    with closing(Browser()) as browser:
        browser.open(tmp_path / "run.html")
        assert browser.text("#flame-legend").split() == ["native", "kernel", "forth"]
        assert len(set(browser.each("#flame-legend .swatch", "it.style.background"))) == 3
