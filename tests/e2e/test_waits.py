"""What threads wait on, and who makes them wait."""

import os
import re
import socket
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from crowds import is_on_cpu
from harness import SPROF, TARGETS, build_target, missing, sprof, wait_for
from live import Live, need_perf, start_ready, state_of
from stream import Stream, record


@pytest.fixture
def scene(spawn, tmp_path):
    return lambda *words: start_ready(spawn, build_target("waits.c"), *words, cwd=tmp_path)


@pytest.fixture
def script(spawn, tmp_path):
    return lambda name: start_ready(spawn, sys.executable, TARGETS / "waits.py", name, cwd=tmp_path)


def settle(pid, threads):
    def all_wait():
        tids = os.listdir(f"/proc/{pid}/task")
        return len(tids) == threads and all(
            state_of(tid) == "S" and "waits" not in Path(f"/proc/{tid}/comm").read_text()
            for tid in tids if int(tid) != pid) and state_of(pid) == "S"
    wait_for(all_wait)


def dump(pid, *options):
    return Stream(sprof("dump", "--jsonl", *options, "--pid", pid).stdout)


def usual_waits(run):
    counts = Counter()
    for sample in run.samples:
        counts[sample.thread, sample.waits_on] += sample.count
    return {thread: waits_on for (thread, waits_on), _ in reversed(counts.most_common())}


def can_copy_descriptors():
    return tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (5, 6)


@pytest.mark.parametrize("take", [dump, lambda pid: record("-d", "0.3", "--pid", pid)],
                         ids=["dump", "recording"])
def test_each_kind_of_object_is_named(scene, tmp_path, take):
    if not can_copy_descriptors():
        missing("Linux 5.6")
    target = scene("objects")
    port, child = target.stdout.readline().split()
    settle(target.pid, 12)
    assert usual_waits(take(target.pid)) == {
        "waits": None, "listener": f"tcp listening on 127.0.0.1:{port}",
        "client": f"tcp 127.0.0.1:{port}", "server": f"tcp 127.0.0.1 to port {port}",
        "unix-client": "unix db.sock", "pipe": "pipe", "fifo": f"{tmp_path}/jobs",
        "opener": f"{tmp_path}/unopened", "parent": f"child {child} (cat)",
        "condition": "condition work_arrived", "foreign": "futex foreign_mutex"}


def test_peers_are_named_where_descriptors_cannot_be_copied(scene):
    target = scene("objects")
    port, _ = target.stdout.readline().split()
    settle(target.pid, 12)
    text = subprocess.check_output([build_target("without.c"), "descriptors", SPROF, "dump",
                                    "--jsonl", "--pid", str(target.pid)])
    waits = usual_waits(Stream(text))
    assert (waits["client"], waits["server"], waits["unix-client"]) == (
        f"tcp 127.0.0.1:{port}", f"tcp 127.0.0.1 to port {port}", "unix socket")


def test_locks_without_an_owner_group_their_waiters_and_name_nobody(scene):
    target = scene("objects")
    settle(target.pid, 12)
    text = sprof("dump", "--pid", target.pid).stdout
    assert re.search(r"2 threads: .*\n.*\n  for condition work_arrived, whose holder is unknown",
                     text)
    assert "for futex foreign_mutex, whose holder is unknown" in text
    assert not record("-d", "0.1", "--pid", target.pid).holders


CLIENT = """
import socket, sys
for _ in range(30):
    with socket.create_connection(("127.0.0.1", int(sys.argv[1])), timeout=60) as connection:
        connection.recv(1)
"""


def test_many_connections_have_one_peer(spawn):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        live = Live(spawn, "--window", "0.005", "--", sys.executable, "-c", CLIENT, port)
        for _ in range(30):
            with server.accept()[0]:
                live.await_windows(2)
    assert {sample.waits_on for sample in live.finish().samples
            if (sample.waits_on or "").startswith("tcp")} == {f"tcp 127.0.0.1:{port}"}


def test_a_shell_waits_for_its_only_child(spawn):
    shell = start_ready(spawn, "sh", "-c", "sh -c 'echo ready; exec cat'; true")
    wait_for(lambda: re.search(r"for child \d+ \(cat\)", sprof("dump", "-p", shell.pid).stdout))
    run = record("-d", "0.5", "--pid", shell.pid)
    assert re.fullmatch(r"child \d+ \(cat\)", usual_waits(run)["sh"])


def test_a_udp_socket_has_its_present_peer(spawn, script):
    target = script("udp")
    live = Live(spawn, "--window", "0.02", "--pid", target.pid)
    with socket.socket(type=socket.SOCK_DGRAM) as one, socket.socket(type=socket.SOCK_DGRAM) as two:
        for peer in one, two:
            peer.bind(("127.0.0.1", 0))
            print(peer.getsockname()[1], file=target.stdin, flush=True)
            _, sender = peer.recvfrom(1)
            name = f"udp 127.0.0.1:{peer.getsockname()[1]}"
            live.read_until(lambda record, name=name: name in str(record))
            peer.sendto(b".", sender)


def test_brief_children_share_a_name():
    run = record("--", sys.executable, TARGETS / "waits.py", "many_children")
    names = {sample.waits_on for sample in run.samples if "child" in (sample.waits_on or "")}
    assert "child (sleep)" in names and len(names) < 30, names


def holders_of_victim(spawn, target, *options, enough=300):
    """The samples of the victim's waits, by which of the holder's two functions they went to."""
    live, seen = Live(spawn, *options, "--children", "--pid", target.pid), 0
    while seen < enough:
        entries = live.read_until(lambda record: record["type"] == "holders")["entries"]
        seen += sum(entry["count"] for entry in entries if "tid" in entry["holder"])
    live.process.terminate()
    counts = Counter()
    for entry in live.finish(None).holders:
        if "victim" in entry.names:
            known = {"culprit", "bystander"}.intersection(entry.holder.names)
            counts[known.pop() if known else "unknown"] += entry.count
    return counts


@pytest.mark.parametrize("kind", ["mutex", "rwlock", "flock", "posix", "ofd"])
def test_the_wait_goes_to_the_function_that_holds_the_lock(spawn, scene, kind):
    counts = holders_of_victim(spawn, scene("contend", kind, 50000, 80), enough=1000)
    assert counts["culprit"] >= 0.9 * counts.total(), counts


@pytest.mark.parametrize("method", ["auto", "always"])
def test_short_holds_never_blame_what_the_holder_does_in_between(spawn, scene, method):
    """Four fifths of the holder's own samples are in the bystander."""
    if method == "auto":
        need_perf()
    counts = holders_of_victim(spawn, scene("contend", "mutex", 2000, 20), "--ptrace", method,
                               enough=200)
    assert counts["bystander"] <= 0.05 * counts.total() < counts["culprit"], counts


def test_holds_that_cannot_be_sampled_are_not_given_to_the_few_that_can(scene):
    need_perf()
    run = record("--nonblocking", "-d", "1", "--pid", scene("uneven_holds").pid)
    total = sum(entry.count for entry in run.holders)
    longer = sum(entry.count for entry in run.holders if "culprit" in entry.holder.names)
    assert longer < 0.9 * total


def test_waits_too_short_to_be_seen_are_not_counted_as_cpu_time(scene):
    target = scene("contend", "mutex", 100, 80)
    run = record("-d", "1", "--pid", target.pid)
    [tid] = {sample.tid for sample in run.samples if sample.thread == "victim"}
    cpu_msec = int(Path(f"/proc/{tid}/schedstat").read_text().split()[0]) / 1e6
    assert run.count(lambda sample: sample.tid == tid and is_on_cpu(sample)) < 1.5 * cpu_msec + 100


def test_a_chain_is_followed_to_its_end(scene):
    target = scene("chain", 40)
    settle(target.pid, 43)
    run = record("-d", "0.3", "--pid", target.pid)
    assert {(entry.waits_on, entry.through, run.threads[target.pid, entry.holder.tid],
             entry.holder.waits_on, "hold_and_read" in entry.holder.names)
            for entry in run.holders} >= {
        ("mutex outer_lock", "rwlock table_lock", "third", "pipe", True),
        ("rwlock table_lock", None, "third", "pipe", True)}
    counts = Counter()
    for entry in run.holders:
        counts[entry.waits_on, "hold_and_read" in entry.holder.names] += entry.count
    assert counts["mutex outer_lock", True] > 10 * counts["mutex outer_lock", False]
    assert counts["mutex outer_lock", True] > 20 * counts["rwlock table_lock", True]


def test_readers_are_not_guessed(scene):
    target = scene("readers")
    settle(target.pid, 2)
    assert {(entry.holder.tid, *entry.holder.names)
            for entry in record("-d", "0.2", "--pid", target.pid).holders} == {
        (None, "[held by readers, which the lock does not record]")}


@pytest.mark.parametrize("kind, expected", [
    ("rwlock", r"\(left\) waits for rwlock 0x\w+, held by \d+ \(right\); the lock is table_lock"),
    ("join", r"\(left\) waits for the end of thread \d+ \(right\)"),
    ("flock", r"\(left\) waits for file lock /.*/lock, held by process \d+"),
    ("mutex", r"(\d+) \((left|right)\) waits for mutex 0x\w+, held by \1 "),
])
def test_cycles_through_two_kinds_of_lock(spawn, tmp_path, kind, expected):
    if kind == "mutex":
        target = start_ready(spawn, build_target("waits.c"), "self_deadlock")
        settle(target.pid, 2)
    else:
        target = start_ready(spawn, build_target("waits.c"), "deadlock", kind, cwd=tmp_path)
        settle(target.pid, 3)
    cycle = re.search(r"Deadlock:\n((?:  .*\n)+)", sprof("dump", "-p", target.pid).stdout)[1]
    assert re.search(expected, cycle), cycle
    assert kind == "mutex" or re.search(r"\(right\) waits for mutex .* \(left\)", cycle), cycle


def test_a_recording_marks_a_deadlock(spawn, scene):
    target = scene("deadlock", "rwlock")
    Live(spawn, "--pid", target.pid).read_until(
        lambda record: record["type"] == "holders" and record["entries"][0].get("deadlocked"))


def test_a_cycle_of_processes_and_a_holder_that_is_not_recorded(scene, tmp_path):
    target = scene("file_deadlock")
    wait_for(lambda: sum(lock.deadlocked for lock in dump(target.pid, "--children").locks) == 2)
    [lock] = dump(target.pid).locks
    assert (lock.name, lock.deadlocked) == (f"file lock {tmp_path}/b", False)
    assert Path(f"/proc/{lock.owner_pid}/stat").read_text().split()[3] == str(target.pid)


def test_a_cycle_with_a_timeout_is_said_to_end(script):
    target = script("timed_cycle")
    wait_for(lambda: sorted(lock.timed for lock in dump(target.pid).locks if lock.deadlocked)
             == [False, True])
    assert sprof("dump", "-p", target.pid).stdout.count("until a timeout") == 1
    holders = record("-d", "0.5", "--pid", target.pid).holders
    assert holders and not any(entry.deadlocked for entry in holders)


def test_a_file_lock_that_a_child_could_release_is_no_deadlock(script):
    target = script("inherited_lock")
    [lock] = wait_for(lambda: dump(target.pid, "--children").locks)
    assert not lock.deadlocked


def test_a_cycle_through_one_of_two_shared_locks(script):
    target = script("shared_lock")
    wait_for(lambda: sum(lock.deadlocked for lock in dump(target.pid, "--children").locks) == 2)


def test_under_contention_each_waiter_has_its_mutex_and_none_is_deadlocked(scene):
    target = scene("crowd")
    waiters = []
    while len(waiters) < 100:
        run = dump(target.pid)
        assert not any(lock.deadlocked for lock in run.locks)
        waiters += [sample.waits_on for sample in run.samples
                    if sample.thread == "fighter" and sample.syscall == "futex"]
    assert set(waiters) == {"mutex db_lock"}


SCRIPT = """
import ctypes, sys, threading
def holds_it():
    print("ready", flush=True)
    ctypes.PyDLL(None).pause()  # keeps the GIL
threading.Thread(target=sys.stdin.read, name="other").start()
holds_it()
"""


def test_the_holder_of_the_gil_and_source_lines(spawn, tmp_path):
    script = tmp_path / "job.py"
    script.write_text(SCRIPT)
    target = start_ready(spawn, sys.executable, script)
    wait_for(lambda: dump(target.pid).gil_holders and state_of(target.pid) == "S")
    text = wait_for(lambda: re.search(
        r"\(MainThread\): waiting in \w+, holds the GIL\n.*holds_it  at .*job.py:5\n(.*)\n",
        sprof("dump", "-p", target.pid).stdout))
    assert text[1].strip() == "ctypes.PyDLL(None).pause()  # keeps the GIL"

    script.write_text("# another program\n" * 10)
    os.utime(script, (0, script.stat().st_mtime + 1))
    text = sprof("dump", "-p", target.pid).stdout
    assert "another program" not in text and text.count("changed since the process started") == 1
