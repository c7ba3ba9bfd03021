"""Goroutines: a dump beside delve's, and what --tasks costs and measures among many."""

import contextlib
import statistics
import subprocess
import tempfile
import time

from common import Row, figure, interleaved, output_of
from go_programs import build_goroutines, time_requests
from harness import SPROF, TOOLS, missing
from yardstick import recorded, share_of_a_core

DUMPED = 100_000
IDLE = 10_000


@contextlib.contextmanager
def started(*command):
    with subprocess.Popen(list(map(str, command)), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as process:
        try:
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def scene(program, *arguments):
    with started(program, *arguments) as target:
        assert target.stdout.readline() == "ready\n"
        yield target


def seconds_to_list(command, mark, answers=""):
    """Checks that the output has `mark` for each goroutine."""
    with tempfile.TemporaryFile() as listing:
        start = time.monotonic()
        output_of(*command, stdout=listing, input=answers)
        seconds = time.monotonic() - start
        listing.seek(0)
        assert listing.read().count(mark) >= DUMPED
    return seconds


def dump():
    delve = TOOLS / "delve/bin/dlv"
    if not delve.exists():
        missing("delve from tests/install-tools")
    # delve needs DWARF.
    with scene(build_goroutines(flags=[]), "idle", DUMPED) as target, \
            tempfile.NamedTemporaryFile("w") as script:
        print("goroutines -t", "exit", sep="\n", file=script, flush=True)
        ours = seconds_to_list([SPROF, "dump", "--jsonl", "--pid", target.pid], b'"task_id"')
        # It asks whether to kill the process.
        theirs = seconds_to_list([delve, "attach", target.pid, "--allow-non-terminal-interactive",
                                  "--init", script.name], b"main.idle.func1", answers="n\n")
    yield Row(f"`dump` of {DUMPED:,} goroutines",
              f"{theirs / ours:,.0f} x faster ({ours:.2f} s against {theirs:.1f} s)",
              "faster than delve's `goroutines -t`", ours < theirs)


def cost():
    shares = []

    def lost(*options):
        usage = recorded(*options, "--", build_goroutines(), "stall", IDLE)
        if options:
            shares.append(share_of_a_core(usage))
        return figure("lost_percent", usage.messages)

    points = interleaved({"without": lost, "with": lambda: lost("--tasks")}, rounds=21)
    added, share = points["with"] - points["without"], statistics.median(shares)
    work = f"`--tasks` with {IDLE:,} waiting goroutines"
    yield Row(f"{work}: added overhead", f"{added:.1f} points", "under 1 point", added < 1)
    yield Row(f"{work}: sprof's CPU", f"{share:.0f}% of a core", "under 30%", share < 30)


def planted_wait():
    for idlers in 0, IDLE:
        with contextlib.ExitStack() as stack:
            target = stack.enter_context(scene(build_goroutines(), "requests", idlers))
            measured, waited = time_requests(
                target, lambda *command: stack.enter_context(started(*command)))
        error = 100 * (measured / waited - 1)
        yield Row(f"A wait of 300 ms among {idlers:,} idle goroutines", f"{error:+.1f}%",
                  "within 5%", abs(error) < 5)


def run():
    for part in cost, planted_wait, dump:
        yield from part()
