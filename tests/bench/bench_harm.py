"""How often a profile disturbs its target, for each kind of harm and each kind of access."""

import contextlib
import os
import random
import shutil
import signal
import subprocess
import tempfile
import time
from collections import Counter, namedtuple
from pathlib import Path

from common import Row
from harness import SPROF, build_target, missing, wait_for
from live import figures, need_perf, state_of, unprivileged

DAEMON = 1
SUSPENSIONS = 100
KILLS = 50

# `user` has the options for subprocess that both sprof and its target get.
Access = namedtuple("Access", "name prefix flags user")
ROOT_MODES = [("--mode", "cpu"), ("--mode", "heap"), ("--memory",), ("--frames", "mixed")]


class Bench:
    """The programs, in a folder that any user can read."""

    def __init__(self, folder):
        folder.chmod(0o755)
        self.sprof = shutil.copy(SPROF, folder)
        (folder / ".libs").mkdir()
        shutil.copy(SPROF.parent / ".libs/sprof-heap.so", folder / ".libs")
        self.without, self.hazards, self.transfers, self.early_returns, self.workloads = (
            shutil.copy(build_target(f"{name}.c"), folder)
            for name in ("without", "hazards", "transfers", "early_returns", "workloads"))
        self.small_transfers = shutil.copy(
            build_target("transfers.c", "-DBLOCK_KIB=256", name="small_transfers"), folder)
        self.setuid_copy = shutil.copy(self.hazards, folder / "setuid")
        os.chown(self.setuid_copy, DAEMON, DAEMON)
        os.chmod(self.setuid_copy, 0o4755)

    def accesses(self):
        user = unprivileged()
        return [Access("root", [], [], {}),
                Access("ordinary user", [], [], user),
                Access("no perf", [self.without, "perf"], [], user),
                Access("`--ptrace always`", [], ["--ptrace", "always"], user)]

    def launch(self, access, seconds, *target):
        """Sums what the target prints, as root over every mode."""
        totals = Counter()
        modes = [()] + ([] if access.user else ROOT_MODES)
        for mode in modes:
            command = [*access.prefix, self.sprof, *access.flags, *mode, "-o", "/dev/null", "--",
                       *target, str(seconds / 2 if len(modes) > 1 else seconds)]
            totals.update(figures(subprocess.run(command, capture_output=True, text=True,
                                                 check=True, **access.user).stdout))
        return totals

    @contextlib.contextmanager
    def attached(self, access, *command, **options):
        """Starts a target by itself, so that it outlives sprof and gets none of its limits."""
        pipes = {"stdout": subprocess.PIPE, "text": True, **access.user}
        with subprocess.Popen(command, stdin=subprocess.PIPE, **pipes, **options) as target:
            with subprocess.Popen([*access.prefix, self.sprof, *access.flags, "--children",
                                   "--jsonl", "--window", "60", f"--pid={target.pid}"],
                                  stderr=subprocess.DEVNULL, **pipes) as profiler:
                try:
                    assert profiler.stdout.readline()
                    yield target, profiler
                finally:
                    profiler.kill()
                    target.kill()


# Each of these returns how many tries were harmed, and how many there were.

def large_transfers(bench, access):
    totals = Counter()
    for kind in subprocess.check_output([bench.transfers, "list"], text=True).split():
        totals.update(bench.launch(access, 0.3, bench.transfers, kind))
    return totals["cut"] + totals["failed"] + totals["corrupt"], totals["blocks"]


def interruptible_calls(bench, access):
    totals = Counter()
    for scenario in "timeouts", "io_uring", "handlers":
        totals.update(bench.launch(access, 1, bench.early_returns, scenario))
    return totals["failed"], totals["tried"]


def ignored_signals(bench, access):
    totals = bench.launch(access, 2, bench.hazards, "ignored_signals")
    return totals["eintr"], totals["tried"]


def setuid_exec(bench, access):
    with bench.attached(access, bench.hazards, "setuid_exec", "3",
                        env={"SETUID_COPY": str(bench.setuid_copy)}) as (target, _):
        totals = figures(target.communicate()[0])
    return totals["failed"], totals["tried"]


def other_tracer(bench, access):
    totals = bench.launch(access, 2, bench.hazards, "other_tracer")
    return totals["failed"], totals["tried"]


def is_frozen(pid):
    return any(state_of(tid) == "t" for tid in os.listdir(f"/proc/{pid}/task"))


def suspensions(bench, access, *command):
    frozen = 0
    with bench.attached(access, *command) as (target, profiler):
        for _ in range(SUSPENSIONS):
            time.sleep(random.uniform(0.005, 0.01))
            profiler.send_signal(signal.SIGSTOP)
            wait_for(lambda: state_of(profiler.pid) == "T")
            time.sleep(0.01)  # a thread that is followed stops at the end of its call
            frozen += is_frozen(target.pid)
            profiler.send_signal(signal.SIGCONT)
    return frozen, SUSPENSIONS


def kills(bench, access, program):
    harmed = 0
    for _ in range(KILLS):
        with bench.attached(access, program, "write_pipe") as (target, profiler):
            time.sleep(random.uniform(0.02, 0.12))
            profiler.kill()
            profiler.wait()
            printed = figures(target.communicate()[0])
        harmed += any(printed[name] for name in ("cut", "failed", "corrupt"))
    return harmed, KILLS


# The last column says whether no access at all may see the harm.
HARMS = [
    ("Large transfers of 21 kinds: short, failed or corrupt", large_transfers, True),
    ("Interruptible calls: failed or ended early", interruptible_calls, True),
    ("Ignored signals: EINTR in another thread", ignored_signals, False),
    ("Setuid execs that lose their privilege", setuid_exec, False),
    ("Another tracer is refused", other_tracer, False),
    ("SIGSTOP of sprof freezes a thread that computes",
     lambda bench, access: suspensions(bench, access, bench.workloads, "serve"), False),
    ("SIGSTOP of sprof freezes a thread that only makes 4 MiB writes",
     lambda bench, access: suspensions(bench, access, bench.transfers, "write_pipe"), False),
    ("SIGKILL of sprof spoils a count, among nothing but 4 MiB writes",
     lambda bench, access: kills(bench, access, bench.transfers), False),
    ("SIGKILL of sprof spoils a count, among nothing but 256 KiB writes",
     lambda bench, access: kills(bench, access, bench.small_transfers), False),
]


def run():
    if os.geteuid() != 0:
        missing("root")
    need_perf()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        for work, measure, is_ruled_out in HARMS:
            counts = {access.name: measure(bench, access) for access in bench.accesses()}
            judged = counts.values() if is_ruled_out else [counts["root"]]
            yield Row(work, "; ".join(f"{name} {harmed:,.0f} of {tried:,.0f}"
                                      for name, (harmed, tried) in counts.items()),
                      "none" if is_ruled_out else "none as root",
                      all(harmed == 0 < tried for harmed, tried in judged))
