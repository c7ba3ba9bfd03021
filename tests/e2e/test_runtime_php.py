"""What is PHP's own: the leaf's line, opcache and its JIT, FPM, fibers and embedding."""

import os
import random
import re
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from fpm import Fpm
from harness import SPROF, TARGETS, build_target, missing, sprof
from live import Live, need_perf, unprivileged
from runtimes import (Runtime, dump_until, each_version, has_function, has_of_each, places,
                      record_enough, record_until, start)
from stream import Stream

SYSTEM = Runtime("php", "system")
ON_CPU = "--mode=cpu", "--interval=500us"
CASES = TARGETS / "php_cases.php"
LABELS = {number: found[1] for number, text in enumerate(CASES.read_text().splitlines(), 1)
          if (found := re.search(r"; // (\w+)$", text))}


def labelled(sample):
    """(function, the comment on its line) of each PHP frame. Without a line, that is None."""
    return [(function, LABELS.get(line, line) if line else None)
            for function, _, line in places(sample, "php")]


def at(*frames):
    return lambda sample: labelled(sample)[:len(frames)] == list(frames)


def opcache(runtime, jit):
    """The options for it. From 8.5 it is built in."""
    settings = ["opcache.enable_cli=1", "opcache.file_update_protection=0",
                "opcache.jit_buffer_size=16M", f"opcache.jit={jit}"]
    if runtime.version != "8.5":
        settings.append("zend_extension=opcache")
    return ["-n", *(f"-d{setting}" for setting in settings)]


@pytest.mark.parametrize("method", ["default", "ordinary user", "stop"])
def test_the_leaf_has_the_line_that_runs(spawn, public, method):
    need_perf()
    user = unprivileged() if method == "ordinary user" else {}
    command = SYSTEM.command("lines", script=public(CASES), options=opcache(SYSTEM, "off"))
    target = start(spawn, *command, cwd="/", **user)
    options = ["--ptrace=always"] if method == "stop" else []
    run = record_until(spawn, target.pid, 800, "--interval=500us", *options,
                       program=public(SPROF), **user)
    long, short = (run.count(at(("lines", label))) for label in ("long", "short"))
    assert long + short > 0.9 * run.count(lambda sample: has_function(sample, "lines"))
    assert long / (long + short) == pytest.approx(0.75, abs=0.15)
    if method == "default" and os.geteuid() == 0:
        assert run.stats["holds"] > 10 * run.stats["stops"]


def test_resident_growth_has_its_line(spawn):
    need_perf()
    options = opcache(SYSTEM, "disable")
    target = start(spawn, *SYSTEM.command("hoard", script=CASES, options=options))
    live = Live(spawn, "--memory", "--pid", target.pid)
    live.await_windows(2)
    print(file=target.stdin, flush=True)
    assert target.stdout.readline() == "done\n"
    live.process.send_signal(signal.SIGINT)
    lines = {labelled(charge)[0] for charge in live.finish().growth if labelled(charge)}
    assert ("hoard", "hoard") in lines and ("hoard", "call") not in lines


def test_without_registers_the_leaf_has_no_line(spawn):
    target = start(spawn, *SYSTEM.command("lines", script=CASES))
    run = record_until(spawn, target.pid, 200, "--interval=500us", "--nonblocking")
    assert run.count(at(("lines", None), ("array_map", None), ("<main>", "map"))) > 100
    assert not run.count(at(("lines", "call"))) and run.stats["runtime_lines_lost"]


@each_version("php")
@pytest.mark.parametrize("jit", ["tracing", "function"])
def test_jit_code_is_walked_and_gets_no_stale_line(spawn, runtime, jit):
    target = start(spawn, *runtime.command("lines", script=CASES, options=opcache(runtime, jit)))
    compiled = at(("lines", None), ("array_map", None), ("<main>", "map"))
    run = record_enough(spawn, target.pid, has_of_each(150, compiled), *ON_CPU, "--frames=mixed")
    assert run.count(at(("lines", "call"))) < 10 and not run.errors
    for sample in filter(compiled, run.samples):
        # While the JIT compiles, its code is not executable, and so no caller.
        if {"[in the kernel]", "<compiler>"} & set(sample.names):
            continue
        assert not sample.truncated and sample.frames[-1]["lang"] == "native", sample.names
        assert {frame["lang"] for frame in sample.frames} <= {"php", "native", "marker"}
        assert not {"[unmerged]", "[native frames lost]"} & set(sample.names)


def marked(marker, *frames):
    return lambda sample: sample.names[0] == marker and at(*frames)(sample)


@each_version("php")
def test_the_collector_and_the_compiler_are_marked(spawn, runtime):
    target = start(spawn, *runtime.command("engine", script=CASES))
    collects = marked("<GC>", ("make_garbage", "garbage"))
    compiles = marked("<compiler>", ("compile", "eval"))
    run = record_enough(spawn, target.pid, has_of_each(10, collects, compiles), *ON_CPU)
    assert run.count(marked("<compiler>")) == run.count(compiles)
    assert run.count(marked("<GC>")) < run.count() / 2


@each_version("php")
def test_the_jit_compiler_is_marked(spawn, tmp_path, runtime):
    target = start(spawn, *runtime.command("loops", tmp_path, script=CASES,
                                           options=opcache(runtime, "tracing")))

    def in_closure(sample):
        return any("{closure" in name for name in sample.names)

    run = record_enough(spawn, target.pid, has_of_each(
        10, lambda sample: in_closure(sample) and sample.names[0] == "<compiler>"), *ON_CPU)
    assert not run.count(lambda sample: {"<compiler>", "file_put_contents"} <= set(sample.names))


@pytest.mark.parametrize("settings", [[], ["zend_extension=opcache",
                                           "opcache.file_update_protection=0"]],
                         ids=["plain", "opcache"])
def test_fpm_workers_whose_pages_reuse_addresses(spawn, tmp_path, settings):
    pages = [tmp_path / f"{name}.php" for name in ("one", "two", "six")]
    for page in pages:
        page.write_text(f"<?php class {page.stem} {{ static function {page.stem}() {{\n"
                        "for ($i = 0; $i < 300000; $i++); } }\n"
                        f"{page.stem}::{page.stem}(); echo 'page {page.stem}'; count($_SERVER);\n"
                        "if (function_exists('opcache_reset')) opcache_reset();")

    def in_method(page):
        return lambda sample: places(sample, "php")[:1] == [
            [f"{page.stem}::{page.stem}", str(page), 2]]

    with Fpm(tmp_path, "opcache.memory_consumption=16", *settings) as server:
        assert server.get(pages[0]).endswith("page one")
        with server.serving(*zip(pages)):
            run = record_enough(spawn, server.pid, has_of_each(50, *map(in_method, pages)),
                                *ON_CPU, "--children")
    for sample in run.samples:
        own = [(name, Path(path).stem) for name, path, _ in places(sample, "php") if "/" in path]
        assert all(name in ("<main>", f"{page}::{page}") and page == own[-1][1]
                   for name, page in own), own
    assert server.pid not in {sample.pid for sample in run.samples if places(sample, "php")}


def waiting_at(pid, predicate, *options):
    def find(run):
        return [sample for sample in run.samples if sample.state == "waiting" and predicate(sample)]
    run = dump_until(pid, find, *options)
    return run, find(run)[0]


def test_a_destructor_during_an_exception_in_a_fiber(spawn):
    target = start(spawn, *SYSTEM.command("fiber", script=CASES))
    expected = at(("fgets", None), ("Guard::__destruct", "wait"), ("unwind", "fail"),
                  ("in_fiber", "unwind"), ("Fiber::resume", None), ("<main>", "resume"))
    for frames in "auto", "mixed":
        _, thread = waiting_at(target.pid, expected, f"--frames={frames}")
        assert not thread.truncated and "[unmerged]" not in thread.names


def test_a_blocked_echo_has_its_line(spawn):
    target = start(spawn, *SYSTEM.command("flood", script=CASES))
    waiting_at(target.pid, at(("flood", "echo")))


def test_embedded_in_another_thread(spawn):
    library = Path("/usr/lib/libphp8.2.so")
    if not library.exists():
        missing("libphp8.2-embed")
    target = start(spawn, build_target("php_host.c", library))
    run, thread = waiting_at(target.pid, lambda sample: places(sample, "php") == [
        ["fgets", "<built-in>", 0], ["embedded", "host", 2], ["<main>", "host", 3]])
    [main] = [sample for sample in run.samples if sample is not thread]
    assert main.tid == target.pid and "main" in main.names and not places(main, "php")


@pytest.mark.parametrize("version, complaint", [
    ("8.2", None), ("8.9", "is PHP 8.9"), ("8.5", "is an unusual build of PHP 8.5")])
def test_a_renamed_copy_that_claims_a_version(spawn, tmp_path, version, complaint):
    program = Path(shutil.copy(SYSTEM.program, tmp_path / "renamed"))
    program.write_bytes(program.read_bytes().replace(b"By: PHP/8.2", f"By: PHP/{version}".encode()))
    target = start(spawn, program, "-n", CASES, "lines")
    run = record_until(spawn, target.pid, 20)
    assert [(error["code"], complaint in error["message"]) for error in run.errors] == (
        [("php_unsupported", True)] if complaint else [])
    assert run.count(lambda sample: ("execute_ex" if complaint else "lines") in sample.names)


def frames_in(pid, memory):
    """Their addresses, leaf first, and those of their functions, by the layout of 8.2."""
    def word(address):
        return struct.unpack("<Q", os.pread(memory, 8, address))[0]

    symbols = subprocess.check_output(["nm", "-D", SYSTEM.program], text=True)
    executor = int(re.search(r"(\w+) B executor_globals$", symbols, re.M)[1], 16)
    bias = int(Path(f"/proc/{pid}/maps").read_text().partition("-")[0], 16)
    frames = [word(bias + executor + 488)]
    while previous := word(frames[-1] + 48):
        frames.append(previous)
    return frames, [function for frame in frames if (function := word(frame + 24))]


def test_garbage_costs_frames_and_is_counted(spawn):
    target = start(spawn, *SYSTEM.command("backtrace"))
    _, sound = waiting_at(target.pid, lambda sample: sample.names[0] == "fgets")
    with open(f"/proc/{target.pid}/mem", "r+b", buffering=0) as memory:
        frames, functions = frames_in(target.pid, memory.fileno())

        def dump_with(*words):
            for address, value in words:
                os.pwrite(memory.fileno(), struct.pack("<Q", value), address)
            return Stream(sprof("dump", "--jsonl", "--pid", target.pid).stdout)

        run = dump_with((frames[1], 8), (frames[2] + 24, frames[2]))
        [thread] = run.samples
        assert thread.names == [*sound.names[:2], "[unknown frame]", *sound.names[3:]]
        assert thread.frames[1]["line"] == 0 and not thread.truncated
        assert run.stats["runtime_frames_lost"] == run.stats["runtime_lines_lost"] == 1

        [thread] = dump_with((frames[5] + 48, frames[3])).samples
        assert thread.truncated and thread.names[3:] == [*sound.names[3:6], "[unknown frame]"]

        dice = random.Random(1)
        for _ in range(12):
            assert dump_with(*(
                (dice.choice(frames + functions) + 8 * dice.randrange(20),
                 dice.choice([dice.getrandbits(64), *dice.sample(frames + functions, 2)]))
                for _ in range(10))).samples
