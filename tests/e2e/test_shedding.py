"""More work than the writer can do is shed and counted, and the totals stay true."""

import json
import math
import subprocess
import time
from collections import Counter

import pytest

from harness import SPROF, build_target
from live import figures
from stream import record

HUGE = 1 << 30
SLOW_BYTES_PER_SECOND = 2e6
MOST_SECONDS = 15


def flood(spawn, notice, *options):
    """Reads slowly until the notice, then ends the target. The schema would take minutes here."""
    profiler = spawn(SPROF, "--jsonl", "--window", "100ms", *options, stderr=subprocess.PIPE)
    deadline = time.monotonic() + MOST_SECONDS
    records = []
    for line in profiler.stdout:
        records.append(json.loads(line))
        if records[-1].get("code") == notice or time.monotonic() > deadline:
            profiler.stdin.close()
        if not profiler.stdin.closed:
            time.sleep(len(line) / SLOW_BYTES_PER_SECOND)
    assert profiler.wait() == 0
    notices = [r["code"] for r in records if r["type"] == "error"].count(notice)
    if not notices and sum(len(json.dumps(r)) for r in records) < (
            2 * SLOW_BYTES_PER_SECOND * MOST_SECONDS):
        pytest.skip("the sampler is too slow here to outrun a slow reader")
    assert notices == 1
    return records, figures(profiler.stderr.read())


def items(records, kind, key):
    return [item for r in records if r["type"] == kind for item in r[key]]


def last_stats(records):
    return [r for r in records if r["type"] == "stats"][-1]


def test_deep_stacks_keep_their_leaves_and_their_counts(spawn):
    records, _ = flood(spawn, "stacks_shed", "--", build_target("floods.c"), "stacks")
    strings = {d["str_id"]: d["value"] for d in items(records, "str_def", "defs")}
    names = {d["frame_id"]: strings[d["func_str_id"]] for d in items(records, "frame_def", "defs")}
    stacks = items(records, "stack_def", "defs")
    shed = [s for s in stacks if len(s["frame_ids"]) == 256 and s.get("truncated")]
    assert "at_the_bottom" in {names[s["frame_ids"][0]] for s in shed}
    assert any(len(s["frame_ids"]) > 20000 and not s.get("truncated") for s in stacks)
    assert last_stats(records)["stacks_shed"] >= len(shed)

    end = records[-1]
    counts = sum(entry.get("count", 0) for entry in items(records, "agg", "entries"))
    assert counts == end["samples_total"] > 0.9 * end["duration_usec"] / 1000


def test_thinned_heap_samples_add_up_and_huge_blocks_stay_exact(spawn):
    size = 4000
    records, truth = flood(spawn, "heap_thinned", "-m", "heap", "--heap-interval", "4k", "--",
                           build_target("floods.c"), "blocks", size)
    events = items(records, "heap", "events")
    weights = [event["bytes"] for event in events if event.get("size") == size]
    error = math.sqrt(sum(weight * (weight - size) for weight in weights))
    assert abs(sum(weights) - truth["flood"]) < 5 * error < truth["flood"] / 10
    assert [e["bytes"] for e in events if e.get("size") == HUGE] == [HUGE] * int(truth["huge"])

    kinds = Counter(event["event"] for event in events)
    assert 0 <= kinds["alloc"] - kinds["free"] < 10
    assert last_stats(records)["heap_thinned"] > 0 and "heap_dropped" not in last_stats(records)


def test_a_burst_is_kept_whole():
    run = record("-m", "heap", "--heap-interval", 1, "--window", "1ms", "--",
                 build_target("floods.c"), "blocks", 64)
    assert sum(block.size == 64 for block in run.allocations) == 5000
    assert not run.errors
