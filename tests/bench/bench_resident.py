"""The shares that --memory gives to steady leaks, and what it costs a program that grows fast."""

import subprocess
import tempfile
from collections import Counter
from pathlib import Path

from common import Row, figure, interleaved, output_of
from harness import SPROF, build_target, sprof, tool

REQUESTS = 8000
FUNCTIONS = {"leak", "leak_less", "read_in", "compute", "churn"}


def percentages(amounts):
    total = sum(amounts.values())
    return {name: 100 * amounts[name] / total for name in FUNCTIONS}


def innermost(names):
    return next((name for name in names if name in FUNCTIONS), None)


def our_shares(path, command):
    output_of(SPROF, "--memory", "-o", path, "--", *command, stdin=subprocess.DEVNULL)
    amounts = Counter()
    for line in sprof("convert", "-f", "collapsed", "--metric", "rss", path).stdout.splitlines():
        stack, _, size = line.rpartition(" ")
        amounts[innermost(reversed(stack.split(";")))] += int(size)
    return percentages(amounts)


def peer_shares(path, command):
    """With only as much of each stack as the functions need, so that perf keeps up."""
    output_of(tool("perf"), "record", "-e", "page-faults", "-c", 1, "-m", "16M", "-o", path,
              "--call-graph", "dwarf,256", "--user-callchains", "--", *command,
              stdin=subprocess.DEVNULL)
    script = subprocess.check_output(
        [tool("perf"), "script", "-i", path, "-F", "ip,sym", "--no-inline", "--max-stack", "3"],
        text=True, stderr=subprocess.DEVNULL)
    return percentages(Counter(innermost(sample.split()) for sample in script.split("\n\n")))


def shares(path):
    for scenario, work in ("steady", "Two steady leaks"), ("reads", "One of them in `read`"):
        command = [build_target("rss_leaks.c"), scenario, REQUESTS]
        ours, theirs = our_shares(path, command), peer_shares(path.with_name("peer"), command)
        worst = max(FUNCTIONS, key=lambda name: abs(ours[name] - theirs[name]))
        points = abs(ours[worst] - theirs[worst])
        yield Row(f"{work}: the worst share beside `perf record -e page-faults -c 1`",
                  f"{ours[worst]:.1f}% against {theirs[worst]:.1f}%", "within 5 points",
                  points <= 5)


def slowdown(path):
    command = ["bash", "-c", '"$0" gigabyte >&2', build_target("rss_growth.c")]

    def seconds(*prefix):
        """A hypervisor takes back memory that has long been free, so a bare run comes first.

        What ran before that still matters by some percent, so the order is random.
        """
        output_of(*command)
        return figure("seconds", output_of(*prefix, *command))

    peer = [tool("perf"), "record", "-e", "page-faults", "-c", 1, "-o", path.with_name("peer")]
    times = interleaved({
        "bare": seconds,
        "sprof": lambda: seconds(SPROF, "--memory", "-o", path, "--"),
        "peer": lambda: seconds(*peer, "--call-graph", "dwarf,1024", "--"),
    }, rounds=21, shuffles=True)
    added, peer_added = (times[key] / times["bare"] - 1 for key in ("sprof", "peer"))
    yield Row("A program that touches 1 GB under `--memory`, beside `perf record` with stacks",
              f"{added:+.1%} against {peer_added:+.1%}", "at most +5%", added <= 0.05)


def run():
    with tempfile.TemporaryDirectory() as folder:
        for part in shares, slowdown:
            yield from part(Path(folder) / "run.jsonl")
