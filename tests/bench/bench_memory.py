"""Blame for resident memory, the heap profile's accuracy, and what each costs."""

import json
import math
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from common import Row, figure, interleaved, output_of
from harness import SPROF, build_target, tool
from stream import Stream
from test_heap import INTERVAL, MIB, by_leaf

RUNS = 20
PARTS = {"heaptrack": ("fifth", 5), "memray": ("tenth", 10)}
TRUTH_MIB = {
    "alloc": {"churn_small": 400, "keep_small": 100, "keep_large": 100, "spike": 200},
    "live": {"keep_small": 100, "keep_large": 100},
    "peak": {"keep_small": 100, "spike": 200},
}
JQ = '[range(150000) | {id: ., name: "n\\(.)", tags: [., . + 1]} | tojson | fromjson] | length'
SQL = """create table t as with recursive n(i) as (select 1 union all select i + 1 from n
             where i < 500000) select i, hex(randomblob(16)) as word from n;
         create index by_word on t(word);
         select count(distinct substr(word, 1, 5) || upper(printf('%x', i))) from t;"""
PYTHON = """
import json
for _ in range(12):
    json.loads(json.dumps([{"id": i, "name": f"n{i}", "tags": [i, i + 1]} for i in range(40000)]))
"""


def record(path, *arguments):
    output_of(SPROF, "-o", path, *arguments, stdin=subprocess.DEVNULL)


def blame(path):
    def share(mode):
        record(path, "--memory", "--mode", mode, "--", build_target("rss_growth.c"), "toucher")
        growth = Stream.load(path).growth
        return (100 * sum(charge.bytes for charge in growth if "touch" in charge.names)
                / sum(charge.bytes for charge in growth))

    shares = interleaved({mode: lambda mode=mode: share(mode) for mode in ("wall", "cpu", "heap")})
    for mode, percent in shares.items():
        yield Row(f"Growth charged to the function that touched it, `{mode}`", f"{percent:.1f}%",
                  "at least 90%", percent >= 90)


def heaptrack_totals(folder, *command):
    output_of(tool("heaptrack"), "-o", folder / "peer", *command)
    totals = {}
    for metric, cost in ("live", "leaked"), ("peak", "peak"):
        output_of(tool("heaptrack_print"), "-f", next(folder.glob("peer.*")),
                  "--flamegraph-cost-type", cost, "-F", folder / "stacks")
        lines = (folder / "stacks").read_text().splitlines()
        totals[metric] = {site: sum(int(line.split()[-1]) for line in lines
                                    if re.search(rf"\b{site}\b", line))
                          for site in TRUTH_MIB[metric]}
    return totals


def accuracy(path):
    """A mean is judged by its standard error, at most sqrt(bytes x interval / runs)."""
    command = [build_target("heap_sites.c"), "views"]
    results = {metric: [] for metric in TRUTH_MIB}
    for _ in range(RUNS):
        record(path, "--mode", "heap", "--", *command)
        for metric, runs in results.items():
            runs.append(by_leaf(path, metric))

    truth = {metric: {site: mib * MIB for site, mib in sites.items()}
             for metric, sites in TRUTH_MIB.items()}
    for name, expected in ("the truth", truth), ("heaptrack",
                                                 heaptrack_totals(path.parent, *command)):
        for metric, sites in expected.items():
            errors = [(statistics.mean(run[site] for run in results[metric]) - size, size)
                      for site, size in sites.items()]
            percent = max(100 * abs(error) / size for error, size in errors)
            sigmas = max(abs(error) / math.sqrt(size * INTERVAL / RUNS) for error, size in errors)
            yield Row(f"`{metric}`, mean of {RUNS} runs against {name}, worst site",
                      f"{percent:.1f}% off, {sigmas:.1f} standard errors",
                      "within 3 standard errors", sigmas <= 3)


def seconds(*command):
    start = time.perf_counter()
    output_of(*command)
    return time.perf_counter() - start


def program_seconds(prefix, command):
    """Leaves out the naming that goes on after the program has ended."""
    timed = ["bash", "-c", 'TIMEFORMAT=seconds=%R; time "$@"', "bash", *command]
    return figure("seconds", output_of(*prefix, *timed))


def slowdown(path, name, command, limit=0.05, **peers):
    ours = [SPROF, "--mode", "heap", "-o", path, "--"]
    times = interleaved({"bare": lambda: program_seconds([], command),
                         "sprof": lambda: program_seconds(ours, command)}, rounds=41)
    added = times["sprof"] / times["bare"] - 1
    yield Row(f"{name} under `--mode heap`", f"{added:+.1%}", f"at most {limit:+.0%}",
              added <= limit)

    peers = peers or {"heaptrack": [tool("heaptrack"), "-o", path.with_name("peer"), *command]}
    commands = {"bare": command, "sprof": [*ours, *command], **peers}
    totals = interleaved({key: lambda each=each: seconds(*each) for key, each in commands.items()},
                         rounds=3)
    whole = totals["sprof"] / totals["bare"] - 1
    for peer in peers:
        peer_whole = totals[peer] / totals["bare"] - 1
        yield Row(f"The same until the profile is written, beside {peer}",
                  f"{whole:+.0%} against {peer_whole:+.0%}", f"at most a {PARTS[peer][0]}",
                  whole <= peer_whole / PARTS[peer][1])


def slowdowns(path):
    script = path.with_name("work.py")
    script.write_text(PYTHON)
    yield from slowdown(path, "jq", [tool("jq"), "-n", JQ])
    yield from slowdown(path, "sqlite3", [tool("sqlite3"), ":memory:", SQL])
    python = Path(tool("memray")).with_name("python")
    yield from slowdown(path, "Python", [python, script], limit=0.1, memray=[
        python, "-m", "memray", "run", "--trace-python-allocators", "-q", "-f",
        "-o", path.with_name("memray"), script])


def own_cpu(path):
    def per_tick(*arguments):
        record(path, *arguments)
        records = map(json.loads, path.read_text().splitlines())
        stats = [line for line in records if line["type"] == "stats"][-1]
        return stats["profiler_cpu_usec"] / stats["ticks"]

    for name, command in (("steady", [build_target("stall.c"), 1]),
                          ("growing", [tool("jq"), "-n", JQ])):
        cost = interleaved({"without": lambda: per_tick("--", *command),
                            "with": lambda: per_tick("--memory", "--", *command)})
        added = cost["with"] / cost["without"] - 1
        yield Row(f"sprof's own CPU with `--memory`, {name} target", f"{added:+.1%}",
                  "at most +25%", added <= 0.25)


def run():
    with tempfile.TemporaryDirectory() as folder:
        for part in blame, accuracy, own_cpu, slowdowns:
            yield from part(Path(folder) / "run.jsonl")
