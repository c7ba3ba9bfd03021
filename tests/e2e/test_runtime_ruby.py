"""Ruby's threads, global lock, collector and YJIT, and builds and memory that are not as usual."""

import os
import random
import re
import struct
from pathlib import Path

import pytest

from harness import TARGETS, build_target, sprof
from live import Live, within
from runtimes import (Runtime, chain_of, dump_until, has_of_each, is_joined, places, record_enough,
                      record_until, start, versions)
from stream import Stream

SYSTEM, NEWEST = Runtime("ruby", "system"), Runtime("ruby", "4.0")
each_layout = pytest.mark.parametrize("runtime", versions("ruby")[1:], ids=str)
each_scheduler = pytest.mark.parametrize("runtime", [SYSTEM, NEWEST], ids=str)
SPINNERS = within("Object#first_spinner"), within("Object#second_spinner")
only_x86_64 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs x86-64")


def play(spawn, runtime, *scene, options=(), **how):
    return start(spawn, *runtime.command(*scene, script=TARGETS / "ruby_scenes.rb",
                                         options=["--disable-gems", *options]), **how)


def functions(sample):
    return [function for function, _, _ in places(sample, "ruby")]


def library_of(pid):
    """Its path, and the address that it starts at."""
    address, path = re.search(r"^(\w+)-.* (/\S*libruby\S*)$",
                              Path(f"/proc/{pid}/maps").read_text(), re.M).groups()
    return Path(path), int(address, 16)


@each_layout
def test_each_thread_has_its_name_and_its_own_stack(spawn, runtime):
    target = play(spawn, runtime, "threads")
    run = dump_until(target.pid, lambda run: all(each.state == "waiting" for each in run.samples),
                     "--frames=mixed")
    started = ["block in Object#threads", "block in Object#start"]
    stacks = {sample.thread: functions(sample) for sample in run.samples}
    assert stacks["a name that is longer than the kernel's"] == [
        "Thread::Queue#pop", "Object#in_queue", *started]
    assert stacks["reader"] == ["IO#read", "Object#in_read", *started]
    assert stacks["fiber"] == ["Kernel#sleep", "Object#in_fiber",
                               "block (2 levels) in Object#threads"]
    assert stacks["enumerator"][2:] == ["Array#each", "block (2 levels) in Object#threads",
                                        "Enumerator::Generator#each", "Enumerator#each"]
    assert "marker" not in {frame["lang"] for frame in run.frames.values()}
    assert "GIL" not in {sample.waits_on for sample in run.samples}

    # Before 3.3, a new thread gets the kernel thread of one that has ended.
    live = Live(spawn, "--pid", target.pid)
    live.await_windows()
    print(file=target.stdin, flush=True)
    live.await_name("Object#in_reused_thread")


@each_scheduler
def test_a_child_of_a_thread(spawn, runtime):
    target = play(spawn, runtime, "forked")
    dump_until(target.said, lambda run: any(
        functions(sample)[:2] == ["IO#gets", "Object#in_child"] and sample.tid == target.said
        for sample in run.samples))
    target.stdin.close()
    target.wait()


@each_layout
def test_the_holder_of_the_global_lock(spawn, runtime):
    def spins(sample):
        return sample.thread in ("first", "second") and (
            f"Object#{sample.thread}_spinner" in sample.names)

    def waits(run):
        return [entry for entry in run.holders if entry.waits_on == "GIL" and entry.holder.tid]

    target = play(spawn, runtime, "contend")
    run = record_enough(spawn, target.pid, has_of_each(20, *SPINNERS), "--mode=gil")
    assert run.count(spins) > 0.8 * run.count(functions)
    assert run.share(lambda sample: sample.thread in ("first", "second")) > 0.8

    run = record_enough(spawn, target.pid, lambda run: sum(each.count for each in waits(run)) > 50)
    assert {each.thread for each in run.samples if each.waits_on == "GIL"} <= {"first", "second"}
    assert {run.threads[target.pid, each.holder.tid] for each in waits(run)} <= {"first", "second"}
    assert any("Object#spin" in each.holder.names for each in waits(run))

    dump_until(target.pid, lambda run: any(sample.tid == holder.tid and spins(sample)
                                           for holder in run.gil_holders for sample in run.samples))


@each_scheduler
def test_the_threads_of_another_ractor(spawn, runtime):
    """From 3.3 they share kernel threads."""
    target = play(spawn, runtime, "ractors")
    run = record_enough(spawn, target.pid, has_of_each(50, *SPINNERS), "--mode=gil")
    assert run.count(within("Object#spin")) > 0.8 * run.count(functions)


@each_layout
def test_the_collector_is_a_leaf_of_the_thread_that_runs_it(spawn, runtime):
    target = play(spawn, runtime, "collect")
    run = record_enough(spawn, target.pid, has_of_each(20, within("<GC>")))
    collecting = [sample for sample in run.samples if "<GC>" in sample.names]
    assert all(each.names[0] == "<GC>" and "Object#allocate" in each.names for each in collecting)
    assert run.count(within("<GC>")) < 0.9 * run.count(within("Object#allocate"))


@each_scheduler
def test_code_that_is_freed_or_moved_gives_no_stale_name(spawn, runtime):
    def rounds(run):
        return {(name, path, line, sample.names[at + 1]) for sample in run.samples
                for at, frame in enumerate(sample.frames)
                if frame["lang"] == "ruby" and "run_" in frame["func"]
                for name, path, line in [(frame["func"], frame["path"], frame["line"])]}

    target = play(spawn, runtime, "replace")
    run = record_enough(spawn, target.pid, lambda run: len(rounds(run)) >= 80, "--interval=500us")
    for name, path, line, caller in rounds(run):
        number = int(name.rpartition("_")[2])
        assert (name, path) == (f"Round{number}#run_{number}", f"round_{number}.rb")
        assert caller == ("Object#odd" if number % 2 else "Object#even")
        assert 1 <= line - number <= 3


@only_x86_64
@each_scheduler
def test_yjit_joins_no_chains(spawn, runtime):
    target = start(spawn, *runtime.command("chains", options=["--disable-gems", "--yjit"]))
    run = record_until(spawn, target.pid, 2000, "--interval=200us")
    assert not [sample.names for sample in run.samples if is_joined(sample)]
    assert run.share(lambda sample: len(chain_of(sample)) == 3) > 0.5


@only_x86_64
@each_scheduler
def test_a_walk_crosses_the_code_of_yjit(spawn, runtime):
    options = ["--disable-gems", "--yjit", "--yjit-call-threshold=1"]
    target = start(spawn, *runtime.command("backtrace", options=options))
    run = dump_until(target.pid, lambda run: any(
        sample.state == "waiting" and places(sample, "ruby")[1:] == target.said
        for sample in run.samples), "--frames=mixed")
    assert {frame["lang"] for frame in run.frames.values()} == {"ruby", "native"}
    assert not any(sample.truncated for sample in run.samples)


@only_x86_64
def test_yjit_at_work_is_the_compiler(spawn):
    target = play(spawn, NEWEST, "compile", options=["--yjit", "--yjit-call-threshold=1"])
    run = record_enough(spawn, target.pid,
                        has_of_each(20, within("<compiler>"), within("Object#work")), "--mode=cpu")
    working = [sample.count * (sample.names[0] == "Object#work") for sample in run.samples]
    assert sum(working) > 0.8 * run.count(within("Object#work")), "the marker outlasts the compiler"


def test_a_stack_that_is_too_deep_keeps_its_leaves(spawn):
    target = play(spawn, SYSTEM, "deep", 20_000,
                  env={**os.environ, "RUBY_THREAD_VM_STACK_SIZE": str(8 << 20)})
    [thread] = dump_until(target.pid, lambda run: run.count(within("IO#gets"))).samples
    assert thread.truncated and thread.names[1:] == ["Object#descend"] * (2 ** 14 - 1)


def embed(spawn, library, **how):
    code = "def embedded = [1].each { puts 'ready'; $stdout.flush; $stdin.gets }; embedded"
    return start(spawn, build_target("ruby_embedder.c", "-pthread"), library, code, **how)


@pytest.fixture
def newest_library(spawn):
    return library_of(play(spawn, NEWEST, "deep", 0).pid)[0]


def test_a_stripped_and_renamed_library_in_another_program(spawn, tmp_path, newest_library):
    copy = tmp_path / "libengine.so"
    assert spawn("strip", "-o", copy, newest_library).wait() == 0
    target = embed(spawn, copy, env={**os.environ, "LD_LIBRARY_PATH": str(newest_library.parent)})
    run = dump_until(target.pid, lambda run: run.count(within("IO#gets")), "--frames=mixed")
    [thread] = [sample for sample in run.samples if functions(sample)]
    assert thread.tid != target.pid and not thread.truncated and not run.errors
    assert functions(thread)[:4] == ["IO#gets", "block in Object#embedded", "Array#each",
                                     "Object#embedded"]
    assert "marker" not in {frame["lang"] for frame in thread.frames}


@pytest.mark.parametrize("version, complaint", [("9.9.9", "Ruby 9.9.9;"),
                                                ("3.4.0", "Ruby 3.4.0 with an unknown layout")])
def test_an_unknown_version_or_layout_is_said_once(spawn, tmp_path, version, complaint):
    library, _ = library_of(play(spawn, SYSTEM, "deep", 0).pid)
    copy = tmp_path / "libruby.so"
    copy.write_bytes(re.sub(rb"\x003\.1\.\d\0", f"\0{version}\0".encode(), library.read_bytes()))
    target = embed(spawn, copy)
    run = record_enough(spawn, target.pid, has_of_each(1, within("rb_vm_exec")))
    [notice] = run.errors
    assert notice["code"] == "ruby_unsupported" and complaint in notice["message"]
    assert "ruby" not in {frame["lang"] for frame in run.frames.values()}


class Memory:
    """That of the system's Ruby, which exports the pointer to its VM."""

    def __init__(self, spawn, pid):
        self.fd = os.open(f"/proc/{pid}/mem", os.O_RDWR)
        library, base = library_of(pid)
        symbols = spawn("nm", "-D", library).stdout.read()
        self.vm = self[base + int(re.search(r"(\w+) B ruby_current_vm_ptr", symbols)[1], 16)]

    def __getitem__(self, address):
        return struct.unpack("Q", os.pread(self.fd, 8, address))[0]

    def __setitem__(self, address, word):
        os.pwrite(self.fd, struct.pack("Q", word), address)


def test_garbage_costs_a_frame_and_is_counted(spawn):
    target = play(spawn, SYSTEM, "deep", 40)
    dump_until(target.pid, lambda run: run.count(within("IO#gets")))
    memory = Memory(spawn, target.pid)
    thread = memory[memory.vm + 40]
    context = memory[thread + 40]
    frames = [memory[context + 16] + 64 * depth for depth in range(42)]
    body = memory[memory[frames[1] + 16] + 16]
    method = memory[memory[frames[1] + 32] - 16]

    memory[frames[10] + 16] = frames[10]  # no iseq
    memory[frames[20] + 32] = 8  # no environment
    memory[frames[30]] = 8  # no instruction
    run = Stream(sprof("dump", "--jsonl", "--pid", target.pid).stdout)
    [sample] = run.samples
    assert [at for at, name in enumerate(sample.names) if name == "[unknown frame]"] == [10, 20]
    assert sample.names.count("Object#descend") == 39 and sample.names[-1] == "<main>"
    assert sample.frames[30]["line"] == 0 < sample.frames[29]["line"]
    assert (run.stats["runtime_frames_lost"], run.stats["runtime_lines_lost"]) == (2, 1)

    areas = [(frames[0], 42 * 64), (memory[context], 2048), (body, 192), (method, 40),
             (memory[body + 80], 40), (memory[body + 144], 48), (memory[method + 32], 40),
             (context, 56), (thread, 360), (memory[thread + 24], 600)]
    choice = random.Random(18)
    for _ in range(12):
        places_hit = [start + choice.randrange(size // 8) * 8 for start, size in areas
                      for _ in range(1 + size // 256) if choice.random() < 0.6]
        saved = {address: memory[address] for address in places_hit}
        for address in saved:
            flipped = saved[address] ^ 1 << choice.randrange(48)
            memory[address] = choice.choice([0, 2 ** 64 - 1, 2 ** 40, address, flipped,
                                             choice.choice(frames)])
        assert Stream(sprof("dump", "--jsonl", "--frames=mixed", "--pid", target.pid).stdout).end
        for address, word in saved.items():
            memory[address] = word
    os.close(memory.fd)
