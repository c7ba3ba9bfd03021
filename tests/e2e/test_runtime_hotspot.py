"""What is HotSpot's own. test_runtimes.py has what holds for every runtime."""

import os
import random
import re
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from harness import TARGETS, build_target, sprof, tool, wait_for
from live import Live, need_perf, state_of
from runtimes import (Runtime, chain_of, dump_until, each_version, has_function, is_joined,
                      java_classes, places, record_enough, record_late, record_until, start,
                      versions)
from stream import Stream

SOURCE = TARGETS / "Jvm.java"
SYSTEM, NEWEST = Runtime("java", "system"), Runtime("java", "25")
KEEPER = "the keeper of two locks 世𝑥"
ALL = os.environ.get("SPROF_ALL_VERSIONS")


def play(spawn, runtime, scene, *options):
    return start(spawn, *runtime.command(scene, script=SOURCE, options=["-Xmx64m", *options]))


def variants(*usual, others=()):
    """Pairs of a version and its options. `make check-runtimes` has each option on each version."""
    every = [(runtime, options) for runtime in versions("java")
             for options in dict.fromkeys([*(options for _, options in usual), *others])]
    return pytest.mark.parametrize("runtime, options", every if ALL else usual, ids=str)


def line_of(comment):
    return 1 + [comment in line for line in SOURCE.read_text().splitlines()].index(True)


def check_locks(spawn, runtime, *options):
    target = play(spawn, runtime, "locks", *options)
    waits = {"wants the class é": "monitor Jvm.class", "wants the lock": "lock ReentrantLock",
             "counts down": "park on CountDownLatch", "awaits mail": "notify of Jvm$Mailbox",
             "pays": "monitor Jvm$Ledger", "audits": "monitor Jvm$Account"}
    holders = {"wants the class é": KEEPER, "wants the lock": KEEPER, "joins": KEEPER,
               "pays": "audits", "audits": "pays"}
    run = dump_until(target.pid, lambda run: len(run.locks) >= len(holders) and waits.items() <= {
        sample.thread: sample.waits_on for sample in run.samples}.items())
    assert holders == {lock.thread: run.threads[lock.pid, lock.owner_tid]
                       for lock in run.locks if lock.thread in holders}
    assert {lock.thread for lock in run.locks if lock.deadlocked} == {"pays", "audits"}
    assert not any(lock.timed for lock in run.locks)
    return target


@each_version("java")
def test_threads_have_whole_names_and_locks_their_holders(spawn, runtime):
    live = Live(spawn, "--pid", check_locks(spawn, runtime).pid)
    live.read_until(lambda record: record["type"] == "holders"
                    and any(entry.get("deadlocked") for entry in record["entries"]))
    live.await_windows(2)
    live.process.send_signal(signal.SIGINT)
    run = live.finish()
    assert any("Jvm.keep" in entry.holder.names for entry in run.holders
               if entry.waits_on == "monitor Jvm.class")
    assert "DEADLOCK: Threads waited" in sprof("report", input="".join(run.lines)).stdout


@pytest.mark.parametrize("runtime, options", [
    (NEWEST, "-XX:+UseZGC"), (NEWEST, "-XX:+UseCompactObjectHeaders -Xshare:off"),
    (SYSTEM, "-XX:-UseCompressedOops -XX:-UseCompressedClassPointers")], ids=str)
def test_other_shapes_of_objects(spawn, runtime, options):
    check_locks(spawn, runtime, *options.split())


CALLS = ["Jvm.calls", "Jvm.{side}_1", "Jvm.take", "Jvm${Side}.take", "Jvm.{side}_2", "Jvm.{side}_3"]
NO_INLINING = "-XX:-Inline"
ALTERNATING = "-XX:CompileCommand=quiet -XX:CompileCommand=exclude,Jvm::*_2 " \
              "-XX:CompileCommand=exclude,Jvm::take"


def is_possible(sample):
    names = [name for name in reversed(sample.names) if re.match(r"Jvm\W(?!main)", name)]
    paths = [[name.format(side=side, Side=side.title()) for name in CALLS]
             for side in ("left", "right")]
    return (any(names == path[:len(names)] for path in paths)
            or names[:2] == ["Jvm.calls", "Jvm.take"] and not chain_of(sample))


@variants((SYSTEM, ALTERNATING), (NEWEST, ALTERNATING), (SYSTEM, NO_INLINING),
          others=["-Xint", "-XX:TieredStopAtLevel=1", "-XX:+PreserveFramePointer -XX:-Inline"])
def test_each_instruction_of_a_call_has_its_true_stack(spawn, runtime, options):
    target = play(spawn, runtime, "calls", "-Xbatch", *options.split())
    run = record_enough(spawn, target.pid, lambda run: run.count() > 2000 and run.count(
        lambda sample: len(chain_of(sample)) == 3) > 20, "--mode=cpu", "--interval=200us")
    own = [sample for sample in run.samples if sample.thread == "main"]
    assert not [sample.names for sample in own
                if not sample.truncated and (is_joined(sample) or not is_possible(sample))]
    assert run.stats.get("runtime_frames_lost", 0) < 0.03 * run.count()


@variants((SYSTEM, "-XX:-TieredCompilation"), (NEWEST, "-XX:TieredStopAtLevel=1"))
def test_a_frame_that_awaits_deoptimization_keeps_its_inlined_methods(spawn, runtime, options):
    target = play(spawn, runtime, "deoptimized", "-Xbatch", "-XX:CompileCommand=quiet",
                  "-XX:CompileCommand=compileonly,Jvm*::*", options)
    run = dump_until(target.pid, lambda run: any(
        sample.state == "waiting" and "java.io.FileInputStream.read" in sample.names
        for sample in run.samples))
    [main] = [sample for sample in run.samples if sample.thread == "main"]
    assert not main.truncated
    assert [place for place in places(main, "java") if re.search("inlined|compiled", place[0])] == [
        ["Jvm.inlined", "Jvm.java", line_of("inlined calls")],
        ["Jvm.compiled", "Jvm.java", line_of("compiled calls")]]


def plugins_and_hosts(run):
    found = (re.findall(r"(?:Plugin|host)(\d)", " ".join(sample.names)) for sample in run.samples)
    return {tuple(digits) for digits in found if len(digits) == 2}


def test_a_sample_that_is_read_after_its_class_was_replaced(spawn):
    need_perf()
    target = play(spawn, SYSTEM, "reload", "-XX:+UseSerialGC", "-Xbatch")
    pairs = plugins_and_hosts(record_late(spawn, target.pid))
    assert pairs and all(plugin == host for plugin, host in pairs), pairs


@variants((SYSTEM, "-Xint"), (NEWEST, "-Xbatch"))
def test_an_unloaded_class_leaves_no_name_behind(spawn, runtime, options):
    target = play(spawn, runtime, "reload", "-XX:+UseSerialGC", options)
    pairs, count = set(), 800
    while len(pairs) < 3:
        pairs |= plugins_and_hosts(record_until(spawn, target.pid, count, "--interval=500us"))
        count *= 2
    assert pairs == {("1", "1"), ("2", "2"), ("3", "3")}


def test_a_thread_that_waits_for_the_collector(spawn):
    live = Live(spawn, "--pid", play(spawn, SYSTEM, "collect", "-XX:+UseSerialGC").pid)
    live.await_name("<GC>")
    live.await_windows(2)
    live.process.send_signal(signal.SIGINT)
    collecting = [sample for sample in live.finish().samples if "<GC>" in sample.names]
    assert len({sample.tid for sample in collecting}) == 1
    assert all(sample.names[0] == "<GC>" and "Jvm.collect" in sample.names for sample in collecting)


def test_a_virtual_thread_stands_on_its_carrier(spawn):
    run = record_until(spawn, play(spawn, NEWEST, "virtual").pid, 500, "--interval=500us")
    working = [sample for sample in run.samples if has_function(sample, "mounted")]
    assert any("[frames in the heap]" in sample.names for sample in working)
    astray = [sample for sample in working if "ForkJoinWorkerThread" not in sample.names[-1]]
    assert all(sample.truncated for sample in astray) and len(astray) < len(working) / 4


def test_threads_that_end_before_their_samples_are_walked(spawn):
    need_perf()
    run = record_until(spawn, play(spawn, SYSTEM, "brief").pid, 800, "--interval=500us")
    assert run.count(lambda sample: has_function(sample, "work")) > 50
    assert run.share(lambda sample: "[unknown frame]" in sample.names) < 0.02


def libjvm_of(runtime):
    home = runtime.program.resolve().parents[1]
    return home / "lib/server/libjvm.so"


@variants((SYSTEM, "-Xint"), (SYSTEM, "-Xcomp"))
def test_jni_both_ways_in_a_renamed_and_embedded_jvm(spawn, tmp_path, runtime, options):
    # From 24 it starts under no other name.
    name = "libjvm.so" if runtime.version in ("24", "25") else "engine.bin"
    original, renamed = libjvm_of(runtime), tmp_path / "lib/server" / name
    renamed.parent.mkdir(parents=True)
    shutil.copy(original, renamed)
    for path in original.parents[1].iterdir():
        if path.name != "server":
            (tmp_path / "lib" / path.name).symlink_to(path)
    include = libjvm_of(SYSTEM).parents[2] / "include"
    host = build_target("embedded_jvm.c", f"-I{include}", f"-I{include}/linux", "-ldl")
    libraries = {**os.environ, "LD_LIBRARY_PATH": str(runtime.program.parents[1] / "lib")}
    target = start(spawn, host, renamed, f"-Djava.class.path={java_classes(SOURCE)}", options,
                   "-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,Jvm::*",
                   env=libraries)

    def main_thread(function, *options):
        def found(run):
            return [sample for sample in run.samples
                    if sample.state == "waiting" and function in sample.names]
        return found(dump_until(target.pid, found, *options))[0]

    calls = ["wait_in_c", "Jvm.waitInC", "Jvm.calledBack", "through_c", "Jvm.throughC",
             "Jvm.embedded", "main"]
    thread = main_thread("wait_in_c", "--frames=mixed")
    assert [name for name in thread.names if name in calls] == calls and not thread.truncated
    assert ["Jvm.waitInC", "<built-in>", 0] in places(thread, "java")

    print(file=target.stdin, flush=True)
    thread = main_thread("opaque_call", "--frames=mixed")
    assert thread.names[thread.names.index("opaque_call") + 1:][:2] == [
        "[native frames lost]", "Jvm.waitInC"]
    thread = main_thread("Jvm.waitInC")
    assert thread.names == [name for name in calls if "Jvm" in name] and not thread.truncated


class Memory:
    """Of a JVM that is stopped from now on."""

    def __init__(self, pid):
        os.kill(pid, signal.SIGSTOP)
        wait_for(lambda: all(state_of(tid) == "T" for tid in os.listdir(f"/proc/{pid}/task")))
        self.path = f"/proc/{pid}/mem"
        self.maps = [line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]

    def read(self, address, size):
        with open(self.path, "rb", buffering=0) as file:
            return os.pread(file.fileno(), size, address)

    def write(self, changes):
        with open(self.path, "r+b", buffering=0) as file:
            for address, data in changes:
                os.pwrite(file.fileno(), data, address)

    def word(self, address):
        return int.from_bytes(self.read(address, 8), "little")

    def static(self, member):
        """Where a static member is, and the row of libjvm's table that says so."""
        library = next(line for line in self.maps if line[-1].endswith("libjvm.so"))
        symbols = subprocess.check_output([tool("nm"), "-D", library[-1]], text=True)
        value = {name: self.word(int(library[0].partition("-")[0], 16) + int(address, 16))
                 for address, name in re.findall(r"^(\w+) \w gHotSpotVMStruct(\w+)", symbols, re.M)}
        row = value["s"]
        while not self.read(self.word(row + value["EntryFieldNameOffset"]), 64).startswith(
                member.encode() + b"\0"):
            row += value["EntryArrayStride"]
        return self.word(row + value["EntryAddressOffset"]), row + value["EntryFieldNameOffset"]


def test_an_unknown_version_or_layout_is_said_once(spawn):
    target = play(spawn, SYSTEM, "locks")
    memory = Memory(target.pid)
    version, name = memory.static("_vm_major_version")[0], memory.static("_heaps")[1]
    for address, data, said in [(version, struct.pack("<i", 99), "is Java 99;"),
                                (name, struct.pack("<Q", memory.word(name) + 1), "CodeCache::"),
                                (memory.static("_heaps")[0], bytes(8), "layout of CodeCache;")]:
        before = memory.read(address, len(data))
        memory.write([(address, data)])
        run = Stream(sprof("dump", "--jsonl", "--pid", target.pid).stdout)
        [notice] = [error for error in run.errors if error["code"] == "hotspot_unsupported"]
        assert said in notice["message"]
        languages = {frame["lang"] for frame in run.frames.values()}
        assert "native" in languages and "java" not in languages
        memory.write([(address, before)])


def test_garbage_costs_frames_and_is_counted(spawn):
    target = play(spawn, SYSTEM, "locks", "-Xcomp", "-XX:TieredStopAtLevel=1",
                  "-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,Jvm::*")
    dump_until(target.pid, lambda run: len(run.locks) >= 5)
    memory, chance = Memory(target.pid), random.Random(1)

    # Whatever the stacks point to: methods, code, threads and monitors.
    ranges = [range(*(int(end, 16) for end in line[0].split("-")))
              for line in memory.maps if line[1].startswith("rw") and len(line) == 5]
    pointers = set()
    for tid in os.listdir(f"/proc/{target.pid}/task"):
        sp = int(Path(f"/proc/{tid}/syscall").read_text().split()[-2], 16)
        pointers |= {word for word, in struct.iter_unpack("<Q", memory.read(sp, 3072))
                     if abs(word - sp) > 1 << 20 and any(word in each for each in ranges)}
    lost = 0
    for _ in range(6):
        places = {(pointer + chance.randrange(-64, 64)) // 8 * 8
                  for pointer in chance.choices(sorted(pointers), k=len(pointers))}
        memory.write((place, chance.choice([chance.randbytes(8), b"\xff" * 8,
                                            struct.pack("<Q", chance.choice(list(places)))]))
                     for place in places if any(place in each for each in ranges))
        run = Stream(sprof("dump", "--jsonl", "--pid", target.pid).stdout)
        unknown = sum(sample.names.count("[unknown frame]") for sample in run.samples)
        assert run.stats.get("runtime_frames_lost", 0) >= unknown
        lost += unknown
    assert lost > 0
