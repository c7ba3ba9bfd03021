"""What is Perl's own. test_runtimes.py has what holds for every language."""

import random
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from harness import TARGETS, build_target, missing, sprof
from runtimes import Runtime, dump_until, each_version, places, record_until, start
from stream import Stream

CASES = TARGETS / "perl_cases.pl"
SYSTEM = Runtime("perl", "system")


def case(runtime, *arguments):
    return runtime.command(*arguments, script=CASES)


def line_with(text):
    [number] = [number for number, line in enumerate(CASES.read_text().split("\n"), 1)
                if text in line]
    return number


def functions(sample):
    return [function for function, _, _ in places(sample, "perl")]


def at_rest(pid, *options):
    """The dump in which every thread waits."""
    return dump_until(pid, lambda run: {each.state for each in run.samples} == {"waiting"},
                      *options)


@each_version("perl")
def test_callbacks_stand_below_their_native_callers(spawn, runtime):
    target = start(spawn, *case(runtime, "loops"))
    [thread] = at_rest(target.pid, "--frames=mixed").samples
    # A sub is shown again where its sort block calls C. XS may have no names, but has a file.
    shown = [frame["func"] if frame["lang"] != "native" else "XS"
             for frame in thread.frames
             if frame["lang"] != "native" or frame["module"].endswith("/Util.so")]
    assert shown == [
        "main::pause", "main::__ANON__", "XS", "main::after_eval", "main::__ANON__", "XS",
        "main::in_first", "main::in_regex", "Price::__ANON__", "main::in_sort_block",
        "main::in_sort_block", "<main>"]


@each_version("perl")
def test_a_blocks_only_statement_has_its_own_line(spawn, runtime):
    [thread] = at_rest(start(spawn, *case(runtime, "branch")).pid).samples
    assert ["main::branch", str(CASES), line_with("only statement")] in places(thread, "perl")


def test_the_source_of_a_script_with_a_relative_path(spawn, tmp_path):
    target = start(spawn, SYSTEM.program, CASES.name, "hot", cwd=TARGETS)
    run = record_until(spawn, target.pid, 200)
    hot = ["main::hot_branch", CASES.name, line_with("the hot line")]
    assert run.count(lambda sample: hot in places(sample, "perl")) > 0.8 * run.count(functions)
    source = sprof("report", "--source", "__ANON__", input="".join(run.lines), cwd=TARGETS).stdout
    assert "hot_branch()" in source


@each_version("perl")
def test_each_thread_has_its_own_interpreter(spawn, runtime):
    target = spawn(*case(runtime, "threads"))
    child = int(target.stdout.readline())
    dump_until(target.pid, lambda run: sorted(map(functions, run.samples)) == [
        ["main::first", "main::in_thread"], ["main::fork_in_thread"],
        ["main::second", "main::in_thread"], ["main::start_threads", "<main>"]])
    assert list(map(functions, at_rest(child).samples)) == [["main::fork_in_thread"]]


def test_replaced_code_has_no_stale_name(spawn):
    target = start(spawn, *case(SYSTEM, "replaced"))
    run = record_until(spawn, target.pid, 2000, "--interval=250us")
    for side, other in ("left", "right"), ("right", "left"):
        inside = [sample for sample in run.samples if f"main::{side}" in sample.names]
        seen = {part for sample in inside for place in places(sample, "perl") for part in place}
        assert seen >= {f"main::made_{side}", f"main::named_{side}", f"{side}.pl"}
        assert not seen & {f"main::made_{other}", f"main::named_{other}", f"{other}.pl"}
    assert run.stats.get("runtime_rejected", 0) < 100


def test_the_compiler_is_marked(spawn):
    run = record_until(spawn, start(spawn, *case(SYSTEM, "compiler")).pid, 200)
    assert run.count(lambda sample: sample.names[:3] == ["<compiler>", "<main>", "main::__ANON__"]
                     and sample.frames[1]["path"] == "<eval>") > run.count(functions) / 3


@each_version("perl")
def test_each_file_that_is_compiled_keeps_its_line(spawn, tmp_path, runtime):
    outer, inner = tmp_path / "Outer.pm", tmp_path / "Inner.pm"
    outer.write_text(f"package Outer;\nuse lib '{tmp_path}';\nuse Inner;\n")
    inner.write_text("package Inner;\nBEGIN { main::pause() }\n")
    [thread] = at_rest(start(spawn, *case(runtime, "begin", outer)).pid).samples
    assert places(thread, "perl")[1:5] == [
        ["Inner::BEGIN", str(inner), 2], ["<main>", str(inner), 2],
        ["Outer::BEGIN", str(outer), 3], ["<main>", str(outer), 3]]


def test_a_stack_that_is_too_deep_keeps_its_leaves(spawn):
    [thread] = at_rest(start(spawn, *case(SYSTEM, "deep")).pid).samples
    assert thread.truncated and thread.names[:2] == ["main::pause", "main::descend"]


@pytest.fixture
def embedded():
    folder, version = subprocess.check_output(
        [SYSTEM.program, "-MConfig", "-e", r'print "$Config{archlibexp}/CORE ", $^V =~ /(5\.\d+)/'],
        text=True).split()
    if not Path(folder, "perl.h").exists():
        missing("Perl's headers")
    return build_target("perl_embedded.c", f"-I{folder}", f"-l:libperl.so.{version}", "-O0")


@pytest.mark.parametrize("where, stacks", [("thread", [[], ["main::serve"]]), ("second", [[]])])
def test_an_embedded_interpreter_is_shown_only_where_it_runs(spawn, embedded, where, stacks):
    target = start(spawn, embedded, where, r'sub serve { syswrite STDOUT, "ready\n"; <STDIN> }')
    run = at_rest(target.pid)
    assert [functions(each) for each in sorted(run.samples, key=lambda each: each.tid != each.pid)
            ] == stacks


@pytest.mark.parametrize("version, found", [
    (None, None), (46, "Perl 5.46;"), (32, "Perl 5.32 with an unknown layout;")])
def test_it_is_known_by_its_contents(spawn, tmp_path, version, found):
    program = Path(shutil.copy(SYSTEM.program, tmp_path / "server"))
    if version:
        # Its constants lie in the file as they do in memory.
        symbols = subprocess.check_output(["nm", "-D", program], text=True).split()
        with open(program, "r+b") as file:
            file.seek(int(symbols[symbols.index("PL_version") - 2], 16))
            file.write(bytes([version]))
    target = start(spawn, program, SYSTEM.script, "backtrace")
    run = at_rest(target.pid)
    assert [(error["code"], found in error["message"]) for error in run.errors] == (
        [("perl_unsupported", True)] if version else [])
    assert ("Perl_runops_standard" if version else "main::leaf") in run.samples[0].names


@each_version("perl")
def test_one_that_starts_or_ends_is_not_taken_for_unknown(runtime):
    loop = f"for i in $(seq 30); do {runtime.program} -e exit; done"
    run = Stream(sprof("--jsonl", "--children", "--interval=100us", "--", "sh", "-c", loop).stdout)
    assert len(run.processes) > 1
    assert "perl_unsupported" not in [error["code"] for error in run.errors]


def test_garbage_costs_frames_and_is_counted(spawn):
    """The target never runs again, so it does not notice."""
    target = spawn(*case(SYSTEM, "victim"))
    sub, statement, glob = map(int, target.stdout.readline().split())
    [whole] = at_rest(target.pid).samples
    assert whole.names == ["main::pause", "main::victim", "main::show_victim", "<main>"]

    with open(f"/proc/{target.pid}/mem", "r+b", buffering=0) as memory:
        def read(address, size=8):
            memory.seek(address)
            return memory.read(size)

        def dump_with(*changes):
            before = [(address, read(address, len(data))) for address, data in changes]
            for edits in changes, before:
                for address, data in edits:
                    memory.seek(address)
                    memory.write(data)
                if edits is changes:
                    result = Stream(sprof("dump", "--jsonl", "--pid", target.pid).stdout)
            return result

        for address in sub, glob:
            run = dump_with((address, b"\xff" * 24))
            assert run.samples[0].names == [whole.names[0], "[unknown frame]", *whole.names[2:]]
            assert run.stats["runtime_frames_lost"] == 1
        run = dump_with((statement, b"\xff" * 64))
        assert places(run.samples[0], "perl")[1] == ["main::victim", str(CASES), 0]
        assert run.stats["runtime_lines_lost"] == 1

        # Any word that points to the sub leads to its context, among others.
        [heap] = [line for line in open(f"/proc/{target.pid}/maps") if "[heap]" in line]
        low, high = (int(bound, 16) for bound in heap.split()[0].split("-"))
        words = struct.unpack(f"{(high - low) // 8}Q", read(low, high - low))
        spots = [low + 8 * index for index, word in enumerate(words) if word == sub]
        spots += [statement + 64, words[(sub - low) // 8] + 64, words[(glob - low) // 8] + 32]
        chance = random.Random(1)
        for _ in range(15):
            assert dump_with(*((spot + 8 * chance.randrange(-9, 5), struct.pack("Q", chance.choice(
                [chance.getrandbits(64), chance.choice(spots), chance.choice(words)])))
                for spot in spots for _ in range(2))).end
