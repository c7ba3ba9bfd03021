"""Brief and many processes, the run queue and the kernel: the totals against the kernel's own."""

import re
import subprocess
import tempfile
import time
from pathlib import Path

from common import Row, interleaved, output_of
from crowds import crowd, is_on_cpu, is_queued, seconds
from harness import SOURCE, SPROF, build_target, tool
from live import record_with_figures, within
from stream import record

KILL_SECONDS = 4.5
TRUE_LOOP = ["/bin/sh", "-c", "for i in $(seq 800); do /bin/true; done"]


def totals():
    commands = {"800 x `/bin/true`": TRUE_LOOP, "`configure`": [SOURCE / "configure"]}
    for name, command in commands.items():
        for interval in "1ms", "10ms":
            with tempfile.TemporaryDirectory() as folder:
                run, printed = record_with_figures("-m", "cpu", "-i", interval, "--", crowd(),
                                                   "run", *command, cwd=folder)
            error = 100 * (seconds(run) / printed["cpu"] - 1)
            unseen = 100 * run.stats.get("samples_unseen", 0) / run.count()
            yield Row(f"{name}, `cpu` at {interval}", f"{error:+.1f}%; {unseen:.0f}% has no stack",
                      "within 2% of what was charged", abs(error) <= 2)


def perf_stacks(*command, options=()):
    """The period in seconds and the functions of each sample, at perf's default rate."""
    with tempfile.NamedTemporaryFile() as data:
        output_of(tool("perf"), "record", "-N", "-e", "task-clock", *options, "-o", data.name,
                  *command)
        script = subprocess.run([tool("perf"), "script", "-F", "period,ip,sym", "-i", data.name],
                                capture_output=True, text=True, check=True).stdout
    samples = [text.split() for text in script.split("\n\n") if text.strip()]
    return [(int(words[0]) / 1e9, words[1:]) for words in samples]


def brief():
    for scenario, count in ("threads", 400), ("forks", 300):
        command = [crowd(), scenario, count, 0.001]

        def ours(*options, command=command):
            run = record(*options, "--", *command)
            return seconds(run, lambda sample: is_on_cpu(sample) and "brief_work" in sample.names)

        def perfs(command=command):
            stacks = perf_stacks(*command, options=["--call-graph", "dwarf"])
            return sum(period for period, names in stacks if "brief_work" in names)

        found = interleaved({"cpu": lambda: ours("-m", "cpu"), "wall": ours, "perf": perfs,
                             "nonblocking": lambda: ours("-m", "cpu", "--nonblocking")})
        shares = {key: 100 * value / (count * 0.001) for key, value in found.items()}
        least = min(value for key, value in shares.items() if key != "perf")
        yield Row(f"{count} {scenario} of at least 1 ms: time in their function, of {count} ms",
                  "`cpu` {cpu:.0f}%, `wall` {wall:.0f}%, `--nonblocking` {nonblocking:.0f}%, "
                  "perf {perf:.0f}%".format(**shares),
                  "at least 80%, and no less than perf", least >= max(80, shares["perf"]))


def sleepers():
    cost = {}
    for count in 1000, 4000:
        run, printed = record_with_figures("--", crowd(), "sleepers", count, 2)
        cost[count] = run.stats["profiler_cpu_usec"] / 1e6
    children = {sample.pid for sample in run.samples} - {run.meta["pid"]}
    share = 100 * seconds(run, lambda sample: sample.pid in children) / printed["lived"]
    yield Row("4,000 children that sleep 2 s",
              f"{share:.1f}% of the time; {len(children):,} children; "
              f"{100 * seconds(run, within('rest')) / printed['lived']:.1f}% in their function",
              "at least 97%", share >= 97 and len(children) == 4000)
    ratio = cost[4000] / cost[1000]
    yield Row("sprof's CPU for them, against 1,000", f"{ratio:.1f} x ({cost[4000]:.1f} s)",
              "at most 4 x", ratio <= 4)


def queued():
    run, printed = record_with_figures("--no-children", "--", build_target("starved.c"), 2, 0.001,
                                       0.001)
    error = 100 * (seconds(run, is_queued) / printed["queued"] - 1)
    yield Row("A starved thread: queued time",
              f"{error:+.1f}%; on a CPU {1000 * seconds(run, is_on_cpu):.0f} of "
              f"{1000 * printed['cpu']:.0f} ms", "within 10% of `schedstat`", abs(error) <= 10)


def faults():
    command = [crowd(), "faults", 1, 2]

    def perfs():
        stacks = perf_stacks(*command, options=["-g"])
        return sum("handle_mm_fault" in names for _, names in stacks) / len(stacks)

    share = interleaved({"perf": perfs, "sprof": lambda: record(
        "--kernel", "-m", "cpu", "--", *command).share(within("handle_mm_fault"))}, rounds=3)
    yield Row("`--kernel`: a page-faulting loop's share in `handle_mm_fault`",
              f"{100 * share['sprof']:.1f}% against {100 * share['perf']:.1f}%",
              "within 5 points of perf", abs(share["sprof"] - share["perf"]) <= 0.05)


def killed():
    floods = build_target("floods.c")
    for work, options in [("30,000-deep stacks", ["--", floods, "stacks"]),
                          ("a `malloc` loop", ["-m", "heap", "--", floods, "blocks", "100000"])]:
        with tempfile.NamedTemporaryFile(suffix=".jsonl") as file:
            with subprocess.Popen([SPROF, "-o", file.name, *options], stdin=subprocess.PIPE,
                                  stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as profiler:
                time.sleep(KILL_SECONDS)
                profiler.kill()
            ends = re.findall(r'"type":"stats".*?"ts_usec":(\d+).*}\n', Path(file.name).read_text())
        lost = KILL_SECONDS - int(ends[-1] if ends else 0) / 1e6
        yield Row(f"SIGKILL after {KILL_SECONDS} s of {work}", f"{lost:.1f} s lost",
                  "at most two windows", lost <= 2)


def run():
    for part in totals, brief, sleepers, queued, faults, killed:
        yield from part()
