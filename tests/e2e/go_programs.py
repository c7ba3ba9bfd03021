"""Builds tests/targets/goroutines.go with each Go, and reads Go's own tracebacks."""

import fcntl
import hashlib
import json
import os
import re
import subprocess
import tempfile
from collections import namedtuple
from pathlib import Path

from harness import BUILD, SPROF, TARGETS, missing, tool
from stream import Stream

DEBIAN_GO = Path("/usr/lib/go-1.19/bin/go")
STRIPPED = "-ldflags=-s -w"

# `frames` has (function, path, line), leaf first. `creator` is one of those, or None.
Goroutine = namedtuple("Goroutine", "status frames creator")


def go_command(version):
    """For "1.19", "newest", or the path of any other."""
    if version == "1.19":
        return DEBIAN_GO if DEBIAN_GO.exists() else missing("golang-1.19-go")
    return tool("go") if version == "newest" else version


def build_goroutines(version="newest", flags=(STRIPPED,), cgo=False):
    sources = [TARGETS / "goroutines.go", *[TARGETS / "goroutines_cgo.go"] * cgo]
    command = [go_command(version), "build", *flags]
    inputs = b"".join(source.read_bytes() for source in sources) + repr(command).encode()
    folder = BUILD / "test-targets" / hashlib.sha256(inputs).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    program = folder / "goroutines"
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists():
            subprocess.run([*command, "-o", program, *sources], check=True, cwd=folder, env={
                **os.environ, "GOCACHE": f"{tempfile.gettempdir()}/sprof-go-cache-{os.getuid()}",
                "GOTOOLCHAIN": "local", "GOPATH": str(folder), "CGO_ENABLED": str(int(cgo)),
                "CC": "cc"})
    return program


def as_go_prints(function):
    return "panic" if function == "runtime.gopanic" else re.sub(r"\[.*\]", "[...]", function)


def parse_tracebacks(text):
    """The output of runtime.Stack, as {id: Goroutine}."""
    goroutines = {}
    for block in text.strip().split("\n\n"):
        number, status = re.match(r"goroutine (\d+) \[([^],]+)", block).groups()
        calls = re.findall(r"^(\S+)\(.*\)\n\t(.*):(\d+)", block, re.MULTILINE)
        creator = re.search(r"^created by (\S+).*\n\t(.*):(\d+)", block, re.MULTILINE)
        goroutines[int(number)] = Goroutine(
            status, [(name, path, int(line)) for name, path, line in calls],
            creator and (creator[1], creator[2], int(creator[3])))
    return goroutines


def goroutine_of(task):
    """The same for an item of a dump's task_list."""
    def place(named, located):
        return as_go_prints(named["func"]), located["path"], located["line"]

    # Go names the function that a go statement was inlined into, but gives the statement's line.
    creator = task.creator and place(task.creator.frames[-1], task.creator.frames[0])
    reason = re.sub(r"^(sync\.\w*Mutex\S+|semacquire) .*", r"\1", task.waits_on or "")
    return Goroutine(reason or ("runnable" if task.queued else "running"),
                     [place(frame, frame) for frame in task.frames], creator)


def total(samples):
    return sum(sample.count for sample in samples)


def time_requests(target, start):
    """Records the scene "requests". Returns the seconds in its queries: sprof's, and its own."""
    recorder = start(SPROF, "--jsonl", "--tasks", "--pid", target.pid)
    lines = []
    while not lines or json.loads(lines[-1])["type"] != "tasks":
        lines.append(recorder.stdout.readline())
    print(file=target.stdin, flush=True)
    run = Stream("".join(lines) + recorder.stdout.read())
    samples = total(sample for sample in run.tasks if "main.query" in sample.names)
    waited = float(target.stdout.read().split("=")[1])
    return samples * run.meta["sample_interval_usec"] / 1e6, waited
