"""Helpers for tests that act on a recording while it runs."""

import json
import os
import re
import subprocess
from pathlib import Path

from harness import SPROF, build_target, missing, sprof
from stream import Stream

NOBODY = 65534


def figures(text):
    """Every NAME=NUMBER in a target's output."""
    return {name: float(value) for name, value in re.findall(r"(\w+)=([-\d.]+)", text)}


def record_with_figures(*arguments, **options):
    """Records a command, and also returns what it printed."""
    result = sprof("--jsonl", *arguments, **options)
    return Stream(result.stdout), figures(result.stderr)


def within(name):
    return lambda sample: name in sample.names


def start_ready(spawn, *command, **options):
    """Starts a target that prints a line when it is ready."""
    target = spawn(*command, **options)
    assert target.stdout.readline() == "ready\n"
    return target


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def is_traced(pid):
    """Raises if there is no such process."""
    return any("TracerPid:\t0\n" not in (thread / "status").read_text()
               for thread in Path(f"/proc/{pid}/task").iterdir())


def need_perf():
    result = sprof("--nonblocking", "--", "true", status=None)
    if "perf_event" in result.stderr:
        missing("perf events")


def unprivileged():
    """Options for subprocess that drop root, if the tests have it."""
    return {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


def workloads():
    return build_target("workloads.c")


class Live:
    """A running `sprof --jsonl` with short windows."""

    def __init__(self, spawn, *arguments, prefix=(), program=SPROF, **options):
        self.process = spawn(*prefix, program, "--jsonl", "--window", "0.05", *arguments,
                             **{"stderr": subprocess.PIPE, **options})
        self.lines = []

    def read_until(self, condition):
        for line in self.process.stdout:
            self.lines.append(line)
            if condition(record := json.loads(line)):
                return record
        raise AssertionError(f"the stream ended: {self.process.stderr.read()}")

    def await_windows(self, count=1):
        for _ in range(count):
            self.read_until(lambda record: record["type"] == "stats")

    def await_name(self, name):
        self.read_until(lambda record: record["type"] == "str_def"
                        and any(item["value"] == name for item in record["defs"]))

    def finish(self, status=0):
        text = "".join(self.lines) + self.process.stdout.read()
        assert status in (None, self.process.wait()), self.process.stderr.read()
        run = Stream(text)
        run.lines = text.splitlines(keepends=True)
        return run
