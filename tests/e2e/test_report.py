"""The text format, on streams with known answers."""

import fcntl
import os
import pty
import re
import struct
import termios
import unicodedata

import pytest

from builder import Builder
from harness import sprof
from profiles import MIB, growing, heap, leaves, report, server, table, without_stacks

LONG_NAME = "store::Index<std::pair<long, std::vector<double>>, std::less<long>>::insert(long&&)"


def width(line):
    return sum(0 if unicodedata.combining(letter) else
               1 + (unicodedata.east_asian_width(letter) in "WF") for letter in line)


def awkward():
    run = Builder(command=["./prog", "\x1b]0;title\x07", "x" * 200], memory_interval_usec=10_000)
    stack = [LONG_NAME, {"func": "関数" * 40, "path": "/源/" + "é" * 90}, "\x1b[2J\u202eevil\n"]
    run.sample(stack, 10, thread="働く人\x1b[31m")
    run.sample(stack, 10, pid=200)
    run.level(0, MIB)
    run.growth(0, stack, MIB)
    return run


def test_summary():
    text = report(server())
    assert table(text, "Running: 2.00 s, 50.0% of all thread time") == [
        ["60.0%", "60.0%", "1.20 s", "hot", "prog.c:10"],
        ["30.0%", "30.0%", "600 ms", "warm", "prog.c:1"],
        ["10.0%", "10.0%", "200 ms", "cold", "prog.c:1"],
        ["-", "100.0%", "-", "main", "prog.c:1"],
        ["-", "90.0%", "-", "work", "prog.c:1"]]
    assert table(text, "Waiting: 2.00 s")[1] == [
        "-", "100.0%", "-", "<module> serve", "app/serve.py:9"]
    assert table(text, "Threads: 2") == [["100", "2.00 s", "-", "prog", "hot"],
                                         ["101", "-", "2.00 s", "io", "poll from <module> serve"]]


def test_the_summary_ends_with_what_it_cost_and_lost():
    run = Builder()
    run.sample(["f"], 2000, truncated=True)
    run.window(2_000_000, ticks=1990, ticks_missed=10, stops=1500, stop_usec=45_000, perf_lost=7)
    text = report(run)
    assert "2,000 samples at 995 Hz, 10 missed ticks, 2,000 truncated stacks" in text
    assert "stopped for 45 ms in 1,500 stops" in text
    assert "dropped by the kernel: 7" in text and "Python" not in text


def test_scarce_rows_go_to_callers_and_waiters_before_noise():
    run = Builder()
    library = {"func": "futex", "module": "/lib/libc.so.6"}
    for number in range(30):
        run.sample([f"tiny{number}", "main"], 1)
    run.sample(["hot", "main"], 1000)
    run.sample([library, "take", *[f"outer{n}" for n in range(20)]], 90, "waiting", "futex")
    run.sample([library, "flush", "outer19"], 10, "waiting", "futex")
    text = report(run)
    assert [row[3] for row in table(text, "Running")[:2]] == ["hot", "main"]
    assert [row[3] for row in table(text, "Waiting")[:3]] == ["futex", "take", "flush"]


def test_processes():
    run = server()
    run.process(200, ["gzip", "-9"])
    run.sample(["deflate"], 500, pid=200)
    assert table(report(run), "Processes: 2") == [["100", "2.00 s", "2.00 s", "./prog"],
                                                  ["200", "500 ms", "-", "gzip -9"]]


def test_lines_and_limit():
    assert table(report(server(), "--lines", "--limit", "3"), "Running") == [
        ["40.0%", "40.0%", "800 ms", "hot", "prog.c:10"],
        ["30.0%", "30.0%", "600 ms", "warm", "prog.c:1"],
        ["20.0%", "20.0%", "400 ms", "hot", "prog.c:11"],
        ["and 3 more lines; --limit shows more"]]


def test_split_threads():
    text = report(server(), "--split-threads")
    assert table(text, "Running in prog (100)")[0][3] == "hot"
    assert table(text, "Waiting in io (101)")[0][3] == "poll"


def test_recursion_counts_once():
    run = Builder()
    run.sample(["walk", {"func": "walk", "line": 2}, "walk", "main"], 1)
    run.sample(["main"], 3)
    assert table(report(run), "Running")[1][:2] == ["25.0%", "25.0%"]
    assert [row[:3] for row in table(report(run, "--callers", "walk"), "walk (prog.c): ")] == [
        ["100.0%", "1 ms", "walk"], ["100.0%", "1 ms", "main"]]


def test_the_tree_folds_small_branches():
    run = server()
    for name in "abc":
        run.sample([name, "work", "main"], 4)
    lines = report(run, "--tree", "--state", "running").split("Function")[1].splitlines()[1:7]
    assert [line[:32].rstrip() for line in lines] == [
        "  100.0%      -  main",
        "   90.1%      -    work",
        "   59.6%  59.6%      hot",
        "   29.8%  29.8%      warm",
        "    0.6%      -      (3 folded)",
        "    9.9%   9.9%    cold"]


def test_a_very_deep_tree_stays_narrow():
    run = Builder()
    run.sample(["leaf"] + ["down"] * 5000)
    lines = report(run, "--tree", COLUMNS="80").splitlines()
    assert any("5000  leaf" in line for line in lines) and max(map(len, lines)) <= 80


def test_callers():
    run = server()
    run.sample(["hot", "other", "main"], 400)
    run.sample(["hotter", "main"], 1)
    text = report(run, "--callers", "hot")
    assert table(text, "hot (prog.c): 1.60 s in total") == [
        ["75.0%", "1.20 s", "work", "prog.c:1"], ["25.0%", "400 ms", "other", "prog.c:1"]]
    assert "hotter" not in text and "hotter (prog.c):" in report(run, "--callers", "ott")
    assert re.search(r"Calls .*\n +66.7% +1.20 s +hot ", report(run, "--callers", "work"))
    assert "no function matches" in report(run, "--callers", "absent", status=1)


def test_diff_pairs_functions_across_builds_and_intervals(tmp_path):
    after = Builder(interval=2000)
    after.sample([{"func": "hot", "path": "/new/prog.c"}, "work", "main"], 100)
    after.sample(["warm", "work", "main"], 300)
    after.sample(["fresh", "main"], 250)
    text = report(after, "--diff", server().save(tmp_path / "before.jsonl"), "--state", "running")
    assert table(text, "Running: 2.00 s before, 1.30 s after (-35.0%)") == [
        ["+500 ms", "-", "500 ms", "+500 ms", "fresh", "prog.c:1"]]
    shrank = [re.split(r"  +", line.strip()) for line in text.split("Shrank")[1].splitlines()[1:3]]
    assert shrank == [["-1.00 s", "1.20 s", "200 ms", "-1.00 s", "hot", "new/prog.c:1"],
                      ["-200 ms", "200 ms", "-", "-200 ms", "cold", "prog.c:1"]]
    assert "warm" not in text


def test_diff_pairs_threads_by_name_and_refuses_another_mode(tmp_path):
    before = server().save(tmp_path / "before.jsonl")
    after = Builder(pid=300)
    after.sample(["poll"], 500, state="waiting", thread="io")
    assert "Waiting in io: 2.00 s before, 500 ms after" in \
        report(after, "--diff", before, "--split-threads")
    refusal = report(server(mode="cpu"), "--diff", before, status=1)
    assert "a cpu run with a wall baseline" in refusal


@pytest.mark.parametrize("columns", [20, 40, 60, 80, 132])
@pytest.mark.parametrize("options", ["", "--tree", "--callers insert", "--metric rss"])
def test_it_fits_the_width_and_sends_no_control_characters(columns, options):
    text = report(awkward(), *options.split(), COLUMNS=str(columns))
    assert max(map(width, text.splitlines())) <= columns
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", text)


def test_a_name_loses_its_arguments_first_and_nothing_without_a_terminal():
    assert "store::Index<>::insert()" in report(awkward(), COLUMNS="80")
    assert LONG_NAME in report(awkward())


def test_the_width_is_the_terminals(tmp_path):
    controller, terminal = pty.openpty()
    with open(controller, "rb", buffering=0) as screen, open(terminal):
        fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, 50, 0, 0))
        sprof("report", "--limit", "1", input=awkward().text(), capture_output=False,
              stdout=terminal, env={**os.environ, "COLUMNS": ""})
        assert len(screen.readline().rstrip()) == 50


def test_a_stream_without_stacks_shows_its_table():
    assert table(report(without_stacks()), "Sampled: 100 ms") == [
        ["75.0%", "75.0%", "75 ms", "inner", "a.py:3"],
        ["25.0%", "100.0%", "25 ms", "outer", "a.py:7"]]
    assert "needs stacks" in report(without_stacks(), "--tree", status=1)
    assert "only totals" in report(without_stacks(), "--from", "1", status=1)


def test_an_empty_report_says_so():
    assert "No samples." in report(Builder())
    assert "Resident" in report(growing(), "--metric", "rss")
    assert "Resident" not in report(growing(), "--metric", "rss", "--from", "9")
    assert "No samples to match" in report(server(), "--thread", "nobody")


def test_notices_are_passed_on():
    run = server()
    run.emit("error", code="odd", message="something odd", fatal=False)
    assert sprof("report", input=run.text()).stderr.count("something odd") == 1


def test_heap():
    assert "peak 70.0 MiB, live 15.0 MiB, alloc 145 MiB" in report(heap())
    assert table(report(heap()), "Heap at its peak (0.300 s): 70.0 MiB")[:2] == [
        ["85.7%", "85.7%", "60.0 MiB", "1", "spike", "prog.c:1"],
        ["14.3%", "14.3%", "10.0 MiB", "10,240", "leak", "prog.c:1"]]


def test_jumps_stand_out_from_a_trickle_and_their_times_select_them():
    text = report(growing(), "--metric", "rss")
    jumps = re.findall(r"Jump of (.*) from (\S+) s to (\S+) s in (.*)", text)
    assert jumps == [("200 MiB", "1.200", "1.291", "prog (100)"),
                     ("50.0 MiB", "2.500", "2.501", "io (101)")]
    assert [row[-2] for row in table(text, "Jump of 200")] == ["touch", "load", "main"]
    assert leaves(growing().text(), "csv", "--metric", "rss", "--from", jumps[0][1],
                  "--to", jumps[0][2]) == {"touch": 200 * MIB}


def test_one_phase_after_another_is_two_jumps_and_the_summary_shows_them():
    run = Builder(memory_interval_usec=10_000)
    for step in range(30):
        frame = {"func": "parse" if step < 20 else "index", "line": 1 + step // 10}
        run.level(step * 10_000, (step + 1) * MIB)
        run.growth(step * 10_000, [frame], MIB)
    assert re.findall("Jump of (.*) from", report(run)) == ["20.0 MiB", "10.0 MiB"]


@pytest.mark.parametrize("locale, full", [("C.UTF-8", "█"), ("C", "#")])
def test_the_chart_rises_with_the_memory(locale, full):
    text = report(growing(), "--metric", "rss", LC_ALL=locale)
    chart = [line.partition("|")[2] for line in text.splitlines() if "|" in line]
    assert "262 MiB |" in text
    assert chart[0].index(full) / len(chart[0]) == pytest.approx(2.5 / 3, abs=0.02)
    assert chart[-1].index(full) / len(chart[-1]) == pytest.approx(1.2 / 3, abs=0.02)
