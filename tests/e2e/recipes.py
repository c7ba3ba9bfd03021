"""Runs the text of docs/recipes.md on the profiles that its outputs come from."""

import gzip
import os
import re
import subprocess
from datetime import datetime, timezone

from builder import Builder
from harness import SOURCE, SPROF, TOOL_ENV, TOOL_PATH

# {heading: {language: text of the code block}}
RECIPES = {
    section.partition("\n")[0]: dict(re.findall(r"^```(\w+)\n(.*?)^```", section, re.M | re.S))
    for section in (SOURCE / "docs/recipes.md").read_text().split("\n### ")[1:]}


def write_profile(folder):
    run = Builder(memory_interval_usec=10_000, tasks=True)
    worker, listener = {"tid": 101, "thread": "worker"}, {"thread": "listener"}
    run.sample(["epoll_wait", "main"], 1000, "waiting", "epoll_wait", **listener)
    run.sample(["parse", "handle"], 500, **worker)
    run.sample(["compress", "handle"], 500, **worker)
    run.task(["notify"], 40_000)
    run.level(0, 12 << 20)
    run.window(stop_usec=24_000)
    run.sample(["epoll_wait", "main"], 1000, "waiting", "epoll_wait", **listener)
    run.sample(["parse", "reload"], 700, **worker)
    run.sample(["read", "reload"], 300, "waiting", "read", waits_on="/etc/app/rules.conf",
               **worker)
    run.task(["notify"], 120_000)
    run.level(1_250_000, 212 << 20)
    run.window(stop_usec=41_000)
    run.save(folder / "profile.jsonl")


def write_fleet(folder):
    """Runs that straddle an hour, with different intervals and with ids that clash."""
    start = datetime(2026, 3, 1, 9, 59, 30, tzinfo=timezone.utc).timestamp()
    for host, service, interval, windows in [
            ("a", "web", 10_000, [{"parse": 8, "render": 1, "log": 1}, {"render": 7}]),
            ("b", "web", 1000, [{"render": 5, "parse": 4}, {"parse": 2, "log": 1}]),
            ("b", "db", 10_000, [{"scan": 9}, {}])]:
        run = Builder(interval=interval, host=host, labels={"service": service},
                      start_unix_usec=int(start * 1e6))
        for seconds_by_function in windows:
            run.sample(["poll", "main"], 30_000_000 // interval, "waiting", tid=101)
            for function, seconds in seconds_by_function.items():
                run.sample([function, "main"], seconds * 1_000_000 // interval)
            run.window(30_000_000)
        path = folder / "fleet" / host / f"{service}-20260301-095930.jsonl.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(run.text().encode()))


def run_recipe(heading, folder, *more_paths, seconds=None, **variables):
    """Returns its standard output. With `seconds`, each recording takes that long instead."""
    path = os.pathsep.join(map(str, [SPROF.parent, *more_paths, TOOL_PATH]))
    script = RECIPES[heading]["sh"]
    if seconds:
        script = re.sub(r"-d \w+", f"-d {seconds}", script)
        script = re.sub(r"--from \w+", f"--from {seconds / 4}", script)
    return subprocess.run(["bash", "-e", "-o", "pipefail", "-c", script],
                          cwd=folder, env={**TOOL_ENV, "PATH": path, **variables}, check=True,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True).stdout
