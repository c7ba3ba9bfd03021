"""What was waited on and who held it, in every view, from streams with known answers."""

import json
import re

import pytest

from builder import Builder
from harness import build_target, sprof
from profiles import (COMPACTING, LOCKING, convert, contended, library, marker, pprof_label_sets,
                      report, server, table)

LOCK = "mutex db_lock"


def section(text, title):
    """The lines of one wait, each with single spaces."""
    lines = text[text.index(f"\n{title}: ") + 1:].split("\n\n")[0].splitlines()
    return [" ".join(line.split()) for line in lines]


def holders(run, *options, title=LOCK):
    lines = section(report(run, "--waits", *options), title)
    return lines[lines.index("Held up by") + 1:]


def wait(run, count, stack=LOCKING, waits_on=LOCK, **where):
    run.sample(stack, count, "waiting", "futex", waits_on=waits_on, **where)


def test_waits_go_by_what_was_waited_on_with_their_holders():
    text = report(contended(), "--waits")
    assert re.findall(r"^(.*): .* of all waiting", text, re.M) == [
        "condition 0x55d0", LOCK, "/data/log.txt", "in nanosleep"]
    assert section(text, LOCK) == [
        "mutex db_lock: 1.60 s, 34.0% of all waiting; 2 threads",
        "Waited in", "100.0% 1.60 s query (prog.c:20) < serve",
        "Held up by",
        "75.0% 1.20 s compact (prog.c:42) < janitor", "thread janitor (110); running",
        "25.0% 400 ms rotate (prog.c:7) < janitor",
        "thread janitor (110); waiting in write on /data/log.txt"]
    assert section(text, "condition 0x55d0")[-1] == (
        "The holder is unknown: the lock records no owner.")
    assert "holder" not in " ".join(section(text, "/data/log.txt"))


def test_each_stack_has_its_own_proportions_even_where_the_view_merges_them():
    run = Builder()
    for call, waited, holder, count in ("lock", 900, "slow", 1), ("timedlock", 100, "quick", 50):
        wait(run, waited, [library(call), "query"])
        run.holder([library(call), "query"], LOCK, {"stack": [holder], "tid": 110}, count)
    wait(run, 1000, ["elsewhere"], tid=102)
    for options in [], ["--mine"]:
        assert holders(run, *options)[::2] == [
            "45.0% 900 ms slow (prog.c:1)", "5.0% 100 ms quick (prog.c:1)",
            "50.0% 1.00 s [no holder was recorded]"]


def test_a_function_that_holds_while_it_calls_others_is_charged_with_them():
    run = Builder()
    wait(run, 1000)
    for stack, count in (["sort", "compact"], 60), (["save", "compact"], 35), (["query"], 5):
        run.holder(LOCKING, LOCK, {"stack": [*stack, "main"], "tid": 110}, count)
    assert holders(run)[-1] == "In all, 95.0% is held up by compact and what it calls."
    assert "95.0% of that held up by compact and what it calls." in report(run)


def test_the_view_selects_by_the_waiter_and_hides_frames_of_both():
    run = contended(raw=True)
    assert holders(run, "--from", "1")[0] == "100.0% 400 ms rotate (prog.c:7) < janitor"
    for options in ["--focus", "query"], ["--ignore", "compact"], ["--state", "waiting"]:
        assert holders(run, *options) == holders(run)
        assert holders(convert(run.text(), "jsonl", *options).stdout.decode()) == holders(run)
    assert holders(run, "--hide", "compact|memcpy")[0] == "75.0% 1.20 s janitor (prog.c:1)"
    assert holders(convert(run.text(), "jsonl", "--mine").stdout.decode()) == holders(run)
    assert LOCK not in report(run, "--waits", "--focus", "compact|rotate")
    assert "thread janitor (110)" in holders(run, "--group-by", "program")[1]


def test_a_thread_is_not_its_own_holder():
    run = Builder()
    for tid, name in (101, "first"), (102, "second"):
        wait(run, 400, tid=tid, thread=name)
        run.holder(LOCKING, LOCK, {"stack": [name], "tid": tid}, 10)
    assert len(holders(run)) == 4
    assert holders(run, "--thread", "first") == [
        "100.0% 400 ms second (prog.c:1)", "thread second (102); running"]
    assert "all threads that waited at the same place" in report(run, "--waits", "--thread", "101")


def test_chains_deadlocks_and_unknown_holders():
    run = Builder()
    wait(run, 1000)
    stuck = {"stack": ["stuck"], "tid": 110, "state": "waiting", "waits_on": "mutex b"}
    run.holder(LOCKING, LOCK, {"stack": [marker("[holder not seen]")]}, 5)
    run.holder(LOCKING, LOCK, {"stack": COMPACTING, "tid": 201, "pid": 200}, 3, through="rwlock r")
    run.holder(LOCKING, LOCK, {"stack": COMPACTING, "tid": 201, "pid": 200, "state": "queued"}, 1,
               through="rwlock r")
    run.holder(LOCKING, LOCK, stuck, 1, deadlocked=True)
    assert holders(run) == [
        "50.0% 500 ms [holder not seen]", "40.0% 400 ms compact (prog.c:42) < janitor",
        "at the end of a chain, through rwlock r; thread prog (201) of process 200; "
        "75.0% running, 25.0% queued for a CPU",
        "10.0% 100 ms stuck (prog.c:1)", "DEADLOCK; thread prog (110); waiting on mutex b"]
    assert "DEADLOCK" in holders(run, "--limit", "1")[2]
    assert "DEADLOCK: Threads waited 1.00 s on mutex db_lock" in report(run)
    assert "[holder not seen]" in holders(run, "--group-by", "program", "--mine")[0]


def test_idle_threads_drown_neither_the_summary_nor_the_report():
    run = Builder()
    for tid in range(200, 300):
        wait(run, 1000, ["park"], f"futex {tid:#x}", tid=tid)
    wait(run, 300)
    run.sample(["work"], 700)
    wait(run, 1000, waits_on="mutex never", tid=101)
    text = report(run)
    assert [row[3] for row in table(text, "What threads waited on (but for idle")] == [
        "mutex never", LOCK]
    assert "100 threads that only idled: 100 in futex from park (" in text
    assert "held up" not in text
    text = report(run, "--waits")
    assert section(text, LOCK)[-1].startswith("The holder is unknown") and "And 97 more" in text


@pytest.mark.parametrize("lock", ["monitor Account", "lock ReentrantLock"])
def test_a_java_lock_is_not_lost_among_the_idle_threads_of_a_stuck_jvm(lock):
    run = Builder()
    for tid in range(200, 220):
        wait(run, 1000, ["park"], f"notify of Queue{tid}", tid=tid)
    wait(run, 1000, waits_on=lock)
    run.holder(LOCKING, lock, {"stack": ["keeper"], "tid": 110}, 1000)
    assert holders(run, title=lock)[0] == "100.0% 1.00 s keeper (prog.c:1)"
    assert f"on {lock}, 100.0% of that held up by keeper" in report(run)


def test_the_summary_names_waits_and_the_top_holder():
    text = report(contended())
    assert table(text, "What threads waited on") == [
        ["59.3%", "1.60 s", "2", LOCK, "query"],
        ["33.3%", "900 ms", "1", "/data/log.txt", "rotate"],
        ["7.4%", "200 ms", "1", "in nanosleep", "janitor"]]
    assert "75.0% of that held up by compact (prog.c:42) < janitor. --waits" in text
    assert table(text, "Threads:")[-1][-1] == "futex from park on condition 0x55d0"
    assert "waited on" not in report(server())


def test_flat_rows_and_pprof_labels():
    text = contended().text()
    rows = map(json.loads, convert(text, "flat", "--mine").stdout.splitlines())
    assert {row.get("waits_on") for row in rows} == {
        None, LOCK, "/data/log.txt", "condition 0x55d0"}
    assert pprof_label_sets(convert(text, "pprof").stdout, "waits_on")[LOCK,] == 1600


@pytest.mark.parametrize("name", ["collapsed", "speedscope", "csv", "gprof2dot", "svg"])
def test_entries_merge_where_waits_on_is_not_shown(name):
    plain, named = Builder(), Builder()
    for path in "/a", "/b":
        wait(plain, 100, waits_on=None)
        wait(named, 100, waits_on=path)
    assert convert(named.text(), name).stdout == convert(plain.text(), name).stdout


def test_names_are_untrusted_text():
    run = Builder()
    name = "mutex \x1b[2J" + "x" * 10_000
    wait(run, 400, waits_on=name)
    run.holder(LOCKING, name, {"stack": ["f"], "tid": 110, "thread": "\x1b[0m", "state": "waiting",
                               "waits_on": "/" + name}, through=name)
    for options in [], ["--waits"]:
        text = report(run, *options)
        assert "\x1b" not in text and "xxx" in text and len(text) < 3000
        assert max(map(len, report(run, *options, COLUMNS="60").splitlines())) <= 60


def test_an_older_stream_goes_by_system_call():
    text = report(server(), "--waits")
    assert "older sprof" in text and section(text, "in poll")[0].startswith("in poll: 2.00 s")
    assert "older sprof" not in report(contended(), "--waits", "--focus", "nanosleep")


@pytest.mark.parametrize("mode, options, status, remedy", [
    ("cpu", [], 1, "--mode wall"), ("gil", [], 1, "--mode wall"), ("heap", [], 1, "--mode wall"),
    ("wall", ["--tree"], 2, "choose one"), ("wall", ["--state", "cpu"], 2, "leave out --state"),
    ("wall", ["-f", "csv"], 2, "text format"), ("wall", ["--metric", "rss"], 1, "leave out"),
    ("wall", ["--split-threads"], 2, "--thread")])
def test_refusals(mode, options, status, remedy):
    assert remedy in report(server(mode=mode), "--waits", *options, status=status)


def test_the_page_shows_waits_and_holders_of_the_selection(browser, show):
    show(contended(raw=True))
    assert browser.text("#waits-title") == "On (but for idle threads)"
    assert browser.rows("#wait-rows") == [
        ("1.60 s", "20.0%", LOCK),
        ("1.20 s", "75.0%", "held up by ", "compact", "prog.c:42", " < janitor"),
        ("400 ms", "25.0%", "held up by ", "rotate", "prog.c:7", " < janitor"),
        ("900 ms", "11.2%", "/data/log.txt")]
    browser.click("#wait-rows tr:nth-child(3)")
    assert browser.rows("#function-waits") == [("900 ms", "11.2%", "/data/log.txt")]
    show(contended(raw=True), fragment="range=1-2&thread=101")
    assert browser.rows("#wait-rows") == [
        ("200 ms", "20.0%", LOCK),
        ("200 ms", "100.0%", "held up by ", "rotate", "prog.c:7", " < janitor")]
    show(contended(raw=True), fragment="thread=pool")
    assert browser.rows("#wait-rows") == [
        ("2.00 s", "100.0%", "condition 0x55d0", "holder unknown")]
    show(server())
    assert browser.text("#waits") == ""


def test_a_recording_charges_the_function_that_holds_the_lock(spawn):
    target = spawn(build_target("waits.c"), "contend", "mutex", 50000, 80)
    assert target.stdout.readline() == "ready\n"
    text = sprof("--waits", "-d", "1.5", "--pid", target.pid).stdout
    shares = re.findall(r"^([\d.]+)% .*\bculprit\b", "\n".join(section(text, LOCK)), re.M)
    assert sum(map(float, shares)) >= 90, text
