"""What threads wait on, and who holds their locks."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile

from common import Row
from compare import Comparison
from bench_scale import crowd
from harness import TARGETS, build_target, sprof
from stream import Stream
from yardstick import cost, recorded


@contextlib.contextmanager
def scene(*words, program=None):
    command = [*(program or [build_target("waits.c")]), *map(str, words)]
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=folder,
            start_new_session=True) as target:
        target.stdout.readline()
        try:
            yield target.pid
        finally:
            os.killpg(target.pid, signal.SIGKILL)


def charged(kind, usec, *options):
    """The percentages of the victim's wait that go to the two functions of the holder."""
    seconds = 5 if usec >= 1000 else 30  # few of the shortest waits are seen
    with scene("contend", kind, usec, 80) as pid:
        run = Stream(sprof("--jsonl", *options, "--children", "-d", seconds, "--pid",
                           pid).stdout)
    entries = [entry for entry in run.holders if "victim" in entry.names]
    return [100 * sum(entry.count for entry in entries if name in entry.holder.names)
            / sum(entry.count for entry in entries) for name in ("culprit", "bystander")]


def run():
    for kind, usec, options in [("mutex", 10000, []), ("mutex", 1000, []), ("mutex", 100, []),
                                ("mutex", 100, ["--ptrace", "always"]), ("rwlock", 1000, []),
                                ("flock", 10000, [])]:
        right, wrong = charged(kind, usec, *options)
        yield Row(f"A {kind} held for 80% of each {usec / 1000:g} ms {' '.join(options)}".strip(),
                  f"{right:.1f}% of the wait to that function, {wrong:.1f}% to the other",
                  "at least 90%", right >= 90)


def comparisons():
    def attached(pid):
        return lambda program: cost(recorded("--pid", pid, "-d", 3, program=program))

    with crowd(1000) as pid:
        yield Comparison("1,000 idle threads", attached(pid), rounds=12)
    with scene("chain", 1000) as pid:
        yield Comparison("1,000 threads behind a chain of locks", attached(pid), rounds=12)
    with scene("behind_busy", 1000) as pid:
        yield Comparison("1,000 threads behind a busy holder", attached(pid), rounds=12)
    with scene("many_sockets", program=[sys.executable, TARGETS / "waits.py"]) as pid:
        yield Comparison("1,000 Python threads on sockets", attached(pid), rounds=12)
