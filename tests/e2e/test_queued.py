"""Time on a CPU and time in the run queue, and what the kernel counted, in every view."""

import json
import re
from contextlib import closing

import pytest

from browser import Browser
from builder import Builder
from harness import sprof
from profiles import STACK_FORMATS, convert, leaves, pprof_label_sets, report, starved, table

STARVED = "Starved of CPU: queued for 1.76 s, 93.3% of the time ready to run."
USAGE = "120 ms user, 7 ms system; page faults: 1,204 minor, 3 major"


def busy(queued=3, mode="wall", **stats):
    run = Builder(mode=mode)
    run.sample(["work", "main"], 1000 - queued)
    if queued:
        run.sample(["preempted", "main"], queued, "queued")
    run.window(**stats)
    return run


def test_the_summary_keeps_queued_time_off_the_work():
    text = report(starved())
    assert STARVED in text and f"CPU time: {USAGE}" in text
    assert [row[:4] for row in table(text, "On CPU: 127 ms")] == [
        ["100.0%", "100.0%", "127 ms", "work"], ["-", "100.0%", "-", "main"]]
    assert table(text, "Queued: 1.76 s")[0][2:4] == ["1.76 s", "clock_nanosleep"]
    assert table(text, "Waiting: 110 ms")[0][2:4] == ["110 ms", "clock_nanosleep"]
    assert table(text, "Threads: 1") == [
        ["100", "127 ms", "1.76 s", "110 ms", "prog", "queued in pace"]]


def test_trivial_queued_time_gets_one_line():
    text = report(busy())
    assert "Running: 997 ms" in text and "\nQueued: 3 ms, 0.3% of all thread time\n\n" in text
    assert "preempted" not in text and "Starved" not in text and text.count("Queued") == 1
    assert table(report(busy(), "--state", "queued"), "Queued: 3 ms")[0][3] == "preempted"


def test_a_program_that_mostly_sleeps_is_not_starved():
    run = Builder()
    run.sample(["work"], 20)
    run.sample(["poll"], 60, "queued")
    run.sample(["poll"], 9920, "waiting")
    run.window(10_000_000)
    assert "Starved" not in report(run)


@pytest.mark.parametrize("raw", [False, True])
@pytest.mark.parametrize("name", [*STACK_FORMATS, "html"])
def test_state_selects_either_part_of_running(name, raw):
    text = starved(raw=raw).text()
    assert leaves(text, name, "--state", "cpu") == {"work": 127}
    assert leaves(text, name, "--state", "queued") == {"clock_nanosleep": 1763}
    assert leaves(text, name, "--state", "running") == {"work": 127, "clock_nanosleep": 1763}


def test_modes_that_mark_no_queued_samples():
    for mode, state in ("cpu", "queued"), ("gil", "queued"), ("gil", "cpu"):
        refusal = f"--state {state} needs --mode wall"
        assert refusal in report(busy(0, mode), "--state", state, status=1)
        for command in [], ["top"]:
            assert refusal in sprof(*command, "-m", mode, "--state", state, "--", "true",
                                    status=2).stderr
    assert "On CPU: 1.00 s" in report(busy(0, "cpu"), "--state", "cpu")


def test_flat_and_pprof_carry_the_flag():
    text = starved().text()
    rows = map(json.loads, convert(text, "flat").stdout.splitlines())
    assert [(row["state"], row.get("queued"), row["count"]) for row in rows] == [
        ("running", None, 127), ("running", True, 873), ("running", True, 890),
        ("waiting", None, 110)]
    assert pprof_label_sets(convert(text, "pprof").stdout, "state", "queued") == {
        ("running", None): 127, ("running", "true"): 1763, ("waiting", None): 110}


def test_other_modes_tell_starvation_from_the_stats():
    stats = {"user_usec": 900_000, "system_usec": 100_000}
    text = report(busy(0, "cpu", **stats, queued_usec=3_000_000))
    assert "900 ms user, 100 ms system; queued: 3.00 s" in text
    assert "Starved of CPU: queued for 3.00 s, 75.0%" in text
    assert "Starved" not in report(busy(0, "cpu", **stats, queued_usec=100_000))


def test_totals_say_that_they_ignore_a_filter():
    text = report(starved(raw=True), "--to", "0.127")
    assert f"CPU time in the whole recording: {USAGE}" in text and "Starved" not in text
    assert "Starved of CPU in the whole recording" in report(starved(), "--state", "cpu")


def test_throttling_and_losses_are_explained():
    run = busy(0, "cpu", throttled_periods=9, throttled_usec=450_000, stacks_shed=2,
               heap_thinned=3, processes_unreadable=4)
    text = report(run)
    assert "Throttled: a cgroup reached its CPU limit in 9 periods, and was held back for 450 ms" \
        in text
    for note in "could not keep up: 2", "coarser): 3", "may not be read: 4":
        assert note in text


def test_a_baseline_that_marks_nothing_is_compared_as_running(tmp_path):
    older = busy(0).save(tmp_path / "older.jsonl")
    assert "Running: 1.00 s before, 1.89 s after" in report(starved(), "--diff", older)
    newer = busy(0, user_usec=1_000_000).save(tmp_path / "newer.jsonl")
    assert re.findall(r"^(.*): (.*) before, (.*) after", report(starved(), "--diff", newer),
                      re.M) == [("On CPU", "1.00 s", "127 ms"), ("Queued", "0 us", "1.76 s"),
                                ("Waiting", "0 us", "110 ms")]


def test_the_page(tmp_path):
    page = tmp_path / "run.html"
    with closing(Browser()) as browser:
        sprof("convert", "-o", page, input=starved(raw=True).text())
        browser.open(page)
        assert STARVED in browser.text("#remarks") and USAGE in browser.text("#remarks")
        assert "(On CPU 127 ms, Queued 1.76 s, Waiting 110 ms)" in browser.text("#summary")
        assert browser.text("#timeline-legend") == "on CPU queued waiting"
        assert [browser.color_at("#lanes", browser.time_point(at)) for at in (0.03, 0.5, 0.98)] == [
            browser.each("body", f"getComputedStyle(it).getPropertyValue('--{name}')")[0]
            for name in ("running", "queued", "waiting")]
        assert browser.tip_at(browser.time_point(0.5)).startswith("prog (100): queued")
        for state, time, hottest in [("cpu", "127 ms", "work"),
                                     ("queued", "1.76 s", "clock_nanosleep"),
                                     ("running", "1.89 s", "clock_nanosleep")]:
            browser.click(f"#state [value={state}]")
            assert browser.text("#summary").startswith(time) and browser.rows()[0][4] == hottest

        sprof("convert", "-o", page, input=busy(throttled_periods=1, stacks_shed=2).text())
        browser.open(page)
        assert browser.text("#state") == "Any state Running Waiting"
        assert browser.text("#remarks").startswith("Throttled")
        browser.click("#notes-button")
        assert browser.text("#notes").endswith("could not keep up: 2")
