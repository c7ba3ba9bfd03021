"""The time of tasks in every view, from streams with known answers."""

import json
import re

import pytest

from builder import Builder
from go_programs import build_goroutines
from harness import sprof
from profiles import (SLEEP, STACK_FORMATS, convert, event_loop, leaves, marker,
                      pprof_label_sets, report, rows, script, server, table)

TASKS = "--metric", "tasks"


def records(data, kind):
    return [record for record in map(json.loads, data.splitlines()) if record["type"] == kind]


def goroutines():
    """One second of 9,530 that leaked in the user's code, and of one that runs none of it."""
    def go(func, path="/usr/local/go/src/runtime/proc.go"):
        return {"func": func, "path": path, "line": 3, "module": "/app/server"}

    created = [marker("[goroutine]"), go("main.serve", "/app/main.go")]
    run = Builder(tasks=True)
    run.sample(["main"], 1000)
    run.task([go("runtime.gopark"), go("main.leak", "/app/main.go"), *created], 9_530_000,
             waits_on="chan receive")
    run.task([go("runtime.gopark"), go("net/http.listen"), go("runtime.goexit"), *created], 1000,
             waits_on="IO wait")
    return run


@pytest.mark.parametrize("name", STACK_FORMATS[1:])
def test_every_export_keeps_tasks_and_threads_apart(name):
    run = Builder(tasks=True, raw=True)
    run.sample(["poll", "main"], 1000, "waiting")
    run.task(["query", marker("[task]"), "endpoint"], 3000)
    run.task(["parse", marker("[task]")], 200, "queued")
    text = run.text()
    assert leaves(text, name) == {"poll": 1000}
    assert leaves(text, name, *TASKS) == {"query": 3000, "parse": 200}
    assert leaves(text, name, *TASKS, "--state", "queued") == {"parse": 200}
    assert leaves(text, name, *TASKS, "--focus", "endpoint") == {"query": 3000}
    split = rows(name, convert(text, name, *TASKS, "--split-threads").stdout)
    assert "prog" not in {thread and thread.split()[0] for thread, _, _ in split}


def test_flat_rows_and_pprof_labels_have_the_reason_and_no_thread():
    text = event_loop().text()
    row = json.loads(convert(text, "flat", *TASKS).stdout.splitlines()[0])
    assert (row["metric"], row["pid"], row["waits_on"]) == ("tasks", 100, "sleep")
    assert not {"tid", "thread"} & set(row)
    labels = pprof_label_sets(convert(text, "pprof", *TASKS, "--split-threads").stdout,
                              "pid", "tid", "waits_on")
    assert labels == {("100", None, "sleep"): 2_000_000, ("100", None, None): 1600}


def test_the_summary_says_where_tasks_wait_and_what_blocked_the_loop():
    text = report(event_loop())
    assert "Tasks: 1,001 tasks on average; --metric tasks" in text
    assert table(text, "Tasks:") == [
        ["1,000", "2000 s", "sleep", "idle", "app/api.py:5"],
        ["0.45", "900 ms", "waiting", "query < endpoint", "app/api.py:9"],
        ["0.30", "600 ms", "running", "resize", "app/api.py:30"],
        ["0.05", "100 ms", "ready", "sleep < batch", "app/api.py:50"]]
    assert table(text, "An event loop was blocked 2 times, for 300 ms in all") == [
        ["300 ms", "2", "200 ms", "1.700 s", "resize", "app/api.py:30", "running"]]
    assert "Waiting: 1.40 s, 70.0% of all thread time" in text and "\n2,000 samples at" in text
    assert re.search(r"rejected.*: 3\n.*only some of the tasks.*: 7\n.*folded.*: 2\n", text)
    assert "Tasks" not in report(server())


def test_a_range_and_a_thread_narrow_the_summary():
    text = report(event_loop(raw=True), "--from", "1")
    assert "query" not in text and "blocked 1 time, for 200 ms" in text
    assert "Tasks:" not in report(event_loop(), "--thread", "prog")
    assert "shorter --window" in convert(event_loop(raw=True).text(), "collapsed", *TASKS,
                                         "--from", "0.5").stderr


def test_goroutines_are_counted_and_a_creator_is_not_charged_as_the_waiter():
    for options in [], ["--hide", "goroutine"]:
        assert "9,531 goroutines on average" in report(goroutines(), *TASKS, *options)
    text = report(goroutines(), *TASKS)
    assert table(text, "Tasks:") == [
        ["9,530", "9530 s", "chan receive", "main.leak < main.serve", "app/main.go:3"],
        ["1.00", "1.00 s", "IO wait", "net/http.listen < main.serve", "app/main.go:3"]]
    assert "Threads" not in text and "not seen" not in text
    assert leaves(goroutines().text(), "collapsed", *TASKS, "--mine") == {
        "main.leak": 9_530_000, "[goroutine]": 1000}
    assert b"9,531 goroutines on average" in convert(goroutines().text(), "svg", *TASKS).stdout


def test_unseen_tasks_do_not_pass_for_library_code():
    run = Builder(tasks=True)
    run.task([marker("[between samples]"), marker("[task]")], 5)
    run.task([SLEEP, marker("[task]")], 7)
    assert leaves(run.text(), "collapsed", *TASKS, "--mine") == {
        "[between samples]": 5, "[library code]": 7}


def test_reports_of_tasks(tmp_path):
    run = event_loop()
    assert re.search(r"endpoint.*\n.*\[task db\].*\n.*query",
                     report(run, *TASKS, "--tree", "--focus", "query"))
    assert "[task db]" in report(run, *TASKS, "--callers", "query")
    assert "900 ms in total (<0.1% of all task time)" in report(run, *TASKS, "--source", "query")
    assert "sleep: 2000 s, 100.0% of all waiting; 1,000 tasks" in report(run, *TASKS, "--waits")
    fewer = Builder(tasks=True)
    fewer.task([SLEEP, script("idle", 5), marker("[task]")], 1_000_000)
    fewer.window(2_000_000)
    baseline = fewer.save(tmp_path / "before.jsonl")
    assert "1000 s before, 2002 s after" in sprof(
        "report", *TASKS, "--diff", baseline, "--fail-over", "50", input=run.text(),
        status=3).stderr


def test_tasks_have_every_state_in_cpu_mode():
    text = report(event_loop(mode="cpu"), *TASKS, "--state", "queued")
    assert "wall time of tasks" in text and "Ready: 100 ms" in text


@pytest.mark.parametrize("options, status, remedy", [
    ([], 1, "made with --tasks"), (["--thread", "io"], 2, "leave out --thread"),
    (["--longest", "hot"], 2, "leave out --metric tasks")])
def test_refusals(options, status, remedy):
    assert remedy in report(server(), *TASKS, *options, status=status)


def test_a_filtered_stream_keeps_tasks_and_blocks():
    text = event_loop().text()
    for options in ["--mine"], ["--focus", "query|resize"], ["--to", "1"], ["--state", "running"]:
        filtered = convert(text, "jsonl", *options).stdout.decode()
        assert leaves(filtered, "collapsed", *TASKS) == leaves(text, "collapsed", *TASKS, *options)
        assert table(report(filtered), "An event") == table(report(text, *options), "An event")
    assert records(convert(text, "jsonl", *TASKS).stdout, "tasks")


def test_a_filtered_dump_keeps_names_creators_locals_and_awaiters():
    run = Builder(tasks=True)
    run.sample([{**script("main"), "arguments": "n = 1", "locals": "key = 'k'"}, SLEEP])
    run.lock_wait(100, 101, 0x1000, name="mutex db_lock")
    run.listed_task(1, [script("endpoint")], name="request")
    run.listed_task(2, [SLEEP, script("query")], waits_on="timer", awaited_by=1,
                    creator=[script("spawn")])
    run.listed_task(3, [script("other")], kind="greenlet")

    def listed(*options):
        data = convert(run.text(), "jsonl", *options).stdout
        return data, [task for found in records(data, "task_list") for task in found["tasks"]]

    data, tasks = listed("--mine")
    assert [(task["kind"], task.get("name"), task.get("waits_on")) for task in tasks] == [
        ("task", "request", None), ("task", None, "timer"), ("greenlet", None, None)]
    defs = {kind: {it[f"{kind}_id"]: it for found in records(data, f"{kind}_def")
                   for it in found["defs"]} for kind in ("str", "frame", "stack")}
    [creator] = defs["stack"][tasks[1]["creator_stack_id"]]["frame_ids"]
    assert defs["str"][defs["frame"][creator]["func_str_id"]]["value"] == "spawn"
    assert [defs["str"][frame[key]]["value"] for frame in defs["frame"].values()
            for key in ("arguments_str_id", "locals_str_id") if key in frame] == [
        "n = 1", "key = 'k'"]
    assert records(data, "locks")[0]["waits"][0]["name"] == "mutex db_lock"
    for options, kept in [(["--focus", "query"], [1, 2]), (["--focus", "endpoint"], [1, 2]),
                          (["--ignore", "endpoint"], [3]), (["--thread", "prog"], [])]:
        assert [task["task_id"] for task in listed(*options)[1]] == kept


def test_the_page_offers_tasks_as_a_metric(browser, show):
    show(event_loop(raw=True))
    assert browser.text("#summary").startswith("2.00 s in 2,000 samples")
    assert "blocked 2 times" in browser.text("#remarks")
    browser.press("m")
    assert browser.text("#summary").startswith("2002 s of task time, 1,001 tasks on average")
    assert browser.rows("#wait-rows") == [("2000 s", "99.9%", "sleep")]
    browser.click("#state [value=queued]")
    assert browser.text("#state [aria-pressed=true]") == "Ready"
    assert browser.text("#summary").startswith("100 ms of task time, 0.05 tasks")
    browser.click("#mine")
    assert [row[4] for row in browser.rows()] == ["[task]", "batch"]

    show(event_loop(raw=True), *TASKS, fragment="range=1-2&search=query")
    assert browser.text("#summary").startswith("1000 s of task time")
    assert not browser.rows()
    browser.click("#metric [value=samples]")
    assert browser.text("#summary").startswith("1.00 s in 1,000 samples")


def test_the_page_compares_tasks(browser, show, tmp_path):
    baseline = event_loop().save(tmp_path / "before.jsonl")
    show(event_loop(), *TASKS, "--diff", baseline)
    assert "from 2002 s to 2002 s" in browser.text("#summary")
    show(event_loop(), "--diff", server().save(baseline))
    assert browser.text("#metric") == ""


def test_top_and_a_recording_show_real_goroutines(terminal, spawn):
    target = spawn(build_goroutines(), "idle", 500)
    assert target.stdout.readline() == "ready\n"
    stream = sprof(*TASKS, "--jsonl", "-d", "0.3", "--pid", target.pid).stdout
    assert 450 < int(re.search(r"Tasks: (\d+) goroutines", report(stream))[1]) < 550

    terminal.top(*TASKS, "--pid", target.pid)
    terminal.expect(r"^Tasks on average: +Waiting [45]\d\d ")
    terminal.press("w")
    terminal.expect(r"Mostly in\n +[45]\d\d +chan receive +main\.")
    terminal.press("m")
    terminal.expect(r"^\d+ threads .*(.*\n)+q quit .* m tasks", absent="on average")
    terminal.press("q")
    terminal.expect_prompt(0)
