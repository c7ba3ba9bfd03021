"""Views that cut the noise, in the summary, in every format and in top."""

import json
import re
import subprocess
import sys
from collections import Counter
from xml.etree import ElementTree

import pytest

from builder import Builder
from harness import build_target, conda_python, sprof, wait_for
from jobs import IMPORT, build, job, libc, own, pandas, python
from profiles import MIB, STACK_FORMATS, convert, heap, report, rows, table
from stream import Stream

SVG = "{http://www.w3.org/2000/svg}"


def stacks(run, *options, name="flat"):
    """{names from the leaf, joined by spaces: milliseconds}"""
    counts = Counter()
    for _, names, count in rows(name, convert(run.text(), name, *options).stdout):
        counts[" ".join(re.sub(r" \(.*\)$", "", each) for each in names)] += count
    return dict(counts)


@pytest.mark.parametrize("name", [each for each in STACK_FORMATS if each != "gprof2dot"])
def test_mine_charges_libraries_to_their_callers_in_every_format(name):
    assert stacks(job(raw=True), "--mine", "--ignore", "^futex$", name=name) == {
        "enrich main <module>": 600, "load main <module>": 200, "<module>": 100,
        "[library code]": 100}


@pytest.mark.parametrize("options, expected", [
    ("--focus parsers --show ^(load|main)$", {"load main": 200}),
    ("--focus ^load$ --focus libc --hide job.py", {"read_csv": 200, "init": 100, "futex": 3000}),
    ("--focus pandas --ignore enrich --ignore importlib --hide .", {"[hidden]": 200}),
    ("--focus enrich --group-by package", {"pandas shop": 600}),
    ("--focus enrich --group-by file",
     {"pandas/core/series.py pandas/core/frame.py shop/job.py": 600}),
    ("--focus ^(load|init)$ --group-by module", {"pandas.io.parsers job": 200, "libc.so.6": 100}),
    ("--group-by program", {"python3": 4000}),
    ("--thread mail-*1 --thread 103 --mine", {"mailer": 2000}),
])
@pytest.mark.parametrize("name", ["flat", "jsonl", "collapsed"])
def test_patterns_and_groups(name, options, expected):
    assert stacks(job(), *options.split(), name=name) == expected


def test_groups_and_lines_in_the_summary():
    assert table(report(job(), "--group-by", "package", "--state", "running"), "Running")[0] == [
        "87.0%", "87.0%", "870 ms", "pandas"]
    assert table(report(job(), "--group-by", "line", "--mine"), "Running")[0][2:] == [
        "400 ms", "enrich", "shop/job.py:12"]


@pytest.mark.parametrize("options, milliseconds", [
    ("--process 219", 1100), ("--process make", 2000), ("--process cc1*", 2991),
    ("--process *part19.cc* --process 200", 1200)])
@pytest.mark.parametrize("name", ["flat", "collapsed"])
def test_process(name, options, milliseconds):
    assert sum(stacks(build(), *options.split(), name=name).values()) == milliseconds


def test_a_thread_whose_name_looks_like_a_pattern():
    run = Builder()
    run.sample(["f"], 3, thread="pool[1]")
    assert stacks(run, "--thread", "pool[1]") == {"f": 3}


def test_an_unseen_stack_does_not_pass_for_library_code():
    run = Builder()
    run.sample([{"func": "[between samples]", "lang": "marker"}], 5)
    run.sample([libc("read")], 2)
    assert stacks(run, "--mine") == {"[between samples]": 5, "[library code]": 2}
    assert "no frame is left" in convert(run.text(), "collapsed", "--mine").stderr


def test_a_frame_is_not_inlined_into_one_that_is_hidden():
    run = Builder()
    run.sample([{"func": "less", "inlined": True}, "sort", "main"])
    copy = Stream(convert(run.text(), "jsonl", "--hide", "sort").stdout)
    assert [(frame["func"], frame.get("inlined")) for frame in copy.samples[0].frames] == [
        ("less", None), ("main", None)]


def test_views_of_the_heap():
    assert stacks(heap(), "--focus", "leak", "--hide", "leak") == {"main": 10 * MIB}
    copy = convert(heap().text(), "jsonl", "--hide", "main").stdout.decode()
    assert table(report(copy), "Heap at its peak")[0][:3] == ["85.7%", "85.7%", "60.0 MiB"]
    assert "main" not in copy


def test_flat_rows_carry_the_nearest_own_frame():
    lines = convert(job().text(), "flat").stdout.splitlines()
    found = {row["func"]: row for row in map(json.loads, lines)}
    assert [found["helper25"][f"own_{key}"] for key in ("func", "path", "line")] == [
        "enrich", "/srv/shop/job.py", 13]
    assert "own_func" not in found["init"]


def test_the_summary_leads_with_own_code():
    text = report(job())
    assert text.index("Your code") < text.index("Running")
    assert table(text, "Your code with its library calls, while running: 900 ms of 1.00 s") == [
        ["60.0%", "600 ms", "enrich", "shop/job.py:12"],
        ["40.0%", "400 ms", "of which at", "shop/job.py:12"],
        ["20.0%", "200 ms", "of which at", "shop/job.py:13"],
        ["20.0%", "200 ms", "load", "shop/job.py:5"],
        ["10.0%", "100 ms", "<module> job", "shop/job.py:1"]]
    assert "while waiting" not in text, "only idle threads waited"
    assert "Your code with" not in report(job(), "--mine"), "the plain table says the same"


def test_idle_threads_are_one_line():
    assert table(report(job()), "Threads: 4") == [
        ["100", "1.00 s", "-", "prog", "enrich"],
        ["and 3 threads that only idled: 3 in futex from mailer (mail-101, ...)"]]
    assert len(table(report(job(), "--limit", "4"), "Threads: 4")) == 4


def test_a_thread_that_is_mostly_parked_names_what_it_ran():
    run = Builder()
    run.sample([{"func": "runtime.futex", "path": "/go/src/runtime/sys_linux_amd64.s"}], 900,
               "waiting", "futex")
    run.sample([{"func": "runtime.memmove", "path": "/go/src/runtime/memmove_amd64.s"},
                {"func": "main.encode", "path": "/src/main.go"}], 100)
    assert table(report(run), "Threads")[0][-1] == \
        "main.encode (10.0%), else futex from Go's runtime"


def test_brief_threads_that_wait_are_not_idle():
    run = job()
    for tid in range(200, 210):
        run.sample([libc("recv"), own("query", 8)], 80, "waiting", "recvfrom", tid=tid)
    assert table(report(run), "while waiting (but for idle threads)") == [
        ["100.0%", "800 ms", "query", "shop/job.py:8"]]


def test_imports_read_as_a_list_of_modules():
    listed = table(report(job(), "--focus", "importlib", "--sort", "total"), "Running")
    assert [row[1:] for row in listed] == [
        ["100.0%", "30 ms", "<module> job", "shop/job.py:1"],
        ["70.0%", "70 ms", "<module> pandas.core.frame", "pandas/core/frame.py:10"],
        ["70.0%", "-", "<module> pandas", "pandas/__init__.py:10"]]
    assert "_find_and_load" in report(job(), "--show", ".", "--limit", "99")
    assert "_find_and_load (" in report(job(), "--callers", "_find_and_load")
    run = Builder()
    run.sample(IMPORT)
    assert table(report(run), "Running")[0][3] == "_call_with_frames_removed"


def test_a_narrow_location_keeps_its_package():
    run = Builder()
    run.sample([pandas("f", "core/internals/construction/managers.py")])
    assert "pandas/.../managers.py:10" in report(run, COLUMNS="70")


def test_a_build_leads_with_its_processes():
    text = report(build(), COLUMNS="80")
    assert text.index("Processes") < text.index("Running:")
    assert table(text, "Processes: 21")[0][-1].startswith("cc1plus ... part19.cc")


def test_callers_name_the_file_and_split_its_lines():
    text = report(job(), "--callers", "shop/job.py:enrich", "--lines")
    assert "enrich (shop/job.py): 600 ms in total" in text
    assert re.findall(r"(\d+ ms) +- +(shop/job.py:\d+)", text) == [
        ("400 ms", "shop/job.py:12"), ("200 ms", "shop/job.py:13")]


def test_svg():
    run = job()
    run.sample([python("<a & b>\uffff\x1b", "/x.py")], 1000, tid=104)
    picture = ElementTree.fromstring(convert(run.text(), "svg").stdout)
    frames = {group.findtext(f"{SVG}title"): group.find(f"{SVG}rect").attrib
              for group in picture.iter(f"{SVG}g") if group.findtext(f"{SVG}title")}
    whole, enrich = frames["all (5.00 s, 100.0%)"], frames["enrich (600 ms, 12.0%) shop/job.py:12"]
    assert float(enrich["width"]) / float(whole["width"]) == pytest.approx(0.12, abs=0.002)
    assert int(enrich["y"]) > int(whole["y"])
    assert any(title.startswith("<a & b>?? (1.00 s") for title in frames)
    assert not list(picture.iter(f"{SVG}script"))


def test_svg_says_what_it_leaves_out():
    run = Builder()
    run.sample(["down"] * 5000, 100_000)
    run.sample(["tiny"])
    assert "Not drawn: 1 frame too narrow to see, and all that are over 1,000 deep" in \
        convert(run.text(), "svg").stdout.decode()
    assert b"No samples" in convert(Builder().text(), "svg").stdout


@pytest.mark.parametrize("options, remedy", [
    ("--focus (", "no regular expression"), ("--group-by class", "package"),
    ("--sort name", "self or total"), ("--longest f --tree", "choose one"),
    ("--fail-over 5", "add --diff"), ("--diff a --fail-over much", "percentage"),
    ("--embed-source", "html"), ("--source f --group-by file", "leave out --group-by")])
def test_usage_errors(options, remedy):
    assert remedy in report(job(), *options.split(), status=2)


def test_the_options_work_when_recording(tmp_path):
    script = tmp_path / "work.py"
    script.write_text("import json, time\ndef dump():\n    json.dumps([{}] * 9999, indent=1)\n"
                      "while time.process_time() < 0.4:\n    dump()\n")
    text = sprof("--mode", "CPU", "-i", "500Hz", "-d", "1M30S", "--mine", "--limit", "1", "--",
                 sys.executable, script).stdout
    assert "CPU time sampled every 2 ms" in text
    assert [row[3] for row in table(text, "Running")[:-1]] == ["dump"]


@pytest.mark.parametrize("name, warns", [("p.json", True), ("p.PROF.gz", True), ("p.log", False),
                                         ("p.svg", False)])
def test_a_misleading_extension_gets_a_warning_first(tmp_path, name, warns):
    said = sprof("-o", tmp_path / name, "--", "sh", "-c", "echo started >&2").stderr
    assert ("will hold the text summary" in said.partition("started")[0]) == warns
    assert (tmp_path / name).read_bytes().startswith(b"<?xml") == name.endswith(".svg")


def test_a_death_by_signal_is_said(tmp_path):
    command = ["--", "sh", "-c", "kill -USR1 $$"]
    assert "The command died of signal 10" in sprof(*command, status=138).stdout
    assert "died of signal 10" in sprof("-o", tmp_path / "p.jsonl", *command, status=138).stderr
    assert "died of signal 10" in sprof("report", tmp_path / "p.jsonl").stdout
    assert "died" not in sprof("-d", "0.1", "--", "sleep", "60").stdout


def test_top_takes_the_views(terminal):
    terminal.top("--mine", "--hide", "^spin$", "--sort", "total", "--",
                 build_target("top_scenes.c"), "work")
    terminal.expect(r"\*Total(.*\n)+.* often +\S*top_scenes.c",
                    absent=r"% +spin|pause +\S+\.c|libc")
    terminal.expect("No frames that match")


def test_dump_takes_the_views(spawn):
    target = spawn(sys.executable, "-c", "import threading\ndef nap():\n"
                   "    threading.Event().wait()\nnap()")
    wait_for(lambda: re.findall(r"#\d+ +(\S+)", sprof("dump", "--mine", "-p", target.pid).stdout)
             == ["nap", "<module>"])
    assert sprof("dump", "--focus", "nothing", "-p", target.pid).stdout == \
        "No thread matches these filters.\n"


def frame_totals(*lines):
    """A stream without stacks, from (function, line, self, cumulative)."""
    names = ["a.py", *{line[0]: None for line in lines}]
    records = [
        {"type": "meta", "sample_interval_usec": 1000},
        {"type": "str_def", "defs": [{"str_id": at, "value": it} for at, it in enumerate(names)]},
        {"type": "frame_def", "defs": [
            {"frame_id": at, "path_str_id": 0, "func_str_id": names.index(name), "line": line}
            for at, (name, line, _, _) in enumerate(lines)]},
        {"type": "agg", "kind": "frame", "entries": [
            {"frame_id": at, "self": line[2], "cumulative": line[3]}
            for at, line in enumerate(lines)]},
        {"type": "end", "samples_total": sum(line[2] for line in lines)}]
    return "".join(json.dumps({**record, "v": 1}) + "\n" for record in records)


RECURSIVE = [("f", 2, 10, 10), ("f", 3, 5, 19), ("f", 4, 5, 19)]


@pytest.mark.parametrize("lines, total", [
    ([*RECURSIVE, ("top", 8, 0, 20), ("top", 9, 80, 80)], "20.0%"),
    ([*RECURSIVE, ("top", 8, 0, 20), ("top", 9, 0, 80), ("nap", 6, 80, 80)], "20.0%"),
    ([("f", 2, 20, 20), ("f", 3, 0, 20), ("g", 5, 20, 20), ("top", 8, 0, 40), ("top", 9, 60, 60)],
     "40.0%"),
    ([("f", 2, 0, 25), ("f", 3, 0, 15), ("g", 5, 40, 40), ("h", 6, 60, 60), ("top", 7, 0, 10),
      ("top", 8, 0, 30), ("top", 9, 0, 60)], "<=40.0%"),
], ids=["recursive", "recursive beside another", "not recursive", "unknown"])
def test_totals_without_stacks(lines, total):
    text = report(frame_totals(*lines))
    assert {row[3]: row[1] for row in table(text, "Sampled")}["f"] == total
    assert "0 us" not in text
    assert "no stacks" in report(frame_totals(*lines), "--mine", status=1)


@pytest.mark.parametrize("leaf", [0, 0.3], ids=["alone", "with a callee"])
def test_recursion_whose_lines_add_up_to_another_total_by_chance(leaf):
    for total in range(200, 600, 10):
        callee, own = int(leaf * total), total - int(leaf * total)
        text = report(frame_totals(
            ("f", 2, own - 40, total - 40), ("f", 3, 20, total), ("f", 4, 20, total),
            ("g", 5, callee, callee), ("top", 8, 0, total), ("top", 9, 1000 - total, 1000 - total),
            ("run", 1, 0, 1000)))
        totals = {row[3]: row[1] for row in table(text, "Sampled")}
        assert (totals["f"], totals["top"]) == (f"{total / 10:.1f}%", "100.0%")


def test_a_total_that_two_callers_could_explain_is_a_bound():
    text = report(frame_totals(("f", 2, 10, 30), ("f", 3, 10, 30), ("g", 5, 10, 10),
                               ("h", 6, 70, 70), ("top", 7, 0, 30), ("top", 8, 0, 60),
                               ("top", 9, 0, 10)))
    assert {row[3]: row[1] for row in table(text, "Sampled")}["f"] == "<=60.0%"


def test_cpythons_own_stream_of_a_recursive_function(tmp_path):
    script = tmp_path / "fib.py"
    script.write_text("import time\ndef fib(n):\n    if n < 2:\n        return n\n"
                      "    a = fib(n - 1)\n    b = fib(n - 2)\n    return a + b\n"
                      "fib(31)\ntime.sleep(0.5)\n")
    subprocess.run([conda_python("3.15"), "-m", "profiling.sampling", "run", "--jsonl", "-o",
                    tmp_path / "p.jsonl", script], check=True, capture_output=True)
    [row] = [row for row in table(sprof("report", tmp_path / "p.jsonl").stdout, "Sampled")
             if row[3:4] == ["fib"]]
    own_share, total_share = (float(cell.strip("<=%")) for cell in row[:2])
    assert total_share < 1.5 * own_share or row[1].startswith("<=")
