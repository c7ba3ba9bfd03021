"""Runs with no single target, in the summary, the page and the exports."""

from contextlib import closing

from browser import Browser
from builder import Builder
from harness import sprof
from profiles import START_USEC, convert, leaves, pprof_label_sets, report, table

ENDED_CHILDREN = {"func": "[ended children]", "path": "", "line": 0, "lang": "marker"}


def database(cgroups=("/db.slice", "/backup.slice"), **options):
    """One second. A backend changes its title, and both processes had brief children."""
    run = Builder(mode="cpu", pid=None, command=["--name", "postgres"], **options)
    run.process(200, ["postgres: initializing"], cgroup=cgroups[0])
    run.process(300, ["postgres: <b>backup"], cgroup=cgroups[1])
    run.sample(["scan", "main"], 500, pid=200)
    run.window(500_000)
    run.process(200, ["postgres: SELECT"], cgroup=cgroups[0])
    for pid, count in (200, 100), (300, 400):
        run.sample([ENDED_CHILDREN], count, pid=pid, tid=0, thread="ended children")
    run.window(500_000)
    return run


def test_the_summary_has_latest_titles_and_cgroups_that_differ():
    text = report(database())
    assert text.startswith("--name postgres\n2 processes, 1.00 s, CPU time")
    assert table(text, "Processes: 2") == [
        ["200", "600 ms", "60.0%", "/db.slice", "postgres: SELECT"],
        ["300", "400 ms", "40.0%", "/backup.slice", "postgres: <b>backup"]]
    assert "[ended children] is the CPU time of child processes" in text
    assert "/db.slice" not in report(database(["/db.slice"] * 2))


def test_exports_keep_processes_apart():
    text = database().text()
    assert pprof_label_sets(convert(text, "pprof").stdout, "cgroup") == {
        ("/db.slice",): 600, ("/backup.slice",): 400}
    assert b"ended children (of 300);[ended children] 400\n" in convert(
        text, "collapsed", "--split-threads").stdout


def test_rotated_runs_join_and_the_last_title_holds():
    later = Builder(mode="cpu", pid=None, command=["--name", "postgres"],
                    start_unix_usec=START_USEC + 1_000_000)
    later.process(200, ["postgres: COMMIT"])
    later.sample(["commit"], 7, pid=200, tid=201)
    text = database().text() + later.text()
    assert leaves(text, "collapsed", "--from", 1) == {"commit": 7}
    assert table(report(text), "Processes: 2")[0][-1] == "postgres: COMMIT"


def test_the_page_lists_processes(tmp_path):
    page = tmp_path / "run.html"
    crowd = Builder(pid=None, command=["--all"])
    for pid in range(1000, 6000):
        crowd.process(pid, [f"worker {pid}"])
        crowd.sample(["poll"], 1 + (pid == 4321), "waiting", pid=pid)
    with closing(Browser()) as browser:
        sprof("convert", "-o", page, input=database().text())
        browser.open(page)
        browser.click("#processes-button")
        assert browser.rows("#process-rows") == [
            ("200", "600 ms", "/db.slice", "postgres: SELECT"),
            ("300", "400 ms", "/backup.slice", "postgres: <b>backup")]

        sprof("convert", "-o", page, input=crowd.text())
        browser.open(page)
        assert browser.text("#processes-button") == "5,000 processes"
        browser.click("#processes-button")
        browser.click("#more-processes")
        rows = browser.rows("#process-rows")
        assert len(rows) == 400 and rows[0] == ("4321", "0", "2 ms", "worker 4321")
