"""The installed versions of Java, Node, Ruby, PHP and Perl, and the scenes that each can play.

Each language has one program in tests/targets/scenes/, which takes the name of a scene:

backtrace   Prints "ready " and its own backtrace, as JSON [[function, path, line], ...], leaf first
            and in sprof's words. It then waits for a line, in that leaf or in a library under it.
split       Prints "ready", and works for ever in `sixty`, `thirty` and `ten`, in those shares.
            Where a perf event's fixed period samples it, its rounds vary in length.
chains      Prints "ready", and for ever calls `left_1` to `left_3` and `right_1` to `right_3` in
            turn. Each calls the next, and the last works for some microseconds.
grow        Prints "ready" and waits for a line. `grow` then keeps 64 MiB, in 64 steps with other
            work between them. It prints "done" and waits for another line.
"""

import fcntl
import hashlib
import json
import os
import re
import signal
import subprocess
import time
from collections import namedtuple
from pathlib import Path

import pytest

from harness import BUILD, TARGETS, TOOLS, missing, sprof, wait_for
from live import Live
from stream import Stream

SCENES = TARGETS / "scenes"

# `versions` are conda-forge's, oldest first. "system" is the one at `system`.
Language = namedtuple("Language", "lang script system versions")
LANGUAGES = {
    "java": Language("java", "Scenes.java", f"/usr/lib/jvm/java-17-openjdk-"
                     f"{os.uname().machine == 'aarch64' and 'arm64' or 'amd64'}/bin/java",
                     ["11", "20", "21", "22", "23", "24", "25"]),
    "ruby": Language("ruby", "scenes.rb", "/usr/bin/ruby3.1", ["3.1", "3.2", "3.3", "3.4", "4.0"]),
    "php": Language("php", "scenes.php", "/usr/bin/php8.2", ["8.0", "8.1", "8.5"]),
    "perl": Language("perl", "scenes.pl", "/usr/bin/perl", ["5.32", "5.44"]),
    "node": Language("javascript", "scenes.js", "/usr/bin/node",
                     ["18", "20", "22", "24", "25", "26"]),
}


def java_classes(source):
    """The folder with the classes of a source file, compiled for the oldest version."""
    digest = hashlib.sha256(source.read_bytes()).hexdigest()
    folder = BUILD / "test-targets" / f"java-{digest[:16]}"
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "compiled").exists():
            javac = Runtime("java", "system").program.with_name("javac")
            subprocess.run([javac, "-J-XX:TieredStopAtLevel=1", "-g", "--release", "11", "-d",
                            folder, source], check=True)
            (folder / "compiled").touch()
    return folder


class Runtime(namedtuple("Runtime", "name version")):
    def __str__(self):
        return f"{self.name}-{self.version}"

    @property
    def lang(self):
        return LANGUAGES[self.name].lang

    @property
    def script(self):
        return SCENES / LANGUAGES[self.name].script

    @property
    def program(self):
        path = (Path(LANGUAGES[self.name].system) if self.version == "system"
                else TOOLS / f"{self.name}{self.version}" / "bin" / self.name)
        return path if path.exists() else missing(f"{self}, at {path}")

    def command(self, *arguments, script=None, options=()):
        """Of a scene, or of another script. `options` are for the runtime."""
        script = script or self.script
        if self.name == "java":
            return [self.program, *options, "-cp", java_classes(script), script.stem, *arguments]
        return [self.program, *options, script, *arguments]


def versions(name):
    """The oldest, the newest and the system's; for `make check-runtimes`, all."""
    known = LANGUAGES[name].versions
    if not os.environ.get("SPROF_ALL_VERSIONS"):
        known = [known[0], known[-1]]
    return [Runtime(name, version) for version in [*known, "system"]]


def each_version(*names):
    return pytest.mark.parametrize(
        "runtime", [runtime for name in names or LANGUAGES for runtime in versions(name)], ids=str)


each_language = pytest.mark.parametrize(
    "runtime", [Runtime(name, "system") for name in LANGUAGES], ids=str)


def start(spawn, *command, **options):
    """A target that has said "ready". `said` is the JSON that followed on that line, if any."""
    target = spawn(*command, **options)
    word, _, said = target.stdout.readline().strip().partition(" ")
    assert word == "ready"
    target.said = json.loads(said or "null")
    return target


def places(sample, lang):
    """[function, path, line] of each of its frames in that language."""
    return [[frame["func"], frame["path"], frame["line"]]
            for frame in sample.frames if frame["lang"] == lang]


def has_function(sample, name):
    """Whether a frame has this name, in whatever class or package."""
    return any(re.search(rf"(^|\W){name}$", function) for function in sample.names)


def dump_until(pid, condition, *options):
    """The first dump of which the condition holds. A target is ready just before it waits."""
    def look():
        run = Stream(sprof("dump", "--jsonl", *options, "--pid", pid).stdout)
        return condition(run) and run
    return wait_for(look, timeout=20)


def is_warm(record):
    return record["type"] == "stats" and record["ticks"] >= 20


def attach(spawn, pid, *options, **how):
    live = Live(spawn, *options, "--pid", pid, **how)
    live.read_until(is_warm)
    return live


def steady(run):
    """The first reads of a runtime can miss 100 ms of ticks, whose time all goes to one stack.
    Here the stacks of those windows count once each."""
    stats = (record for record in run.records if record["type"] == "stats")
    warm_usec = next(end for (_, end), record in zip(run.windows, stats) if is_warm(record))
    for sample in run.samples:
        if sample.end_usec <= warm_usec:
            sample.count = 1
    return run


def stop(live):
    live.process.send_signal(signal.SIGINT)
    return steady(live.finish())


def record_until(spawn, pid, count, *options, **how):
    """Attaches, and records in CPU mode until there are so many samples."""
    live, seen = attach(spawn, pid, "--mode=cpu", *options, **how), 0
    while seen < count:
        record = live.read_until(lambda record: record.get("kind") == "stack")
        seen += sum(entry["count"] for entry in record["entries"])
    return stop(live)


def record_enough(spawn, pid, is_enough, *options):
    """Attaches, and records until the condition holds of the run so far."""
    live, windows = attach(spawn, pid, *options), 1
    while not is_enough(steady(Stream("".join(live.lines), complete=False))):
        live.await_windows(windows)
        windows *= 2
    return stop(live)


def record_late(spawn, pid):
    """Stops sprof over and over, so that it reads samples after the target has moved on."""
    live = attach(spawn, pid, "--mode=cpu", "--interval=500us")
    for pause in [0.004, 0.008, 0.016] * 25:
        live.process.send_signal(signal.SIGSTOP)
        time.sleep(pause)
        live.process.send_signal(signal.SIGCONT)
        time.sleep(0.005)
    return stop(live)


def has_of_each(count, *predicates):
    return lambda run: all(run.count(predicate) >= count for predicate in predicates)


def chain_of(sample):
    """Such as ["left_1", "left_2"], from the root."""
    return [found[1] for name in reversed(sample.names)
            if (found := re.search(r"((?:left|right)_\d)$", name))]


def is_joined(sample):
    chain = chain_of(sample)
    return all(chain != [f"{side}_{step + 1}" for step in range(len(chain))]
               for side in ("left", "right"))
