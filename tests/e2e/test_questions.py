"""The questions that open docs/recipes.md: each command must name the cause in a real process."""

import os
import re
import shutil
import subprocess

import pytest

from harness import build_target, missing, sprof, tool, wait_for
from live import start_ready, workloads
from recipes import RECIPES, run_recipe

QUESTIONS = [heading for heading in RECIPES if heading.endswith("?")]


def ask(question, folder, target, *more_paths, seconds=1):
    return run_recipe(question, folder, *more_paths, seconds=seconds, PID=str(target.pid))


@pytest.fixture
def service(spawn):
    return start_ready(spawn, build_target("troubled.c"))


def test_each_question_has_a_test():
    assert list(RECIPES)[:len(QUESTIONS)] == QUESTIONS
    assert len(QUESTIONS) == sum(name.startswith("test_it_") for name in globals())


def test_it_is_slow(service, tmp_path):
    assert re.search(r"% .* load ", ask("Why is it slow?", tmp_path, service))


def test_it_is_stuck(spawn, tmp_path):
    target = start_ready(spawn, build_target("deadlock.c"))
    wait_for(lambda: "eadlock" in sprof("dump", "--pid", target.pid).stdout)
    output = ask("Why is it stuck?", tmp_path, target, seconds=0.3)
    assert "eadlock" in output and "lock_both" in output


def test_it_spikes(service, tmp_path):
    assert "rebuild_index" in ask("Why does it spike now and then?", tmp_path, service)


def test_it_leaks(service, tmp_path):
    resident, leaked = ask("What leaks?", tmp_path, service).split("troubled\n")[-2:]
    assert "remember" in resident and "remember" in leaked


def test_it_is_starved(spawn, tmp_path):
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0)), workloads(), "serve"]
    target, *_ = [start_ready(spawn, *pinned) for _ in range(3)]
    output = ask("Is it starved of CPU?", tmp_path, target, seconds=0.5)
    assert "tarved" in output and "compute" in output


def test_it_is_slower_than_last_week(spawn, tmp_path):
    program = build_target("troubled.c")
    sprof("--mode", "cpu", "-o", tmp_path / "last-week.jsonl.gz", "--", program, 40)
    output = ask("Why is it slower than last week?", tmp_path, start_ready(spawn, program))
    assert re.search(r"\+.* rebuild_index", output)


def test_it_is_in_a_container(spawn, tmp_path):
    """Its program exists only inside. A script stands in for Docker."""
    unshare = [tool("unshare"), "--map-root-user", "--mount", "--pid", "--fork"]
    if subprocess.run([*unshare, "true"]).returncode != 0:
        missing("user namespaces")
    (inside := tmp_path / "inside").mkdir()
    shutil.copy(build_target("troubled.c"), tmp_path)
    outer = start_ready(spawn, *unshare, "sh", "-c", f"mount -t tmpfs none {inside} && "
                        f"mv {tmp_path}/troubled {inside} && {inside}/troubled; exit")
    (tmp_path / "docker").write_text(f"#!/bin/sh\ncat /proc/{outer.pid}/task/*/children\n")
    (tmp_path / "docker").chmod(0o755)
    output = ask("What is it doing inside a container?", tmp_path, outer, tmp_path)
    assert re.search(r"% .* load +\S*troubled.c:\d+", output)
