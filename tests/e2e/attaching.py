"""Attaches --mode heap to the programs that a test has started."""

import os
import random
import re
import shutil
import signal
import subprocess
from pathlib import Path

from harness import SPROF, build_target, preloading_into_sprof, wait_for
from live import start_ready
from stream import Stream


def public_sprof(public):
    """A copy of sprof and its shims that any user can run."""
    program = Path(public(SPROF))
    for shim in *SPROF.parent.glob(".libs/sprof-heap.so"), *SPROF.parent.glob("sprof-heap-*.so"):
        shutil.copy(shim, program.parent)
    return program


def attach(spawn, path, pid, *options):
    """Returns once the program's slots lead to the shim, which is before the stream begins."""
    path.unlink(missing_ok=True)
    profiler = spawn(SPROF, "--mode", "heap", "-o", path, *options, "--pid", pid,
                     stderr=subprocess.PIPE)
    wait_for(lambda: profiler.poll() is not None or path.exists() and path.stat().st_size)
    assert not profiler.returncode, profiler.stderr.read()
    return profiler


def detach(profiler, path):
    profiler.send_signal(signal.SIGINT)
    assert profiler.wait() == 0, profiler.stderr.read()
    return Stream.load(path)


def ask(target):
    target.stdin.write("\n")
    target.stdin.flush()
    return target.stdout.readline()


def record_between_pauses(spawn, folder, *command, **options):
    """For a program that says "ready" and "done", and waits for a line after each."""
    target = start_ready(spawn, *command, **options)
    profiler = attach(spawn, folder / "attached.jsonl", target.pid)
    assert ask(target) == "done\n"
    return detach(profiler, folder / "attached.jsonl")


def attach_again_and_again(start, count):
    """Every other sprof is killed at a random step, and the program must go on each time.

    `start` is like Popen. Returns how many were killed.
    """
    plugin = build_target("heap_plugin.c", "-shared", "-fPIC", "-DNAME=unused")
    killer = preloading_into_sprof("kill_at_step.c")
    steps, killed, target = [], 0, None
    for turn in range(count):
        # A first attach has steps that later ones lack.
        if turn % 5 == 0:
            if target:
                target.stdin.close()
                assert target.wait() == 0
            target = start_ready(start, build_target("heap_service.c"), "turmoil",
                                 env={**os.environ, "PLUGIN": str(plugin)})
        step = {"KILL_AT_STEP": str(random.randint(1, min(steps)))} if turn % 2 else {}
        result = subprocess.run(
            [SPROF, "--mode", "heap", "--heap-interval", "64k", "-f", "collapsed", "--metric",
             "alloc", "-d", "100ms", "--pid", str(target.pid)],
            env={**killer, **step}, capture_output=True, text=True, timeout=120)
        if step and result.returncode == -signal.SIGKILL:
            killed += 1
        else:
            assert result.returncode == 0, result.stderr
            assert all("churn" in line or "[unknown]" in line
                       for line in result.stdout.splitlines()), result.stdout
            steps.append(int(re.search(r"steps=(\d+)", result.stderr)[1]))
        assert ask(target) == "ready\n", (turn, step)
    target.stdin.close()
    assert target.wait() == 0
    return killed
