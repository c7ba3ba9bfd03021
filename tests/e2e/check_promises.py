"""Builds version 0.1.0 from the git history, and holds this one to what it did."""

import fcntl
import os
import re
import shutil
import subprocess

import pytest

from harness import BUILD, SOURCE, SPROF, build_target
from profiles import STACK_FORMATS
from released import NAMES, STREAMS, comparable

COMMIT = "58b2198"
RELEASE = BUILD / f"release-{COMMIT}"
OLD = RELEASE / "sprof"
OLD_STREAMS = [name for name in NAMES if name.startswith("v1-") and
               '"sprof_version":"0.1.0"' in (STREAMS / name).read_text()]
NEW_STREAMS = [name for name in NAMES if name.startswith("v1-") and name not in OLD_STREAMS]


@pytest.fixture(scope="module", autouse=True)
def release():
    archive = subprocess.run(["git", "-C", SOURCE, "archive", COMMIT], capture_output=True)
    if archive.returncode != 0:
        pytest.skip("the git history is not at hand")
    RELEASE.mkdir(exist_ok=True)
    with open(RELEASE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (RELEASE / "built").exists():
            subprocess.run(["tar", "-x"], input=archive.stdout, cwd=RELEASE, check=True)
            subprocess.run("autoreconf --install && ./configure --quiet CFLAGS= && "
                           f"make --silent -j{os.cpu_count()} && touch built",
                           shell=True, cwd=RELEASE, check=True, env={"PATH": os.environ["PATH"]})


def run(program, *arguments, **options):
    return subprocess.run([program, *map(str, arguments)], capture_output=True,
                          **{"stdin": subprocess.DEVNULL, **options})


def flags_of(program, *arguments):
    """Each spelling, and whether it takes a value."""
    rows = re.findall(r"^  (?:(-\w), |    )(--[\w-]+)( [A-Z])?",
                      run(program, *arguments, text=True).stdout, re.M)
    return {(name, bool(value)) for *names, value in rows for name in names if name}


@pytest.mark.parametrize("command", ["", "report", "convert", "dump", "top"])
def test_every_flag_is_still_there(command):
    old = flags_of(OLD, *command.split(), "--help")
    assert ("--output", True) in old
    assert old - flags_of(SPROF, *command.split(), "--help=all") == set()


@pytest.mark.parametrize("line, status", [
    ("--version", 0), ("--help", 0), ("", 2), ("--nonsense", 2), ("--mode nonsense -- true", 2),
    ("-i 0 -- true", 2), ("--pid x", 2), ("--pid 4194303", 1), ("-- true", 0), ("-- false", 1),
    ("-- ./exits-7", 7), ("-- ./kills-itself", 137), ("-- ./missing", 127), ("-- ./old.jsonl", 126),
    ("-o /missing/p.jsonl -- true", 125), ("--jsonl -o /dev/full -- true", 125),
    ("-d 0.1 -- sleep 99", 0), ("-d 100ms -p PID", 0), ("-o /missing/p.jsonl -p PID", 1),
    ("-m cpu -i 500 -d 0.1 --window 50ms --raw --children --frames native --memory "
     "--label a=b --jsonl --pid PID", 0),
    ("--nonblocking --no-children --rotate 50ms -d 0.1 -o %H%M%S.jsonl.gz --pid PID", 0),
    ("-m heap --heap-interval 64k --metric alloc -f csv -- true", 0),
    ("-m gil -d 1 --pid PID", 1), ("--heap-interval 1k -- true", 2),
    ("dump --pid PID", 0), ("dump --jsonl --frames mixed --pid PID", 0), ("dump", 2),
    ("dump --pid 4194303", 1), ("top --pid PID", 1),
    ("report --tree --lines --split-threads --limit 3 --state running --from 0 --to 1 old.jsonl",
     0),
    ("report --callers load old.jsonl", 0), ("report --callers nonsense old.jsonl", 1),
    ("report --diff old.jsonl old.jsonl", 0), ("report --thread nonsense old.jsonl", 0),
    ("report missing.jsonl", 1), ("report exits-7", 1), ("convert old.jsonl", 2),
    ("convert -o p.pb.gz --metric rss old.jsonl", 0), ("convert -o old.jsonl old.jsonl", 2),
    ("convert -f csv -o /dev/full old.jsonl", 1)])
def test_the_exit_status(line, status, spawn, tmp_path):
    shutil.copy(STREAMS / "v1-wall.jsonl", tmp_path / "old.jsonl")
    for name, script in ("exits-7", "exit 7"), ("kills-itself", "kill -9 $$"):
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    words = line.replace("PID", str(spawn("cat").pid)).split()
    assert [run(each, *words, cwd=tmp_path).returncode for each in [OLD, SPROF]] == [status] * 2


def record(program, options, path):
    result = run(program, "-o", path, *options.split(), "--", build_target("troubled.c"), 60)
    assert result.returncode == 0, result.stderr
    return path


def converted(program, name, path):
    result = run(program, "convert", "-f", name, path)
    assert result.returncode == 0, result.stderr
    return comparable(f"-f {name}", result.stdout)


def assert_same_conversions(path, formats):
    for name in formats:
        assert converted(SPROF, name, path) == converted(OLD, name, path) != b"", name


@pytest.mark.parametrize("name", OLD_STREAMS)
def test_its_stored_streams_convert_to_the_same(name):
    assert_same_conversions(STREAMS / name, STACK_FORMATS)


@pytest.mark.parametrize("options", ["--raw --memory", "-m cpu", "-m heap"])
def test_what_it_records_converts_to_the_same(options, tmp_path):
    assert_same_conversions(record(OLD, options, tmp_path / "old.jsonl"), STACK_FORMATS)


def total(program, path):
    return sum(map(int, re.findall(rb" (\d+)$", converted(program, "collapsed", path), re.M)))


@pytest.mark.parametrize("name", NEW_STREAMS)
def test_it_opens_the_new_stored_streams(name):
    assert total(OLD, STREAMS / name) == total(SPROF, STREAMS / name) > 0
    assert run(OLD, "report", STREAMS / name).returncode == 0


@pytest.mark.parametrize("options", ["--raw --memory --tasks", "-m cpu", "-m heap"])
def test_it_opens_a_new_recording(options, tmp_path):
    assert_same_conversions(record(SPROF, options, tmp_path / "new.jsonl"), ["collapsed"])


def exported(folder):
    symbols = run("nm", "-D", "--defined-only", folder / ".libs/libsprof.so.0", text=True).stdout
    return set(re.findall(r"\S+$", symbols, re.M))


def test_its_client_runs_with_the_new_library(tmp_path):
    assert set() < exported(RELEASE) <= exported(BUILD)
    client = tmp_path / "client"
    subprocess.run(["cc", f"-I{RELEASE}/src/lib", RELEASE / "tests/targets/list_events.c",
                    f"-L{RELEASE}/.libs", "-lsprof", "-o", client], check=True)

    def events(folder, name):
        with open(STREAMS / name) as stream:
            result = run(client, stdin=stream, env={"LD_LIBRARY_PATH": folder / ".libs"})
        assert result.returncode == 0, result.stderr
        return result.stdout

    for name in OLD_STREAMS:
        assert events(BUILD, name) == events(RELEASE, name) != b"", name
    for name in NEW_STREAMS:
        assert events(BUILD, name), name
