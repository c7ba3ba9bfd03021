"""Helpers for tests of many or brief processes."""

import shutil
import subprocess
import uuid

from harness import SPROF, build_target
from live import figures, unprivileged
from stream import Stream

WAYS = ["default", "ordinary", "no_perf"]


def crowd():
    return build_target("crowd.c")


def uniquely_named(folder):
    """A copy of the crowd whose name no other process has, and that name."""
    name = "t" + uuid.uuid4().hex[:12]
    return shutil.copy(crowd(), f"{folder}/{name}"), name


def record_by(way, public, *options, command):
    """Records as the tests' user, as an ordinary one, or with perf events refused."""
    prefix = [build_target("without.c"), "perf"] if way == "no_perf" else []
    user = unprivileged() if way == "ordinary" else {}
    program, target = (public(SPROF), public(command[0])) if user else (SPROF, command[0])
    words = [*prefix, program, "--jsonl", *options, "--", target, *command[1:]]
    result = subprocess.run(list(map(str, words)), text=True, capture_output=True, check=True,
                            stdin=subprocess.DEVNULL, timeout=120, **user)
    return Stream(result.stdout), figures(result.stderr)


def seconds(run, predicate=lambda sample: True):
    return run.count(predicate) * run.meta["sample_interval_usec"] / 1e6


def is_queued(sample):
    return getattr(sample, "queued", False)


def is_on_cpu(sample):
    return sample.state == "running" and not is_queued(sample)


def notices(run, code):
    return [error["message"] for error in run.errors if error["code"] == code]
