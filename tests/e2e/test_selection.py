"""Choosing processes by several ids or by name. The guests test --cgroup and --all."""

import json
import os
from pathlib import Path

import pytest

from crowds import crowd, notices, seconds, uniquely_named
from harness import SPROF, sprof
from live import Live, figures, start_ready, unprivileged, within
from stream import Stream, record


def sampled_pids(run):
    return {sample.pid for sample in run.samples}


def await_samples_of(live, pid):
    live.read_until(lambda record: record.get("scope") == "window"
                    and any(entry["pid"] == pid for entry in record["entries"]))


@pytest.mark.parametrize("words", ["-p {} -p {}", "--pid {},{}", "-p {0},{1} -p {0}"])
def test_every_pid_is_sampled_until_all_have_ended(spawn, words):
    first, second = (start_ready(spawn, crowd(), "wait") for _ in range(2))
    live = Live(spawn, *words.format(first.pid, second.pid).split())
    for target in first, second:
        await_samples_of(live, target.pid)
        target.stdin.close()
        target.wait()
    run = live.finish()
    assert sampled_pids(run) == {first.pid, second.pid}
    assert "pid" not in run.meta and run.end["reason"] == "exited"


@pytest.mark.parametrize("words, message", [
    (["--pid", "1,x"], "is not a process id"),
    (["--pid", ",1"], "is not a process id"),
    (["--name", "("], "not an extended regular expression"),
    (["--name", ""], "--name is empty"),
    (["--name", "x", "--", "true"], "and a command"),
])
def test_a_bad_selector_is_a_usage_error(words, message):
    assert message in sprof(*words, status=2).stderr


def test_one_missing_pid_refuses_the_whole_list(spawn):
    target, ended = start_ready(spawn, crowd(), "wait"), spawn("true")
    ended.wait()
    assert "no such process" in sprof("--pid", f"{target.pid},{ended.pid}", status=1).stderr


@pytest.mark.parametrize("command", [["-d", "0.1"], ["dump"]], ids=["record", "dump"])
def test_a_name_that_matches_nothing_says_so(tmp_path, command):
    _, name = uniquely_named(tmp_path)
    assert f"no process matched --name {name}" in sprof(*command, "--name", name, status=1).stderr


def test_a_service_that_restarts_stays_covered(tmp_path, spawn):
    program, name = uniquely_named(tmp_path)
    other = start_ready(spawn, crowd(), "wait")
    live = Live(spawn, "--name", f"^{name}$")
    assert live.read_until(lambda record: record["type"] == "error")["code"] == "no_match"
    pids = set()
    for _ in range(2):
        service = start_ready(spawn, program, "wait")
        pids.add(service.pid)
        await_samples_of(live, service.pid)
        service.stdin.close()
        service.wait()
    live.process.terminate()
    run = live.finish()
    assert sampled_pids(run) == pids and other.pid not in run.processes


def test_an_exec_brings_a_process_in_and_takes_it_out(tmp_path, spawn):
    program, name = uniquely_named(tmp_path)
    shell = spawn("sh", "-c", f"read line; exec {program} then_exec {crowd()} wait")
    live = Live(spawn, "--name", name)
    live.await_windows()
    print(file=shell.stdin, flush=True)
    await_samples_of(live, shell.pid)
    print(file=shell.stdin, flush=True)
    live.read_until(lambda record: record["type"] == "heartbeat")
    assert shell.poll() is None


def test_children_of_another_name_are_left_out(tmp_path, spawn):
    program, name = uniquely_named(tmp_path)
    parent = start_ready(spawn, program, "then_run", crowd(), "forks", 10, 0.05)
    live = Live(spawn, "-m", "cpu", "--name", name)
    live.await_windows()
    print(file=parent.stdin, flush=True)
    assert figures(parent.stdout.readline())["cpu"] > 0.5
    live.process.terminate()
    assert seconds(live.finish()) < 0.25


def test_dump_takes_a_name(tmp_path, spawn):
    program, name = uniquely_named(tmp_path)
    pids = {start_ready(spawn, program, "wait").pid for _ in range(3)}
    assert sampled_pids(Stream(sprof("dump", "--jsonl", "--name", name).stdout)) == pids


def test_top_takes_a_name(tmp_path, spawn, terminal):
    program, name = uniquely_named(tmp_path)
    start_ready(spawn, program, "server", 1)
    terminal.top("--name", name)
    terminal.expect("brief_work")


def test_processes_that_may_not_be_read_are_counted_and_named_once(tmp_path, spawn, public):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    program, name = uniquely_named(tmp_path)
    theirs = [start_ready(spawn, program, "wait") for _ in range(3)]
    ours = start_ready(spawn, public(program), "wait", **unprivileged())
    live = Live(spawn, "--name", name, program=public(SPROF), **unprivileged())
    live.await_windows()
    start_ready(spawn, program, "wait")
    live.read_until(lambda record: record.get("processes_unreadable") == 4)
    live.process.terminate()
    run = live.finish()
    [message] = notices(run, "unreadable")
    assert message.startswith("3 processes may not be read") and message.count(name) == 1
    assert any(str(process.pid) in message for process in theirs) and "sudo" in message
    assert sampled_pids(run) == {ours.pid} and run.stats["processes_unreadable"] == 4


def test_a_process_carries_its_cgroup_and_its_latest_title(spawn):
    target = start_ready(spawn, crowd(), "retitle", "initializing the process")
    live = Live(spawn, "--pid", target.pid)
    live.await_windows()
    print(file=target.stdin, flush=True)
    live.read_until(lambda record: record["type"] == "process_def"
                    and record["defs"][-1]["command"] == ["busy"])
    paths = [line.split(":", 2)[2]
             for line in Path(f"/proc/{target.pid}/cgroup").read_text().splitlines()]
    assert json.loads(live.lines[-1])["defs"][-1]["cgroup"] in paths


@pytest.mark.parametrize("options, count", [([], 1), (["--children"], 0), (["--no-children"], 0)])
def test_an_idle_parent_of_busy_children_suggests_following_them(spawn, options, count):
    parent = start_ready(spawn, crowd(), "server", 2)
    run = record(*options, "-d", 1, "--pid", parent.pid)
    assert len(notices(run, "busy_children")) == run.stderr.count("add --children") == count


@pytest.mark.parametrize("first_word, name", [
    ("web: master /usr/sbin/web -p /srv", "web: master /usr/sbin/web -p /srv"),
    ("/opt/my tools/web", "web")])
def test_a_notice_shortens_a_path_but_not_a_title(spawn, first_word, name):
    parent = start_ready(spawn, first_word, "server", 2, executable=crowd())
    run = record("-d", 1, "--pid", parent.pid)
    assert f"{parent.pid} ({name}) does little itself" in run.stderr


@pytest.mark.parametrize("mode", ["wall", "cpu"])
def test_idle_processes_keep_no_descriptors_and_are_seen_to_wake(tmp_path, spawn, mode):
    program, name = uniquely_named(tmp_path)
    start_ready(spawn, program, "idlers", 200)
    sleeper = start_ready(spawn, program, "twice", "work", 1, 0.5)
    live = Live(spawn, "-m", mode, "--name", name)
    live.await_windows(2)
    live.read_until(lambda _: len(os.listdir(f"/proc/{live.process.pid}/fd")) < 40)
    print(file=sleeper.stdin, flush=True)
    sleeper.stdout.readline()
    live.process.terminate()
    run = live.finish()
    assert len(run.processes) == 202
    assert seconds(run, within("brief_work")) > 0.3
    if mode == "wall":
        assert seconds(run) == pytest.approx(202 * run.end["duration_usec"] / 1e6, rel=0.02)


def test_in_cpu_mode_a_later_process_is_listed_once_it_has_a_sample(tmp_path, spawn):
    program, name = uniquely_named(tmp_path)
    first = start_ready(spawn, program, "wait")
    live = Live(spawn, "-m", "cpu", "-i", "10ms", "--name", name)
    live.await_windows()
    start_ready(spawn, program, "idlers", 100)
    busy = spawn(program, "work", 1, 1000)
    await_samples_of(live, busy.pid)
    live.process.terminate()
    run = live.finish()
    assert set(run.processes) == sampled_pids(run) | {first.pid} and len(run.processes) < 50
