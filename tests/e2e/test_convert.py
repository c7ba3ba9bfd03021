"""Every format under every view, on streams with known answers."""

import csv
import gzip
import io
import json
import os
import pty
import signal
import subprocess

import pytest

from builder import Builder
from harness import SPROF, sprof
from profiles import (BYTE_FORMATS, MIB, STACK_FORMATS, START_USEC, convert, growing, heap, leaves,
                      rows, server, without_stacks)

EVERYTHING = {"hot": 1200, "warm": 600, "cold": 200, "poll": 2000}


@pytest.mark.parametrize("name", STACK_FORMATS)
def test_filters(name):
    text = server().text()
    assert leaves(text, name) == EVERYTHING
    assert leaves(text, name, "--state", "running") == {"hot": 1200, "warm": 600, "cold": 200}
    assert leaves(text, name, "--thread", "io") == {"poll": 2000}
    assert leaves(text, name, "--thread", "101", "--from", "1") == {"poll": 1000}


@pytest.mark.parametrize("name", STACK_FORMATS)
def test_a_range_is_exact_with_times_and_otherwise_says_that_it_is_not(name):
    options = "--from", "550ms", "--to", "0.95"
    timed, untimed = server(raw=True).text(), server().text()
    assert leaves(timed, name, *options) == {"hot": 50, "warm": 300, "cold": 50, "poll": 400}
    assert convert(timed, name, *options).stderr == ""
    assert leaves(untimed, name, *options) == {"hot": 600, "warm": 300, "cold": 100, "poll": 1000}
    assert "rounded to windows, 0.000 s to 1.000 s" in convert(untimed, name, *options).stderr


@pytest.mark.parametrize("name", STACK_FORMATS)
def test_split_threads(name):
    found = rows(name, convert(server().text(), name, "--split-threads").stdout)
    threads = {(names[0], (thread or names[-1]).split(" (")[0]) for thread, names, _ in found}
    assert threads == {("hot", "prog"), ("warm", "prog"), ("cold", "prog"), ("poll", "io")}


@pytest.mark.parametrize("name", ["flat", "collapsed", "speedscope", "gprof2dot", "firefox"])
def test_lines(name):
    found = leaves(server().text(), name, "--lines")
    assert (found["hot (prog.c:10)"], found["hot (prog.c:11)"]) == (800, 400)


@pytest.mark.parametrize("name", STACK_FORMATS)
def test_nothing_to_show_is_said_and_the_file_is_still_valid(name):
    for options in "--thread nobody", "--from 5", "--thread io --state running":
        result = convert(server().text(), name, *options.split())
        assert "nothing matches" in result.stderr
        assert rows(name, result.stdout) == []
    if name != "jsonl":
        assert "the profile is empty" in convert(Builder().text(), name).stderr


@pytest.mark.parametrize("name", STACK_FORMATS)
def test_runs_with_different_intervals_merge_by_time(name):
    fine, coarse = Builder(interval=1000), Builder(interval=10_000)
    fine.sample(["fine"], 300)
    coarse.sample(["coarse"], 70)
    assert leaves(coarse.text() + fine.text(), name) == {"fine": 300, "coarse": 700}


def test_runs_of_different_modes_are_refused_by_name():
    message = convert(server().text() + server(mode="cpu").text(), "csv", status=1).stderr
    assert "wall" in message and "cpu" in message


@pytest.mark.parametrize("name", ["flat", "collapsed"])
def test_time_runs_on_through_a_rotation_but_not_through_separate_recordings(name):
    first = server().text()
    rotated = server(start_unix_usec=START_USEC + 2_000_000).text()
    separate = server(start_unix_usec=START_USEC + 60_000_000).text()
    assert leaves(first + rotated, name, "--from", "1")["poll"] == 3000
    assert leaves(first + separate, name, "--from", "1")["poll"] == 2000


def test_a_thread_goes_by_its_latest_name_even_where_the_kernel_cut_it():
    run = Builder()
    run.sample(["before"], 1)
    run.window()
    run.sample(["after"], 1, thread="connection-pool")
    assert leaves(run.text(), "csv", "--thread", "connection-pool-3") == {"before": 1, "after": 1}


@pytest.mark.parametrize("name", BYTE_FORMATS)
def test_a_stream_without_stacks_says_why_it_cannot_be_converted(name):
    assert "holds no stacks" in convert(without_stacks(), name, status=1).stderr


@pytest.mark.parametrize("name", BYTE_FORMATS)
def test_heap_metrics(name):
    def mebibytes(*options):
        return {leaf: size / MIB for leaf, size in leaves(heap().text(), name, *options).items()}

    assert mebibytes() == {"leak": 10, "spike": 60}
    assert mebibytes("--from", "0.5") == {"leak": 10, "churn": 35}
    assert mebibytes("--metric", "live") == {"leak": 10, "late": 5}
    assert mebibytes("--metric", "live", "--to", "600.5ms") == {"leak": 10, "churn": 35}
    assert mebibytes("--metric", "alloc") == {"leak": 10, "spike": 60, "churn": 70, "late": 5}
    assert mebibytes("--metric", "alloc", "--from", "0.65", "--thread", "io") == {"churn": 35}


@pytest.mark.parametrize("name", BYTE_FORMATS)
def test_a_range_narrows_growth_to_one_jump_without_sample_times(name):
    options = "--metric", "rss", "--from", "1.2", "--to", "1.3"
    assert leaves(growing().text(), name, *options) == {"touch": 200 * MIB}
    assert convert(growing().text(), name, *options).stderr == ""


def test_carried_blocks_are_live_once_and_not_allocated_again():
    second = Builder(mode="heap", start_unix_usec=START_USEC + 1_000_000)
    second.alloc(0, ["leak", "main"], 10 * MIB, carried=True)
    second.free(10, second.alloc(0, ["late", "main"], 5 * MIB, carried=True))
    second.alloc(20, ["more", "main"], MIB)
    assert leaves(second.text(), "csv", "--metric", "alloc") == {"more": MIB}
    both = heap().text() + second.text()
    assert leaves(both, "csv", "--metric", "live") == {"leak": 10 * MIB, "more": MIB}
    assert leaves(both, "csv", "--metric", "peak") == {"leak": 10 * MIB, "spike": 60 * MIB}


def test_what_an_ended_child_left_is_live_at_the_end_but_no_part_of_a_later_peak():
    run = Builder(mode="heap")
    run.free(200, run.alloc(100, ["first"], 2 * MIB, pid=101), at_exit=True)
    run.free(400, run.alloc(300, ["second"], 3 * MIB, pid=102), at_exit=True)
    assert leaves(run.text(), "csv", "--metric", "peak") == {"second": 3 * MIB}
    assert leaves(run.text(), "csv", "--metric", "live") == {"first": 2 * MIB, "second": 3 * MIB}
    assert leaves(run.text(), "csv", "--metric", "live", "--to", "350us") == {"second": 3 * MIB}


@pytest.mark.parametrize("run, options, remedy", [
    (server, ["--metric", "peak"], "--mode heap"),
    (server, ["--metric", "rss"], "--memory"),
    (heap, ["--metric", "samples"], "--metric peak"),
    (heap, ["--state", "running"], "leave it out"),
])
def test_a_view_that_the_recording_cannot_answer(run, options, remedy):
    assert remedy in convert(run().text(), "csv", *options, status=1).stderr


def test_collapsed_names_python_frames_by_path_and_marks_truncation():
    run = server()
    run.sample(["lost"], 1, truncated=True)
    assert sorted(convert(run.text(), "collapsed").stdout.decode().splitlines()) == [
        "<module> (/app/serve.py);poll 2000", "[truncated];lost 1", "main;cold 200",
        "main;work;hot 1200", "main;work;warm 600"]


def test_csv_columns():
    assert convert(server().text(), "csv", "--thread", "io").stdout == (
        b"samples,usec,pid,tid,thread_name,stack_trace\r\n"
        b"2000,2000000,100,-1,merged thread,poll;prog.c;1|<module>;/app/serve.py;9\r\n")
    assert convert(heap().text(), "csv", "--split-threads").stdout == (
        b"allocator,num_allocations,size,tid,thread_name,stack_trace\r\n"
        b"MMAP,1,62914560,100,prog,spike;prog.c;1|main;prog.c;1\r\n"
        b"MALLOC,10240,10485760,100,prog,leak;prog.c;1|main;prog.c;1\r\n")


def test_names_stay_text_in_csv():
    run = Builder()
    run.sample(['=HYPERLINK("x","y")', {"func": "operator|;\r\n", "path": "@a,b"}],
               thread=" +1\x1b")
    output = convert(run.text(), "csv", "--split-threads").stdout.decode()
    _, row = csv.reader(io.StringIO(output, newline=""))
    assert row[4:] == ["' +1?", "'=HYPERLINK(\"x\",\"y\");prog.c;1|operator\u00a6:??;'@a,b;1"]


def test_a_flat_row_stands_alone():
    output = convert(server(labels={"service": "api"}).text(), "flat").stdout
    expected = {
        "time": "2023-11-14T22:13:21.000000Z", "unix_usec": START_USEC + 1_000_000,
        "host": "example", "labels": {"service": "api"}, "pid": 100, "tid": 101, "thread": "io",
        "state": "waiting", "syscall": "poll", "count": 1000, "func": "poll",
        "stack": ["poll", "<module>"]}
    row = json.loads(output.splitlines()[-1])
    assert {key: row[key] for key in expected} == expected


def test_flat_rows_come_as_windows_arrive(spawn):
    process = spawn(SPROF, "convert", "-f", "flat")
    process.stdin.write("".join(server().lines))
    process.stdin.flush()
    assert json.loads(process.stdout.readline())["func"] == "hot"


def test_ctrl_c_on_a_pipeline_waits_for_the_end_of_the_stream(spawn):
    run = server()
    process = spawn(SPROF, "convert", "-f", "flat",
                    preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    sent = "".join(run.lines)
    process.stdin.write(sent)
    process.stdin.flush()
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    run.sample(["last"])
    process.stdin.write(run.text()[len(sent):])
    process.stdin.close()
    assert '"last"' in process.stdout.read() and process.wait() == 0


def test_speedscope_and_firefox_keep_time_order():
    text = server(raw=True).text()
    found = rows("speedscope", convert(text, "speedscope", "--thread", "prog").stdout)
    assert [names[0] for _, names, _ in found] == ["hot", "hot", "warm", "cold"] * 2
    thread, = json.loads(convert(text, "firefox", "--thread", "prog").stdout)["threads"]
    stacks, times, _ = zip(*thread["samples"]["data"])
    assert list(times) == list(range(2000))
    assert stacks[:1000] == stacks[1000:] and stacks[599] != stacks[600] == stacks[899]


def test_firefox_thins_more_samples_than_it_can_load():
    run = Builder()
    run.sample(["many"], 10**12)
    result = convert(run.text(), "firefox")
    assert "each row stands for 1000000" in result.stderr
    assert b'"interval":1000000.0' in result.stdout[:100]


@pytest.mark.parametrize("file, name", [
    ("p.jsonl.gz", "jsonl"), ("p.flat.jsonl", "flat"), ("p.folded", "collapsed"),
    ("p.speedscope.json", "speedscope"), ("p.pb.gz", "pprof"), ("p.pprof", "pprof"),
    ("P.CSV.GZ", "csv"), ("p.gprof2dot.json", "gprof2dot"), ("p.firefox.json.gz", "firefox")])
def test_the_extension_decides(tmp_path, file, name):
    sprof("convert", "-o", tmp_path / file, input=server().text())
    data = (tmp_path / file).read_bytes()
    if file.lower().endswith(".gz") and name != "pprof":
        data = gzip.decompress(data)
    assert sum(amount for *_, amount in rows(name, data)) == 4000


@pytest.mark.parametrize("name", ["jsonl", "flat", "pprof"])
def test_a_failed_conversion_leaves_the_old_file(tmp_path, name):
    (output := tmp_path / "out").write_text("old")
    convert(server().text() + server(mode="cpu").text(), name, "-o", output, status=1)
    assert (output.read_text(), os.listdir(tmp_path)) == ("old", ["out"])


def test_the_input_is_never_the_output(tmp_path):
    path = server().save(tmp_path / "p.jsonl")
    before = path.read_text()
    assert "would be lost" in sprof("convert", "-f", "csv", "-o", path, path, status=2).stderr
    assert path.read_text() == before


def test_a_terminal_gets_no_binary_and_is_not_waited_on(tmp_path):
    path = server().save(tmp_path / "p.jsonl")
    options = {"capture_output": False, "stderr": subprocess.PIPE, "status": 2}
    controller, terminal = pty.openpty()
    with open(controller), open(terminal):
        assert "binary" in sprof("convert", "-f", "pprof", path, stdout=terminal, **options).stderr
        assert "nothing to read" in sprof("report", stdin=terminal, **options).stderr


def test_a_full_disk_fails_and_a_closed_pipe_does_not(tmp_path):
    path = server().save(tmp_path / "p.jsonl")
    options = {"capture_output": False, "stderr": subprocess.PIPE}
    with open("/dev/full", "w") as full:
        assert "No space" in sprof("report", path, stdout=full, status=1, **options).stderr
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        assert sprof("convert", "-f", "flat", path, stdout=pipe, **options).stderr == ""


@pytest.mark.parametrize("arguments, remedy", [
    ("convert", "give -f"), ("convert -o p.json", "give -f"), ("convert -f png", "collapsed"),
    ("convert --jsonl -f csv", "choose one"), ("convert -f csv --tree", "text format"),
    ("convert -f csv --diff p", "text and html"), ("convert --jsonl --metric rss", "when you read"),
    ("report --from 2 --to 1", "later than"), ("report --to 1x", "200ms"),
    ("report --state asleep", "running or waiting"), ("report --metric cpu", "samples, rss"),
    ("report --limit 0", "1 or more"), ("report --tree --callers f", "choose one"),
    ("report --diff -", "only once"), ("report --nope", "--nope"), ("report -z", "-z"),
    ("report --thread", "needs a value"),
])
def test_usage_errors(arguments, remedy):
    message = sprof(*arguments.split(), status=2).stderr
    assert remedy in message and message.count("\n") == 1


@pytest.mark.parametrize("command", ["report", "convert"])
def test_help(command):
    text = sprof(command, "--help").stdout
    assert text.startswith(f"Usage: sprof {command}") and "--split-threads" in text
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize("name", ["text", *BYTE_FORMATS])
def test_times_out_of_order_and_out_of_their_window_lose_nothing(name):
    run = Builder(raw=True, memory_interval_usec=10_000)
    for ts in 2**52, 7, 0, 5_000_000:
        run.sample(["f"], 2, ts=ts)
        run.level(ts, 2**50)
        run.growth(ts, ["g"], MIB)
        run.window(0)
    if name == "text":
        assert b"4.00 MiB" in convert(run.text(), name, "--metric", "rss").stdout
    else:
        assert leaves(run.text(), name) == {"f": 8}
        assert leaves(run.text(), name, "--metric", "rss") == {"g": 4 * MIB}
