"""Programs that switch often, the servers on loopback: bare, under sprof and under perf."""

import contextlib
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from common import Row, figure, interleaved, output_of
from harness import SPROF, build_target, missing, tool, wait_for
from live import NOBODY, unprivileged
from yardstick import last_records, perf_record, share_rooted

ROUNDS = 9
OPTIONS = {"sprof": [], "`--nonblocking`": ["--nonblocking"],
           "`--ptrace always`": ["--ptrace", "always"]}
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return str(probe.getsockname()[1])


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen(list(map(str, command)), **QUIET, **options) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)


def load(command, pattern):
    """The client's rate. A client error ends the benchmark."""
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert not re.search("(?i)error|aborted", result.stdout + result.stderr), result
    rates = [float(rate) for rate in re.findall(pattern, result.stdout)]
    return sum(rates) / len(rates)


def throughput_rows(name, rates):
    bare = rates.pop("bare")
    best = max(rates["perf"], rates["`--ptrace always`"])
    yield Row(f"{name}: share of bare throughput ({bare:,.0f} a second)",
              ", ".join(f"{key} {100 * rate / bare:.0f}%" for key, rate in rates.items()), "", None)
    for key in "sprof", "`--nonblocking`":
        yield Row(f"{name}: {key} against the better of perf and `--ptrace always`",
                  f"{rates[key] / best:.2f} x", "at least 0.95 x", rates[key] >= 0.95 * best)


def pingpong(folder):
    def under(*profiler):
        return lambda: figure("round_trips_per_second",
                              output_of(*profiler, build_target("pingpong.c"), 2))

    yield from throughput_rows("pingpong.c", interleaved({
        "bare": under(),
        **{key: under(SPROF, "-o", folder / "p.jsonl", *options, "--")
           for key, options in OPTIONS.items()},
        "perf": under(*perf_record(folder / "perf.data")),
    }, ROUNDS))


def compare(name, pid, client, folder):
    stream, rooted = folder / "p.jsonl", []

    def under(*profiler):
        with running(profiler):
            time.sleep(0.5)  # perf gives no sign of being attached
            rate = client()
        if profiler[0] == SPROF:
            rooted.append(share_rooted(last_records(stream)))
        return rate

    yield from throughput_rows(name, interleaved({
        "bare": client,
        **{key: partial(under, SPROF, "--children", "-o", stream, "--pid", pid, *options)
           for key, options in OPTIONS.items()},
        "perf": partial(under, *perf_record(folder / "perf.data"), "-p", pid),
    }, ROUNDS))
    yield Row(f"{name}: stacks that reach the root, worst round",
              f"{min(rooted):.2f}%; no client error", "at least 99%; none", min(rooted) >= 99)


def redis(folder):
    port = free_port()
    address = ["-h", "127.0.0.1", "-p", port]
    with running([tool("redis-server"), "--bind", "127.0.0.1", "--port", port, "--save", "",
                  "--dir", folder]) as server:
        wait_for(lambda: subprocess.run([tool("redis-cli"), *address, "ping"],
                                        **QUIET).returncode == 0)
        client = [tool("redis-benchmark"), *address, "-q", "-n", "100000", "-t", "set,get"]
        yield from compare("Redis", server.pid,
                           lambda: load(client, r"([\d.]+) requests per second"), folder)


def postgres(folder):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None) or missing("postgresql")
    port, data = free_port(), folder / "data"
    address = ["-h", "127.0.0.1", "-p", port, "-U", "bench"]
    if os.geteuid() == 0:
        os.chown(folder, NOBODY, NOBODY)
    options = {"cwd": folder, **unprivileged()}
    subprocess.run([programs / "initdb", "-A", "trust", "-U", "bench", data], check=True, **QUIET,
                   **options)
    with running([programs / "postgres", "-D", data, "-h", "127.0.0.1", "-p", port, "-k", folder,
                  "-c", "fsync=off"], **options) as server:
        wait_for(lambda: subprocess.run([programs / "pg_isready", *address],
                                        **QUIET).returncode == 0)
        subprocess.run([programs / "pgbench", *address, "-i", "-s", "4", "postgres"], check=True,
                       **QUIET)
        client = [programs / "pgbench", *address, "-c", "4", "-T", "2", "postgres"]
        yield from compare("PostgreSQL", server.pid,
                           lambda: load(client, r"tps = ([\d.]+)"), folder)


def run():
    for server in (pingpong, redis, postgres):
        with tempfile.TemporaryDirectory() as folder:
            yield from server(Path(folder))
