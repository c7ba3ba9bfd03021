"""libsprof, as installed."""

import json
import os
import re
import shlex
import subprocess

import pytest

from builder import Builder, with_every_record
from harness import BUILD, SOURCE, TARGETS
from oversized import OVERSIZED, write_oversized
from profiles import event_loop, starved

KINDS = {1: "sample", 2: "memory", 4: "growth", 8: "allocation", 16: "free", 32: "task",
         64: "touch", 128: "release"}
KEYS = """start_unix_usec interval_usec time_usec end_usec pid tid count truncated bytes
    anonymous_bytes file_bytes shared_bytes allocation_id size carried at_exit estimated age_usec
    run_id mode host thread_name state syscall allocator waits_on service""".split()
FRAME_KEYS = "line end_line col end_col inlined func path module build_id lang".split()


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


class Installed:
    def __init__(self, root):
        self.root = root
        environment = {key: value for key, value in os.environ.items() if "MAKE" not in key}
        output_of("make", "-C", BUILD, f"DESTDIR={root}", "install-libLTLIBRARIES",
                  "install-includeHEADERS", "install-pkgconfigDATA", env=environment)
        self.library = next(root.rglob("libsprof.so"))
        self.flags = output_of("pkg-config", "--cflags", "--libs", "sprof", env={
            **environment, "PKG_CONFIG_SYSROOT_DIR": str(root),
            "PKG_CONFIG_PATH": str(next(root.rglob("sprof.pc")).parent)}).split()

    def build(self, source):
        sanitizers = re.search(r"^SANITIZER_CFLAGS =(.*)", (BUILD / "Makefile").read_text(), re.M)
        program = self.root / source.stem
        output_of(*shlex.split(os.environ.get("CC", "cc")), "-std=c99", "-Wall", "-Wextra",
                  "-pedantic", "-Werror", *sanitizers[1].split(), source, *self.flags,
                  f"-Wl,-rpath,{self.library.parent}", "-o", program)
        return program


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return Installed(tmp_path_factory.mktemp("installed"))


@pytest.fixture(scope="module")
def example(installed):
    manual = (SOURCE / "man/libsprof.3").read_text()
    text = re.search(r"^\.EX\n(.*?)^\.EE", manual, re.M | re.S)[1]
    source = installed.root / "example.c"
    source.write_text(text.replace(r"\-", "-").replace(r"\(aq", "'").replace(r"\e", "\\"))
    program = installed.build(source)
    return lambda *arguments, **options: subprocess.run(
        [program, *arguments], capture_output=True, text=True, **options)


@pytest.fixture(scope="module")
def lister(installed):
    return installed.build(TARGETS / "list_events.c")


def known(keys, values):
    return {key: value for key, value in zip(keys, values) if value not in (-1, None)}


def parse_event(line):
    kind, *values = json.loads(line)
    frames = [known(FRAME_KEYS, frame[1:]) for frame in values[len(KEYS):]]
    return {"kind": KINDS[kind], **known(KEYS, values), "frames": frames}


def events_of(lister, text):
    return [parse_event(line) for line in output_of(lister, input=text).splitlines()]


def test_the_manuals_example(example, tmp_path):
    result = example(with_every_record().save(tmp_path / "p.jsonl"))
    assert result.stdout.splitlines() == ["0 us, prog, 2 samples: grow main",
                                          "0 us, r\u00e9seau \U0001f40d, 3 samples: handle",
                                          "2000000 us, prog, 1 samples: lost"]
    assert result.returncode == 0 and "something to know" in result.stderr


def test_failures_and_warnings_reach_the_caller(example):
    text = with_every_record().text()
    assert "No such file" in example("missing").stderr
    assert "no stacks" in example(SOURCE / "tests/streams/cpython-3.15.jsonl").stderr
    bad = example(input=text.replace('"frame_ids":[4]', '"frame_ids":[99]'))
    assert re.search(r"standard input:\d+: undefined id 99", bad.stderr)
    assert (bad.returncode, len(bad.stdout.splitlines())) == (1, 2)
    cut = example(input=text[:text.index('"type":"stats"')])
    assert "cut short" in cut.stderr
    assert (cut.returncode, len(cut.stdout.splitlines())) == (0, 2)


def test_touches_and_releases(lister):
    run = Builder(memory_interval_usec=10_000, pages=True)
    run.growth(10, ["load"], 4096)
    run.touch(10, ["load"], 8192, estimated=True)
    run.release(50, ["load"], 4096, touched=10)
    assert [(event["kind"], event["bytes"], event["estimated"], event.get("age_usec"),
             event["frames"][0]["func"]) for event in events_of(lister, run.text())] == [
        ("growth", 4096, 0, None, "load"), ("touch", 8192, 1, None, "load"),
        ("release", 4096, 0, 40, "load")]


def test_every_kind_of_event(lister):
    run = with_every_record()
    of_run = {"start_unix_usec": 1_700_000_000_000_000, "interval_usec": 1000, "mode": "heap",
              "run_id": run.run_id, "host": "example", "service": "web"}
    main = {"func": "main", "path": "prog.c", "line": 1, "inlined": 0, "lang": "native"}
    grow = {**main, "func": "grow", "module": "/bin/prog", "build_id": "ab12", "inlined": 1}
    handle = {"func": "handle", "path": "app.py", "line": 7, "end_line": 8, "col": 0,
              "end_col": 15, "inlined": 0, "lang": "python"}
    place = {"pid": 100, "tid": 100, "thread_name": "prog", "truncated": 0, "frames": [grow, main]}

    def event(kind, time_usec, base=place, **fields):
        return {"kind": kind, "time_usec": time_usec, "frames": [], **of_run, **base, **fields}

    assert events_of(lister, run.text()) == [
        event("sample", 0, end_usec=2000, count=2, state="running"),
        event("sample", 0, end_usec=3000, count=3, state="waiting", syscall="read", tid=101,
              thread_name="r\u00e9seau \U0001f40d", frames=[handle]),
        event("memory", 10, {}, pid=100, anonymous_bytes=4096, file_bytes=8192,
              shared_bytes=12288, bytes=24576),
        event("growth", 10, bytes=4096, estimated=1),
        event("allocation", 20, allocation_id=1, allocator="malloc", size=100, bytes=524288,
              carried=0),
        event("allocation", 30, allocation_id=2, allocator="mmap", size=65536, bytes=65536,
              carried=1, pid=200, tid=200, frames=[main]),
        event("free", 1_000_040, {}, allocation_id=1, at_exit=0),
        event("free", 1_000_050, {}, allocation_id=2, at_exit=1),
        event("sample", 2_000_000, end_usec=2_001_000, count=1, state="running", truncated=1,
              frames=[{**main, "func": "lost"}]),
    ]


def test_tasks_are_a_kind_of_their_own(lister, example):
    text = event_loop().text()
    task = next(event for event in events_of(lister, text) if event["kind"] == "task")
    assert [frame["func"] for frame in task.pop("frames")] == ["sleep", "idle", "[task]"]
    assert task.items() >= {"pid": 100, "count": 1_000_000, "state": "waiting", "waits_on": "sleep",
                            "time_usec": 0, "end_usec": 1_000_000}.items()
    assert not {"tid", "thread_name"} & set(task)
    assert "[task]" not in example(input=text).stdout


def test_a_sample_says_what_it_waits_on(lister):
    run = Builder()
    run.sample(["load"], 1, "waiting", "read", waits_on="/data/log.txt")
    assert events_of(lister, run.text())[0]["waits_on"] == "/data/log.txt"


def test_queued_samples_are_still_running(installed):
    source = installed.root / "queued.c"
    source.write_text(r"""#include <sprof.h>
        #include <stdio.h>
        int main(void) {
            struct sprof_stream *stream = sprof_open("-");
            for (const struct sprof_event *it; (it = sprof_next(stream, SPROF_SAMPLE));)
                printf("%s %d\n", sprof_text(it, SPROF_STATE), (int)sprof_number(it, SPROF_QUEUED));
            sprof_close(stream);
        }
        """)
    assert output_of(installed.build(source), input=starved().text()).splitlines() == [
        "running 0", "running 1", "running 1", "waiting 0"]


def test_a_window_arrives_while_the_pipe_is_open(lister, spawn):
    run = Builder()
    run.sample(["main"], 7)
    run.window()
    process = spawn(lister)
    process.stdin.write("".join(run.lines))
    process.stdin.flush()
    event = parse_event(process.stdout.readline())
    assert (event["time_usec"], event["end_usec"], event["count"]) == (0, 1_000_000, 7)


def test_only_the_header_is_exported_and_little_is_linked(installed):
    declared = set(re.findall(r"\b(sprof_\w+)\(", (SOURCE / "src/lib/sprof.h").read_text()))
    symbols = output_of("nm", "--dynamic", "--defined-only", installed.library)
    exported = re.findall(r" [B-Z] (\S+)", symbols)
    assert {name.partition("@@SPROF_")[::2] for name in exported} == {
        (name, "0.1") for name in declared}
    needed = re.findall(r"NEEDED.*\[(\w+)", output_of("readelf", "--dynamic", installed.library))
    assert "libjansson" in needed
    assert set(needed) <= {"libjansson", "libz", "libm", "libc", "libpthread", "libasan",
                           "libubsan", "ld"}


@pytest.mark.parametrize("limit", OVERSIZED)
def test_the_limits_of_the_reader_hold(example, tmp_path, limit):
    result = example(write_oversized(limit, tmp_path))
    assert result.returncode == 1 and limit in result.stderr
