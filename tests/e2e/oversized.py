"""Small streams that would take far more memory than their size, by the limit that each passes."""

import gzip

from builder import Builder

KIB = 1 << 10


def deep(name_bytes, depth):
    run = Builder()
    run.sample([{"func": "x" * name_bytes}])
    return run.text().replace('"frame_ids":[1]', f'"frame_ids":{[1] * depth}')


def with_unknown_key(value):
    run = Builder()
    run.sample(["f"])
    return run.text().replace('"host"', f'"unknown":{value},"host"', 1)


def many_lines():
    run = Builder()
    run.sample([{"func": "x" * 100 * KIB}])
    frames = [{"frame_id": line, "func_str_id": 1, "line": line} for line in range(2, 5000)]
    run.window()
    run.emit("frame_def", defs=frames)
    return run.text()


def open_runs():
    return "".join(f'{{"type":"meta","v":1,"run_id":"{number}","sample_interval_usec":1}}\n'
                   for number in range(20_000))


OVERSIZED = {
    "longer than 512 KiB": lambda: deep(1_000_000, 20_000),
    "names in a stack": lambda: deep(100 * KIB, 20_000),
    "names of the frames": many_lines,
    "objects and arrays": lambda: with_unknown_key("[" + "{}," * 5_000_000 + "{}]"),
    "values": lambda: with_unknown_key("[" + "0," * 7_000_000 + "0]"),
    "runs have begun": open_runs,
}


def write_oversized(limit, folder):
    path = folder / "oversized.jsonl.gz"
    path.write_bytes(gzip.compress(OVERSIZED[limit]().encode(), compresslevel=1))
    return path
