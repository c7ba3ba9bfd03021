"""--longest: the spikes among many short calls."""

import re
import sys

import pytest

from builder import Builder
from harness import TARGETS, sprof
from jobs import libc, own
from profiles import heap, report

MAIN = own("main", 30)
USUAL = [own("compute"), own("handle", 16), MAIN]
SLEEP = [libc("clock_nanosleep"), own("fetch", 5), own("handle", 12), MAIN]
REBUILD = [own("rebuild", 8), own("handle", 14), MAIN]


def stretches(text):
    return re.findall(r"^(\S+ m?s) from (\S+) s to \S+ s in (.*?): (.*)", text, re.M)


def service(pauses):
    run = Builder(raw=True)
    for number in range(400):
        if number == 100:
            run.sample(SLEEP, 100, "waiting", "clock_nanosleep")
        elif number == 200:
            for step in range(110):
                run.sample([own(f"step{step % 5}"), *REBUILD])
        else:
            run.sample(USUAL)
        if pauses:
            run.sample([own("main", 31)])
    run.window(2_000_000)
    return run


def test_spikes_have_their_times_and_stacks():
    text = report(service(pauses=True), "--longest", "handle", "--limit", "3")
    assert "400 unbroken stretches in it; the median is 1 ms" in text
    assert stretches(text) == [
        ("110 ms", "0.499", "prog (100)", "running"),
        ("100 ms", "0.200", "prog (100)", "waiting in clock_nanosleep"),
        ("1 ms", "0.000", "prog (100)", "running")]
    assert re.findall(r"^ +([a-z_]+) +\S+$", text, re.M)[:7] == [
        "rebuild", "handle", "main", "clock_nanosleep", "fetch", "handle", "main"]


def test_calls_with_no_sample_between_them_are_divided_by_what_they_did():
    text = report(service(pauses=False), "--longest", "handle")
    assert len(stretches(text)) == 1
    assert re.search(r"100 ms from 0.100 s to 0.200 s +waiting in clock_nanosleep +fetch", text)
    assert re.search(r"110 ms from 0.299 s to 0.409 s +running +rebuild", text)


@pytest.mark.parametrize("between, lengths", [
    ({"stack": [{"func": "[between samples]", "lang": "marker"}], "count": 3}, ["23 ms"]),
    ({"stack": [{"func": "[between samples]", "lang": "marker"}], "count": 50}, ["10 ms"] * 2),
    ({"stack": [own("handle", 16), own("main", 35)]}, ["10 ms", "10 ms", "1 ms"]),
    ({"stack": [own("handle", 16), own("handle", 17), MAIN]}, ["21 ms"]),
    ({"stack": [own("other")], "tid": 101}, ["20 ms"]),
], ids=["unseen", "long unseen", "another caller", "recursion", "another thread"])
def test_what_breaks_a_stretch(between, lengths):
    run = Builder(raw=True)
    run.sample(USUAL, 10)
    run.sample(**between)
    run.sample(USUAL, 10)
    assert [each[0] for each in stretches(report(run, "--longest", "handle"))] == lengths


def test_it_needs_sample_times():
    run = Builder()
    run.sample(USUAL)
    assert "record with --raw" in report(run, "--longest", "handle", status=1)
    assert "--mode wall" in report(heap(), "--longest", "leak", status=1)


def test_a_real_service_while_recording():
    """A busy machine adds spikes of its own, so it looks among the first hundred."""
    text = sprof("--longest", "handle", "--limit", "100", "--", sys.executable,
                 TARGETS / "spikes.py", "pause").stdout
    long = [paragraph for paragraph in text.split("\n\n")
            if re.match(r"(([6-9]\d|\d{3})(\.\d)? ms|[\d.]+ s) from", paragraph)]
    assert any("fetch" in each and "waiting in" in each for each in long), text
    assert any("rebuild" in each and "running" in each for each in long), text
