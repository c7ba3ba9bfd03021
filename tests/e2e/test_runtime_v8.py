"""What is V8's own: its tiers, its moving collector, workers, and code that is not JavaScript."""

import json
import os
import random
import re
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from harness import TARGETS, build_target, sprof
from runtimes import (Runtime, chain_of, dump_until, each_version, has_function, is_joined,
                      places, record_late, record_until, start, versions)
from stream import Stream

LANG = "javascript"
BUSY = TARGETS / "node_busy.js"
SYSTEM, NEWEST = Runtime("node", "system"), versions("node")[-2]
TIER_OPTIONS = {"interpreter": ["--no-sparkplug", "--no-opt", "--no-maglev"],
                "baseline": ["--always-sparkplug", "--no-opt", "--no-maglev"],
                "maglev": ["--no-turbofan", "--no-maglev-inlining"],
                "turbofan": ["--no-turbo-inlining"]}


def record_busy(spawn, runtime, way, count, *options):
    target = start(spawn, *runtime.command(way, script=BUSY, options=options))
    run = record_until(spawn, target.pid, count, "--interval=250us")
    target.kill()
    return run


def line_with(text):
    return next(number for number, line in enumerate(BUSY.read_text().splitlines(), 1)
                if text in line)


def own_places(sample):
    return [place for place in places(sample, LANG)
            if not place[1].startswith(("node:", "<built-in>"))]


def check_tiers(target):
    """As compiled, after the collector has moved things, and after the code was given up."""
    statuses = []
    for state in range(3):
        if state > 0:
            print(file=target.stdin, flush=True)
            target.said = json.loads(target.stdout.readline().partition(" ")[2])
        run = dump_until(target.pid, lambda run: any(
            sample.state == "waiting" and has_function(sample, "readSync")
            for sample in run.samples))
        [thread] = [sample for sample in run.samples if sample.tid == target.pid]
        assert own_places(thread)[1:] == target.said["backtrace"] and not thread.truncated
        statuses.append(target.said["tiers"])
    assert len(set(statuses[0])) >= 3 and statuses[2][3] != statuses[0][3]


def tiers_command(runtime, script=TARGETS / "node_tiers.mjs"):
    return runtime.command(script=script, options=["--allow-natives-syntax", "--expose-gc",
                                                   "--compact-on-every-full-gc"])


@each_version("node")
def test_frames_of_every_tier_are_those_of_its_own_backtrace(spawn, tmp_path, runtime):
    script = shutil.copy(TARGETS / "node_tiers.mjs", tmp_path / "ü 100%.mjs")
    check_tiers(start(spawn, *tiers_command(runtime, script)))


def test_a_renamed_and_deleted_program(spawn, tmp_path):
    """V8 cannot map its built-in code from such a file again, so it runs a copy."""
    with open(shutil.copy(SYSTEM.program, tmp_path / "server"), "rb") as program:
        os.unlink(program.name)
        check_tiers(start(spawn, f"/proc/self/fd/{program.fileno()}", *tiers_command(SYSTEM)[1:],
                          pass_fds=[program.fileno()]))


def preloading(runtime, library):
    """The environment in which the runtime has another copy of its library."""
    return {**os.environ, "LD_PRELOAD": library, "LD_LIBRARY_PATH": library_of(runtime).parent}


def library_of(runtime):
    [library] = runtime.program.parent.parent.glob("lib/libnode.so.*")
    return library


def test_a_stripped_library(spawn, tmp_path):
    subprocess.run(["strip", "-o", tmp_path / "engine.so", library_of(NEWEST)], check=True)
    target = start(spawn, *tiers_command(NEWEST), env=preloading(NEWEST, tmp_path / "engine.so"))
    assert "libnode" not in Path(f"/proc/{target.pid}/maps").read_text()
    check_tiers(target)


def offset_in(elf_header, address):
    start, _, count = struct.unpack_from("<32xQ14xHH", elf_header)
    segments = struct.iter_unpack("<I4xQQ8xQ16x", elf_header[start:start + 56 * count])
    return next(offset + address - first for kind, offset, first, size in segments
                if kind == 1 and 0 <= address - first < size)


def test_a_layout_that_does_not_fit_is_said_once(spawn, tmp_path):
    library = shutil.copy(library_of(NEWEST), tmp_path / "engine.so")
    symbols = subprocess.run(["nm", "-D", library], capture_output=True, text=True).stdout
    address = int(re.search(r"^(\w+) . v8dbg_class_JSFunction__shared__", symbols, re.M)[1], 16)
    with open(library, "r+b") as file:
        os.pwrite(file.fileno(), bytes([8]), offset_in(file.read(4096), address))
    target = start(spawn, *NEWEST.command("lines", script=BUSY, options=TIER_OPTIONS["baseline"]),
                   env=preloading(NEWEST, library))
    run = record_until(spawn, target.pid, 1000, "--interval=250us")
    assert [error["code"] for error in run.errors].count("v8_unsupported") == 1
    assert not run.count(lambda sample: places(sample, LANG))
    assert run.share(lambda sample: "node::Start" in sample.names) > 0.5


@pytest.mark.parametrize("runtime, tier", [
    (NEWEST, "interpreter"), (NEWEST, "baseline"),
    *((runtime, "maglev") for runtime in versions("node")
      if runtime.version in ("24", "25", "26"))], ids=str)
def test_lines_of_running_code(spawn, runtime, tier):
    check_lines(record_busy(spawn, runtime, "lines", 600, *TIER_OPTIONS[tier]))


def check_lines(run):
    most, rest = (run.count(lambda sample: ["lines", str(BUSY), line_with(text)]
                            in places(sample, LANG)) for text in ("three quarters", "one quarter"))
    assert most + rest > 0.95 * run.count(lambda sample: has_function(sample, "lines"))
    assert most / (most + rest) == pytest.approx(0.75, abs=0.15)


@pytest.mark.parametrize("runtime, tier", [
    (NEWEST, "interpreter"), (NEWEST, "baseline"), (NEWEST, "maglev"), (SYSTEM, "turbofan")],
    ids=str)
def test_short_calls_keep_their_callers(spawn, runtime, tier):
    run = record_busy(spawn, runtime, "calls", 1000, *TIER_OPTIONS[tier])
    assert not [sample.names for sample in run.samples if is_joined(sample)]
    assert not [sample.names for sample in run.samples
                if chain_of(sample) and "calls" not in sample.names]
    assert run.share(chain_of) > 0.25
    assert run.share(lambda sample: "[unknown frame]" in sample.names) < 0.01


def test_closures_that_are_gone_before_their_sample_is_read(spawn):
    run = record_busy(spawn, SYSTEM, "closures", 2000, "--max-semi-space-size=1",
                      "--no-turbo-inlining")
    assert run.share(chain_of) > 0.25
    assert run.share(lambda sample: "[unknown frame]" in sample.names) < 0.05
    assert not [sample.names for sample in run.samples
                if is_joined(sample) and "[unknown frame]" not in sample.names]


@pytest.mark.parametrize("runtime", [SYSTEM, NEWEST], ids=str)
def test_a_worker_and_what_is_not_javascript(spawn, runtime):
    run = record_busy(spawn, runtime, "variety", 3000)
    for leaf, caller in [("<GC>", "allocate"), ("<compiler>", "compile"), ("<regexp>", "match"),
                         ("<wasm>", "assembly")]:
        assert run.count(lambda sample: sample.names[0] == leaf and caller in sample.names), leaf
    assert run.share(lambda sample: "[unknown frame]" in sample.names) < 0.01
    check_lines(run)
    assert all(sample.tid != sample.pid for sample in run.samples if "lines" in sample.names)


def checked_generations(run):
    seen = set()
    for sample in run.samples:
        for function, path, line in places(sample, LANG):
            if found := re.fullmatch(r"(?:inner|outer)_(\d+)", function):
                number = int(found[1])
                assert path == f"/{number}.js" and line in (number % 5 + 1, 0)
                assert {f"caller_{number % 3}", "[unknown frame]"} & set(sample.names)
                seen.add(number)
    return seen


@pytest.mark.parametrize("runtime", [SYSTEM, NEWEST], ids=str)
def test_code_that_is_replaced_and_moved_has_no_stale_name(spawn, runtime):
    """A slow machine needs a longer recording to see enough generations."""
    options = "--expose-gc", "--compact-on-every-full-gc", "--single-threaded"
    assert any(len(checked_generations(record_busy(spawn, runtime, "replace", count, *options))) > 5
               for count in (1000, 8000))
    target = start(spawn, *runtime.command("replace", script=BUSY, options=options))
    checked_generations(record_late(spawn, target.pid))


def scramble_heap(pid, generator):
    """Overwrites one word in 16 of V8's pages, which are aligned, with others or with noise."""
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            span, mode, _, _, _, *name = line.split()
            first, end = (int(each, 16) for each in span.split("-"))
            if name or not mode.startswith("rw") or first % (1 << 18) or end - first > 4 << 20:
                continue
            words = memoryview(bytearray(os.pread(memory.fileno(), end - first, first))).cast("Q")
            for at in generator.sample(range(len(words)), len(words) // 16):
                words[at] = generator.choice([words[at - 3], words[at] ^ 0x7fff << 32, 2**64 - 7])
            os.pwrite(memory.fileno(), words, first)


def test_garbage_in_the_heap_costs_frames_and_is_counted(spawn):
    target = start(spawn, *SYSTEM.command("backtrace"))
    dump_until(target.pid, lambda run: run.count(lambda sample: "readSync" in sample.names))
    target.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, target.pid, os.WSTOPPED | os.WNOWAIT)
    generator, lost = random.Random(1), 0
    for _ in range(3):
        scramble_heap(target.pid, generator)
        run = Stream(sprof("dump", "--jsonl", "--pid", target.pid).stdout)
        assert run.count(lambda sample: sample.tid == target.pid) == 1
        lost += run.stats.get("runtime_frames_lost", 0)
    target.kill()
    assert lost > 0


def test_an_unknown_version_is_said_once(spawn):
    target = start(spawn, build_target("fake_v8.c"))
    run = dump_until(target.pid, lambda run: run.count(lambda sample: "main" in sample.names))
    [error] = run.errors
    assert error["code"] == "v8_unsupported" and "V8 99.1" in error["message"]
