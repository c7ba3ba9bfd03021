"""Finding a steady leak with --mode heap, and what attaching costs the program."""

import contextlib
import os
import signal
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from bench_memory import JQ, PYTHON, SQL
from common import Row, figure, interleaved

from attaching import ask, attach, attach_again_and_again, detach
from harness import SPROF, TARGETS, build_target, conda_python, sprof, tool, wait_for
from live import start_ready

ATTACHES = 1000
PYTHONS = ["3.10", "3.11", "3.12", "3.13", "3.14", "3.15", "3.14t"]


@contextlib.contextmanager
def starter():
    started = []

    def start(*command, **options):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, **options}
        started.append(subprocess.Popen(list(map(str, command)), **options))
        return started[-1]

    try:
        yield start
    finally:
        for process in started:
            process.kill()
            process.wait()


def leakers_share(path, command, is_attached):
    """Of what was allocated after the first second of four, and is live at the end."""
    with starter() as start:
        recorder = [SPROF, "--mode", "heap", "-d", "4", "-o", path]
        quiet = {"stderr": subprocess.DEVNULL}
        target = start_ready(start, *([] if is_attached else [*recorder, "--"]), *command, **quiet)
        if command[-1] == "busy_sessions":
            target.stdin.write("\n")
            target.stdin.flush()
        (start(*recorder, "--pid", target.pid, **quiet) if is_attached else target).wait()
    lines = sprof("convert", "-f", "collapsed", "--metric", "leaked", "--from", "1",
                  path).stdout.splitlines()
    sizes = [(int(line.split()[-1]), "remember" in line) for line in lines]
    return 100 * sum(size for size, is_leaker in sizes if is_leaker) / sum(s for s, _ in sizes)


def leaks(path):
    commands = {"C": [build_target("heap_service.c"), "leaks"],
                "C++": [build_target("heap_leaks.cc")],
                **{f"Python {version}": [conda_python(version), TARGETS / "heap_leaks.py",
                                         "busy_sessions"] for version in PYTHONS}}
    for name, command in commands.items():
        launched, attached = (leakers_share(path, command, how) for how in (False, True))
        yield Row(f"The leaker's share in {name}, launched and attached",
                  f"{launched:.1f}%, {attached:.1f}%", "at least 90%",
                  min(launched, attached) >= 90)


def attaches(path):
    with starter() as start:
        killed = attach_again_and_again(start, ATTACHES)
    yield Row(f"{ATTACHES:,} attaches to threads that loop over `malloc`, `dlopen` and `fork`",
              f"{killed} killed at a random step; no fault", "no crash, hang or wrong result", True)


def stretch(target, seconds=0.5):
    ask(target)
    time.sleep(seconds)
    return ask(target)


def pause(path):
    def ours():
        with starter() as start:
            target = start_ready(start, build_target("heap_service.c"), "timed")
            ask(target)
            profiler = attach(start, path, target.pid)
            time.sleep(0.3)
            detach(profiler, path)
            return figure("longest", ask(target))

    def heaptracks():
        """Its attach sometimes ends the program or hangs it, and is then tried again."""
        with starter() as start, contextlib.suppress(BrokenPipeError):
            target = start_ready(start, build_target("heap_service.c"), "timed",
                                 stderr=subprocess.DEVNULL)
            ask(target)
            peer = start("timeout", "20", tool("heaptrack"), "-o", path.with_name("peer"),
                         "-p", target.pid, stderr=subprocess.DEVNULL, start_new_session=True)
            is_attached = any("injection finished" in line for line in peer.stdout)
            answer = ask(target) if is_attached else ""
            os.killpg(peer.pid, signal.SIGKILL)
            if answer:
                return figure("longest", answer)
        harmed.append(target)
        assert len(harmed) < 50, "heaptrack cannot attach; it needs gdb"
        return heaptracks()

    harmed = []
    longest = interleaved({"sprof": ours, "heaptrack": heaptracks})
    yield Row("The longest pause from attaching to leaving, beside `heaptrack -p`",
              f"{longest['sprof'] * 1e3:.1f} ms against {longest['heaptrack'] * 1e3:.0f} ms; "
              f"heaptrack also failed {len(harmed)} times",
              "under a tenth", longest["sprof"] < longest["heaptrack"] / 10)


def speed_afterwards(path):
    """By default the C library gives this loop's memory back, and then faults it in again."""
    for work, variables in [("", {"MALLOC_TRIM_THRESHOLD_": str(1 << 30)}),
                            (" that mostly moves `brk`", {})]:
        after = []
        for _ in range(7):
            with starter() as start:
                target = start_ready(start, build_target("heap_service.c"), "timed",
                                     env={**os.environ, **variables})
                bare = figure("shortest", stretch(target))
                profiler = attach(start, path, target.pid)
                stretch(target, 0.1)
                detach(profiler, path)
                after.append(figure("shortest", stretch(target)) / bare - 1)
        added = statistics.median(after)
        yield Row(f"A loop of `malloc` and `free`{work}, after sprof has left", f"{added:+.1%}",
                  "within 1%", added <= 0.01)


def attached_slowdowns(path):
    """Each program waits for its input, and is timed from then to its first line of output."""
    def seconds(command, text, is_attached):
        with starter() as start:
            target = start(*command)
            wait_for(lambda: Path(f"/proc/{target.pid}/wchan").read_text().endswith("pipe_read"))
            profiler = is_attached and attach(start, path, target.pid)
            began = time.perf_counter()
            target.stdin.write(text + "\n")
            target.stdin.close()
            target.stdout.readline()
            length = time.perf_counter() - began
            assert target.wait() == 0 and not (profiler and profiler.wait())
            return length

    python = Path(tool("memray")).with_name("python")
    for name, command, text, limit in [
            ("jq", [tool("jq"), "--unbuffered", JQ], "0", 0.05),
            ("sqlite3", [tool("sqlite3"), ":memory:"], SQL, 0.05),
            ("Python", [python, "-c", "exec(open(0).read()); print(flush=True)"], PYTHON, 0.1)]:
        times = interleaved({how: lambda how=how: seconds(command, text, how)
                             for how in (False, True)}, rounds=21)
        added = times[True] / times[False] - 1
        yield Row(f"{name} under `--mode heap --pid`", f"{added:+.1%}", f"at most {limit:+.0%}",
                  added <= limit)


def run():
    with tempfile.TemporaryDirectory() as folder:
        for part in leaks, pause, speed_afterwards, attached_slowdowns, attaches:
            yield from part(Path(folder) / "run.jsonl")
