"""Streams with known answers, and what each export says of them in a common form."""

import base64
import csv
import gzip
import io
import itertools
import json
import os
import re
import zlib
from collections import Counter

from builder import Builder
from harness import sprof
from stream import runs

MIB = 1 << 20
START_USEC = 1_700_000_000_000_000
PYTHON_MODULE = {"func": "<module>", "path": "/app/serve.py", "line": 9, "lang": "python"}
STACK_FORMATS = ["jsonl", "flat", "collapsed", "speedscope", "pprof", "csv", "gprof2dot", "firefox"]
BYTE_FORMATS = STACK_FORMATS[1:]


def server(**options):
    """Two seconds. The main thread runs hot, warm and cold in turn in each; io only waits."""
    run = Builder(**options)
    for _ in range(2):
        run.sample([{"func": "hot", "line": 10}, "work", "main"], 400)
        run.sample([{"func": "hot", "line": 11}, "work", "main"], 200)
        run.sample([{"func": "warm", "inlined": True}, "work", "main"], 300)
        run.sample(["cold", "main"], 100)
        run.sample([{"func": "poll", "module": "/lib/libc.so.6"}, PYTHON_MODULE], 1000,
                   state="waiting", syscall="poll", tid=101, thread="io")
        run.window()
    return run


def starved(**options):
    """Two seconds of a thread that works for 127 ms, is queued for 1,763 and sleeps for 110."""
    run = Builder(**options)
    sleep = [{"func": "clock_nanosleep", "module": "/lib/libc.so.6"}, "pace", "main"]
    run.sample(["work", "main"], 127)
    run.sample(sleep, 873, "queued")
    run.window()
    run.sample(sleep, 890, "queued")
    run.sample(sleep, 110, "waiting", "clock_nanosleep")
    run.window(user_usec=120_000, system_usec=7000, minor_faults=1204, major_faults=3,
               queued_usec=1_763_000)
    return run


def heap(**options):
    """The peak of 70 MiB is at 0.3 s. From 0.5 s on it is 45 MiB, and 15 MiB are never freed."""
    run = Builder(mode="heap", **options)
    run.level(0, 5 * MIB)
    run.alloc(100_000, ["leak", "main"], 1024, weight=10 * MIB)
    spike = run.alloc(300_000, ["spike", "main"], 60 * MIB, allocator="mmap")
    run.free(300_001, spike)
    for ts in 600_000, 700_000:
        run.free(ts + 1000, run.alloc(ts, ["churn", "main"], 35 * MIB, tid=101, thread="io"))
    run.alloc(900_000, ["late", "main"], 5 * MIB)
    run.window()
    return run


def growing():
    """A trickle all along, 200 MiB from 1.2 s to 1.3 s, and 50 MiB in another thread at 2.5 s."""
    run, resident = Builder(memory_interval_usec=10_000), 10 * MIB
    for ts in range(0, 3_000_000, 10_000):
        stack, size, where = ["trickle", "main"], 4096, {}
        if 1_200_000 <= ts < 1_300_000:
            stack, size = ["touch", "load", "main"], 20 * MIB
        elif ts == 2_500_000:
            stack, size, where = ["cache", "serve"], 50 * MIB, {"tid": 101, "thread": "io"}
        resident += size
        run.level(ts, resident, file=MIB)
        run.growth(ts, stack, size, **where)
        if (ts + 10_000) % 1_000_000 == 0:
            run.sample(["main"], 1000)
            run.window()
    return run


def script(func, line=1, path="/app/api.py"):
    return {"func": func, "path": path, "line": line, "lang": "python"}


def marker(name):
    return {"func": name, "path": "", "line": 0, "lang": "marker"}


def library(func):
    return {"func": func, "path": "/lib/libc.so.6", "module": "/lib/libc.so.6", "line": 0}


SLEEP = script("sleep", 700, "/usr/lib/python3.12/asyncio/tasks.py")
LOCKING = [library("pthread_mutex_lock"), {"func": "query", "line": 20}, "serve"]
COMPACTING = [library("memcpy"), {"func": "compact", "line": 42}, "janitor"]


def event_loop(**options):
    """Two seconds of one thread. 1,000 tasks sleep, and one queries in the first second only."""
    run = Builder(tasks=True, **options)
    poll = script("select", 4, "/usr/lib/python3.12/selectors.py")
    for second in range(2):
        run.sample([poll, script("main")], 700, "waiting", "epoll_wait")
        run.sample([script("resize", 30), script("main")], 300)
        run.loop_block(run.now + 700_000, 100_000 * (second + 1),
                       [script("resize", 30), script("main")])
        run.task([SLEEP, script("idle", 5), marker("[task]")], 1_000_000, waits_on="sleep")
        run.task([script("resize", 30), marker("[task]")], 300, "running")
        run.task([SLEEP, marker("[task]"), script("batch", 50), marker("[task]")], 50, "queued")
        if not second:
            run.task([script("query", 9), marker("[task db]"), script("endpoint", 21),
                      marker("[task]")], 900)
        run.window(task_reads=500 * (second + 1), task_subsets=7, tasks_rejected=3,
                   task_names_folded=2)
    return run


def contended(**options):
    """Two seconds. Two threads wait 1.6 s for a mutex, held by compact and then by rotate."""
    run = Builder(**options)
    janitor = {"tid": 110, "thread": "janitor"}
    rotating = [library("write"), {"func": "rotate", "line": 7}, "janitor"]
    writing = {"state": "waiting", "syscall": "write", "waits_on": "/data/log.txt"}
    for second, waited in enumerate([600, 200]):
        for tid in 101, 102:
            run.sample(LOCKING, waited, "waiting", "futex", waits_on="mutex db_lock", tid=tid,
                       thread="worker")
            run.sample(["work", "serve"], 1000 - waited, tid=tid)
        held = {"stack": rotating, **writing} if second else {"stack": COMPACTING}
        run.holder(LOCKING, "mutex db_lock", {**held, **janitor}, waited // 100)
        run.sample(count=900, **held, **janitor)
        run.sample([library("nanosleep"), "janitor"], 100, "waiting", "nanosleep", **janitor)
        run.sample([library("pthread_cond_wait"), "park"], 1000, "waiting", "futex",
                   waits_on="condition 0x55d0", tid=120, thread="pool")
        run.window()
    return run


def without_stacks():
    """The minimal stream: a table of frames and nothing more."""
    records = [
        {"type": "meta", "sample_interval_usec": 1000, "mode": "wall"},
        {"type": "str_def", "defs": [{"str_id": index, "value": value} for index, value
                                     in enumerate(["a.py", "inner", "outer"], 1)]},
        {"type": "frame_def", "defs": [
            {"frame_id": 1, "path_str_id": 1, "func_str_id": 2, "line": 3},
            {"frame_id": 2, "path_str_id": 1, "func_str_id": 3, "line": 7}]},
        {"type": "agg", "kind": "frame", "scope": "final", "samples_total": 100, "entries": [
            {"frame_id": 1, "self": 75, "cumulative": 75},
            {"frame_id": 2, "self": 25, "cumulative": 100}]},
        {"type": "end", "samples_total": 100},
    ]
    return "".join(json.dumps({**record, "v": 1, "run_id": "f" * 32}) + "\n" for record in records)


def convert(text, name, *options, **run_options):
    """The finished process, with the export as bytes in stdout."""
    result = sprof("convert", "-f", name, *options, input=text.encode(), text=False, **run_options)
    result.stderr = result.stderr.decode()
    return result


def report(run, *options, status=0, **environment):
    text = run if isinstance(run, str) else run.text()
    environment = {**os.environ, "COLUMNS": "", "LC_ALL": "C.UTF-8", **environment}
    result = sprof("report", *options, input=text, env=environment, status=status)
    return result.stderr if status else result.stdout


def table(text, title):
    """The rows under a title, up to an empty line, each as a list of cells."""
    lines = text[text.index(title):].split("\n\n")[0].splitlines()[2:]
    return [re.split(r"  +", line.strip()) for line in lines]


def varint(data):
    value = 0
    for shift in range(0, 70, 7):
        byte = data.read(1)[0]
        value |= (byte & 0x7f) << shift
        if byte < 0x80:
            return value


def varints(packed):
    data = io.BytesIO(packed)
    return [varint(data) for byte in packed if byte < 0x80]


def message(encoded):
    """{field: [values]} of a protocol buffer that holds only numbers and bytes."""
    data, fields = io.BytesIO(encoded), {}
    while data.tell() < len(encoded):
        key, value = varint(data), varint(data)
        fields.setdefault(key >> 3, []).append(data.read(value) if key & 7 else value)
    return fields


def page_data(page):
    """The recordings that an HTML page carries: the profile, and then any baseline."""
    encoded = re.search(rb'<script id="profile" type="text/plain">([^<]*)</script>', page)[1]
    return json.loads(zlib.decompress(base64.b64decode(encoded)))


def page_column(digits):
    """Differences in zigzag code, five bits to a letter, as export/html/columns.c writes them."""
    value = code = shift = 0
    for digit in (ord(letter) - ord("?") for letter in digits):
        code |= digit % 32 << shift
        shift += 5
        if digit < 32:
            value += ~(code >> 1) if code & 1 else code >> 1
            code = shift = 0
            yield value


def page_table(columns):
    """The rows, as dicts."""
    return [dict(zip(columns, row))
            for row in zip(*map(page_column, columns.values()), strict=True)]


# Each of these yields (thread or None, names leaf first, samples of 1 ms or bytes).

def read_jsonl(data):
    for run in runs(data):
        interval = run.meta["sample_interval_usec"]
        for sample in run.samples:
            yield sample.thread, sample.names, sample.count * interval / 1000


def read_flat(data):
    for row in map(json.loads, data.splitlines()):
        yield row.get("thread"), row["stack"], row.get("bytes") or row["usec"] / 1000


def read_collapsed(data):
    for line in data.decode().splitlines():
        stack, _, count = line.rpartition(" ")
        yield None, stack.split(";")[::-1], int(count)


def read_speedscope(data):
    document = json.loads(data)
    for profile in document["profiles"]:
        assert profile["endValue"] == sum(profile["weights"])
        scale = {"microseconds": 1000, "bytes": 1}[profile["unit"]]
        for stack, weight in zip(profile["samples"], profile["weights"], strict=True):
            names = [document["shared"]["frames"][index]["name"] for index in stack[::-1]]
            yield profile["name"], names, weight / scale


def pprof_labels(sample, strings):
    return {strings[label[1][0]]: strings[label[2][0]] for label in map(message, sample.get(3, []))}


def pprof_label_sets(data, *keys):
    """{the values of these labels: samples}"""
    profile, totals = message(gzip.decompress(data)), Counter()
    strings = [string.decode() for string in profile[6]]
    for sample in map(message, profile[2]):
        totals[tuple(map(pprof_labels(sample, strings).get, keys))] += varints(sample[2][0])[0]
    return totals


def read_pprof(data):
    profile = message(gzip.decompress(data))
    strings = [string.decode() for string in profile[6]]
    functions = {f[1][0]: strings[f[2][0]] for f in map(message, profile.get(5, []))}
    locations = {location[1][0]: [functions[message(line)[1][0]] for line in location[4]]
                 for location in map(message, profile.get(4, []))}
    types = list(map(message, profile[1]))
    column = [kind[1] for kind in types].index(profile[14])
    scale = {"nanoseconds": 1e6, "bytes": 1}[strings[types[column][2][0]]]
    for sample in map(message, profile.get(2, [])):
        labels = pprof_labels(sample, strings)
        names = [name for location in varints(sample[1][0]) for name in locations[location]]
        yield labels.get("thread"), names, varints(sample[2][0])[column] / scale


def read_csv(data):
    for row in csv.DictReader(io.StringIO(data.decode(), newline="")):
        names = [frame.split(";")[0] for frame in row["stack_trace"].split("|")]
        yield row["thread_name"], names, int(row.get("size") or row.get("bytes") or 0) or \
            int(row["usec"]) / 1000


def read_gprof2dot(data):
    document = json.loads(data)
    for event in document["events"]:
        names = [document["functions"][index]["name"] for index in event["callchain"]]
        yield None, names, event["cost"][0]


def read_firefox(data):
    document = json.loads(data)
    for thread in document["threads"]:
        def names(stack):
            prefix, frame = thread["stackTable"]["data"][stack]
            location = thread["stringTable"][thread["frameTable"]["data"][frame][0]]
            return [location.split(" (in ")[0]] + ([] if prefix is None else names(prefix))

        for stack, count in Counter(row[0] for row in thread["samples"]["data"]).items():
            yield thread["name"], names(stack), count * document["meta"]["interval"]
        for *_, marker in thread["markers"]["data"]:
            yield thread["name"], names(marker["stack"]["samples"]["data"][0][0]), marker["size"]


def read_html(data):
    """Samples only. The page's ids count from 1."""
    profile = page_data(data)[0]
    strings = profile["strings"]
    frames, threads, activities = (
        [None, *page_table(profile[table])] for table in ("frames", "threads", "activities"))
    links = (strings[frames[link["frame"]]["name"]] for link in page_table(profile["links"]))
    stacks = [None, *(list(itertools.islice(links, stack["depth"]))
                      for stack in page_table(profile["stacks"]))]
    for span in page_table(profile["spans"]):
        activity = activities[span["activity"]]
        thread = strings[threads[activity["thread"]]["name"]]
        yield thread, stacks[activity["stack"]], span["usec"] / 1000


def rows(name, data):
    return [row for row in globals()[f"read_{name}"](data) if row[2]]


def leaves(text, name, *options):
    """{leaf function: samples or bytes} by that format."""
    totals = Counter()
    for _, names, amount in rows(name, convert(text, name, *options).stdout):
        totals[names[0]] += amount
    return totals
