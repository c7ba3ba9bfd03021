"""Java, Ruby, PHP, Perl and Node. BENCH_RUNTIMES=java,ruby chooses among them."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from common import Row, figure, interleaved, output_of
from harness import SPROF, TARGETS, build_target
from real_programs import RECORDERS
from runtimes import LANGUAGES, Runtime, chain_of, has_function, is_joined, places
from stream import Stream

# sprof starts beside its target; the profilers inside Java and Node start before its clock does.
SECONDS, LONG_SECONDS = 1.5, 6
EXACT_SAMPLES = 100_000
SHARES = {"sixty": 60, "thirty": 30, "ten": 10}
STALLS = {"java": "Stall.java", "ruby": "stall.rb", "php": "stall.php", "perl": "stall.pl",
          "node": "stall.js"}
# These say what a thread does. Any other marker stands for something that sprof could not read.
TRUE_MARKERS = {"<GC>", "<compiler>", "[in the kernel]"}


@contextmanager
def running(command):
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE) as target:
        try:
            target.stdout.readline()
            yield target.pid
        finally:
            target.kill()


def record(path, *arguments):
    output_of(SPROF, "--mode=cpu", "-o", path, *arguments, stdin=subprocess.DEVNULL)
    return Stream.load(path)


def is_whole_and_named(sample):
    return not sample.truncated and all(
        frame["func"] in TRUE_MARKERS if frame["lang"] == "marker" else frame["lang"] != "jit"
        for frame in sample.frames)


def real_program_row(runtime, folder):
    """Of the threads that ever run the language. Their native stacks count if they are whole."""
    title, run = RECORDERS[runtime.name](runtime, folder,
                                         lambda *how: record(folder / "real.jsonl", *how))
    threads = {sample.tid for sample in run.samples if places(sample, runtime.lang)}
    total = run.count(lambda sample: sample.tid in threads)
    good = 100 * run.count(lambda each: each.tid in threads and is_whole_and_named(each)) / total
    own = 100 * run.count(lambda sample: places(sample, runtime.lang)) / total
    return Row(f"{title}: stacks that are whole and named",
               f"{good:.2f}% of {total:,}; {own:.1f}% have frames of the language",
               "at least 99%", good >= 99)


def split_row(runtime, folder):
    with running(runtime.command("split")) as pid:
        run = record(folder / "split.jsonl", "-i", 500, "-d", 4, "--pid", pid)
    counts = {name: run.count(lambda sample: has_function(sample, name)) for name in SHARES}
    shares = {name: 100 * count / sum(counts.values()) for name, count in counts.items()}
    return Row(f"{runtime.name}: a 60/30/10% program",
               "/".join(f"{share:.1f}" for share in shares.values()), "each within 3 points",
               all(abs(shares[name] - SHARES[name]) <= 3 for name in SHARES))


def chains_row(runtime, folder):
    seen = joined = 0
    with running(runtime.command("chains")) as pid:
        while seen < EXACT_SAMPLES:
            run = record(folder / "chains.jsonl", "-i", 100, "-d", 4, "--pid", pid)
            seen += min(run.count(chain_of), run.stats["ticks"])
            joined += run.count(is_joined)
    return Row(f"{runtime.name}: two alternating call chains", f"{joined} joined in {seen:,}",
               f"none in {EXACT_SAMPLES:,}", joined == 0)


def peer_of(runtime, stall, folder):
    """Its name, the share of its overhead that is the target, and its command."""
    if runtime.name == "java":
        flight = (f"-XX:StartFlightRecording=filename={folder}/out.jfr,settings=none,"
                  "+jdk.ExecutionSample#enabled=true,+jdk.ExecutionSample#period=1ms")
        return "Flight Recorder", 0.5, stall(flight)
    if runtime.name == "node":
        return "--cpu-prof", 1, stall("--cpu-prof", f"--cpu-prof-dir={folder}")
    return "floor.c", 1, [build_target("floor.c"), *stall()]


def overhead_row(runtime, folder, seconds=SECONDS):
    def stall(*options):
        return runtime.command(seconds, script=TARGETS / STALLS[runtime.name], options=options)

    name, share, peer = peer_of(runtime, stall, folder)
    commands = {"bare": stall(), "peer": peer,
                "sprof": [SPROF, "-o", folder / "out.jsonl", "--", *stall()]}
    lost = interleaved({key: lambda command=command: figure("lost_percent", output_of(*command))
                        for key, command in commands.items()}, rounds=7)
    ours, theirs = lost["sprof"] - lost["bare"], lost["peer"] - lost["bare"]
    return Row(f"{runtime.name}, {seconds} s at 1 kHz: overhead", f"{ours:.2f} points",
               f"at most {share} x {name} ({theirs:.2f})", ours <= share * theirs)


def run():
    for name in os.environ.get("BENCH_RUNTIMES", ",".join(LANGUAGES)).split(","):
        rows = [real_program_row, split_row, chains_row, overhead_row]
        if name in ("java", "node"):
            rows.append(partial(overhead_row, seconds=LONG_SECONDS))
        for row in rows:
            with tempfile.TemporaryDirectory() as folder:
                yield row(Runtime(name, "system"), Path(folder))
