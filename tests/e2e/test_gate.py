"""--diff: pairing, noise, rates, and the exit status of --fail-over."""

import os
import random
import subprocess

import pytest

from builder import Builder
from harness import SPROF, sprof
from jobs import python
from profiles import MIB, heap, report, table
from recipes import RECIPES, run_recipe


def run_of(*counts, length=1_000_000, reason="duration"):
    """From pairs of a frame and its samples."""
    run = Builder()
    for frame, count in counts:
        run.sample([frame], count)
    run.window(length)
    run.end(reason)
    return run


@pytest.fixture
def diff(tmp_path):
    def compare(before, after, *options, status=0):
        return sprof("report", "--diff", before.save(tmp_path / "before.jsonl"), *options,
                     after.save(tmp_path / "after.jsonl"), status=status)
    return compare


def changes(text):
    """{the place of a function: its change}"""
    rows = [row for title in ("Grew", "Shrank") if f"Total  {title}" in text
            for row in table("\n" + text[text.index(f"Total  {title}"):], "\n")]
    return {row[5].partition(":")[0]: row[0] for row in rows}


def index(path):
    return python("index", path)


@pytest.mark.parametrize("old, new", [("/srv/app", "/srv/app"), ("/ci/17/src", "/home/me/app")])
def test_functions_of_one_name_stay_apart(diff, old, new):
    before = run_of((index(f"{old}/orders/views.py"), 50), (index(f"{old}/users/views.py"), 900))
    after = run_of((index(f"{new}/orders/views.py"), 500), (index(f"{new}/users/views.py"), 100))
    assert changes(diff(before, after).stdout) == {
        "orders/views.py": "+450 ms", "users/views.py": "-800 ms"}


@pytest.mark.parametrize("before, after, expected", [
    (["/v1/app.py"], ["/v2/app.py"], {"v2/app.py": "+100 ms"}),
    (["/a/users/views.py"], ["/b/users/views.py", "/b/orders/views.py"],
     {"users/views.py": "+100 ms", "orders/views.py": "+200 ms"}),
    (["/a/users/views.py", "/a/orders/models.py"], ["/a/orders/views.py"],
     {"orders/views.py": "+200 ms", "users/views.py": "-100 ms", "orders/models.py": "-100 ms"}),
], ids=["another checkout", "a new file", "a folder that both have"])
def test_pairing_by_path(diff, before, after, expected):
    assert changes(diff(run_of(*((index(path), 100) for path in before)),
                        run_of(*((index(path), 200) for path in after))).stdout) == expected


def test_native_functions_pair_by_file_only_where_they_must(diff):
    def native(func, path):
        return {"func": func, "path": path}

    before = run_of((native("parse", "/v1/a.c"), 100), (native("parse", "/v1/b.c"), 500),
                    (native("moved", "/v1/c.c"), 100))
    after = run_of((native("parse", "/v2/a.c"), 300), (native("parse", "/v2/b.c"), 100),
                   (native("moved", "/v2/d.c"), 200))
    assert changes(diff(before, after).stdout) == {
        "v2/a.c": "+200 ms", "v2/b.c": "-400 ms", "v2/d.c": "+100 ms"}


def test_noise_is_marked_and_comes_last(diff):
    text = diff(run_of(("steady", 900), ("rare", 2)), run_of(("steady", 960), ("rare", 40))).stdout
    assert "(+10.9%), within sampling noise" in text
    assert [(row[4], row[-1] == "noise") for row in table(text, "Running")] == [
        ("rare", False), ("steady", True)]


def test_unequal_lengths_get_a_warning_and_rates(diff):
    before, after = run_of(("f", 1000)), run_of(("f", 2000), length=2_000_000)
    assert "differ in length: the baseline covers 1.00 s, and the other 2.00 s" in \
        diff(before, after).stdout
    text = diff(before, after, "--rates", "--fail-over", "5").stdout
    assert "1.00 s/s before, 1.00 s/s after (+0.0%)" in text and "differ in length" not in text
    assert "differ in length" not in diff(before, before).stdout
    assert "has no rate" in diff(heap(), heap(), "--rates", status=1).stderr


@pytest.mark.parametrize("before, after, limit, status", [
    (10_000, 11_400, "10", 3), (10_000, 11_100, "10%", 0), (100, 130, "10", 0),
    (10_000, 5000, "0", 0), (0, 500, "10", 3)])
def test_the_gate(diff, before, after, limit, status):
    runs = [run_of(("f", count), length=12_000_000) for count in (before, after)]
    assert ("failed" if status else "passed") in diff(*runs, "--fail-over", limit,
                                                      status=status).stderr


def test_the_gate_judges_the_view(diff, tmp_path):
    before, after = run_of(("f", 100), ("g", 900)), run_of(("f", 300), ("g", 700))
    diff(before, after, "--fail-over", "10")
    diff(before, after, "--fail-over", "10", "--focus", "^f$", "-o", tmp_path / "p.html", status=3)
    assert "nothing to compare" in diff(before, after, "--fail-over", "10", "--focus", "typo",
                                        status=1).stderr


def test_threads_that_idle_side_by_side_are_no_more_evidence_than_one(diff):
    def pool(milliseconds):
        run = Builder()
        for tid in range(100, 200):
            run.sample(["wait"], milliseconds, "waiting", tid=tid)
        run.window(milliseconds * 1000)
        return run

    diff(pool(1000), pool(1060), "--fail-over", "5")


@pytest.mark.parametrize("size, status", [(64, 0), (MIB, 3)])
def test_the_noise_of_the_heap_follows_the_size_of_blocks(diff, size, status):
    def holding(blocks):
        run = Builder("heap")
        for number in range(blocks):
            run.alloc(number, ["f"], size, weight=MIB)
        return run

    diff(holding(20), holding(26), "--fail-over", "10", status=status)


def test_chance_seldom_fails_the_gate(diff):
    dice = random.Random(1)

    def sampled():
        return run_of(("f", sum(dice.random() < 0.3 for _ in range(1000))))

    assert sum(diff(sampled(), sampled(), "--fail-over", "0", status=None).returncode == 0
               for _ in range(40)) >= 38


def test_the_verdict_outlasts_a_closed_pipe(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    before, after = (run_of(("f", count)).save(tmp_path / f"{count}.jsonl") for count in (99, 999))
    assert subprocess.run([SPROF, "report", "--diff", before, "--fail-over", "5", after],
                          stdout=writer, stderr=subprocess.DEVNULL).returncode == 3
    os.close(writer)


def test_the_gate_while_recording(tmp_path):
    gate = ["--diff", run_of(("f", 10)).save(tmp_path / "base.jsonl"), "--fail-over", "10"]
    assert "Before: " in sprof(*gate, "--", "sleep", "0.3", status=3).stdout
    sprof(*gate, "--", "sh", "-c", "sleep 0.3; exit 7", status=7)
    marker = tmp_path / "started"
    assert "one mode" in sprof(*gate, "--mode", "cpu", "--", "touch", marker, status=125).stderr
    assert not marker.exists()
    assert "would be lost" in sprof(*gate, "-f", "text", "-o", gate[1], "--", "true",
                                    status=2).stderr


@pytest.mark.parametrize("seconds, status", [(0.3, 0), (0.9, 3)])
def test_the_recipe(tmp_path, seconds, status):
    heading = "Failing a build that got slower"
    for name, spent in ("main", 0.3), ("change", seconds):
        program = tmp_path / name / "bench"
        program.parent.mkdir()
        program.write_text("#!/usr/bin/python3\nimport time\n"
                           f"while time.process_time() < {spent}:\n    pass\n")
        program.chmod(0o755)
    assert "--fail-over" in RECIPES[heading]["sh"]
    try:
        run_recipe(heading, tmp_path)
    except subprocess.CalledProcessError as failure:
        assert failure.returncode == status
    else:
        assert status == 0
    assert (tmp_path / "diff.html").exists()
    assert "Before" in report((tmp_path / "change.jsonl").read_text(), "--diff",
                              tmp_path / "main.jsonl")
