"""Parses a JSONL stream, holds it to the schema and to the format's rules, and resolves its ids.

    run = record("-d", "1", "--", program)
    assert run.share(lambda sample: "hot" in sample.names) > 0.5
"""

import functools
import gzip
import json
from collections import Counter, defaultdict
from pathlib import Path
from types import SimpleNamespace

from harness import SOURCE, sprof

SCHEMA = json.loads((SOURCE / "schemas/sprof-jsonl-v1.schema.json").read_text())
DEFINITIONS = {"str_def", "frame_def", "jit_name", "file_def", "stack_def", "process_def",
               "thread_def"}
STRING_KEYS = {"func_str_id": "func", "path_str_id": "path", "module_str_id": "module",
               "build_id_str_id": "build_id", "unnamed_str_id": "unnamed",
               "arguments_str_id": "arguments", "locals_str_id": "locals"}


def inlined(schema):
    """The schema with its references replaced, which validates several times faster."""
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return inlined(SCHEMA["$defs"][schema["$ref"].rpartition("/")[2]])
    return {key: inlined(value) for key, value in schema.items()}


@functools.cache
def validator(kind):
    """For one kind of record. Unlike the public schema, it allows no unknown key."""
    import jsonschema  # which guests do without, since it takes them seconds
    schema = inlined(SCHEMA["$defs"][kind])
    schema["properties"].update(inlined(SCHEMA["properties"]))
    schema["required"] = schema["required"] + SCHEMA["required"]
    schema["additionalProperties"] = kind == "stats" and inlined(SCHEMA["$defs"]["number"])
    for field in schema["properties"].values():
        if "properties" in field.get("items", {}):
            field["items"]["additionalProperties"] = False
    return jsonschema.Draft202012Validator(schema)


def kind_of(record):
    return f"agg_{record['kind']}" if record["type"] == "agg" else record["type"]


def parse(text):
    if isinstance(text, bytes):
        text = (gzip.decompress(text) if text.startswith(b"\x1f\x8b") else text).decode()
    assert text.endswith("\n"), f"not whole lines: {text[-200:]!r}"
    return [json.loads(line) for line in text[:-1].split("\n")]


class Stream:
    """One run, from text, bytes (gzip too) or records. `complete=False` allows it to stop early.

    meta, end, stats    records as dicts; stats is the last one
    records, errors     every record, and those of type error
    threads, processes  {(pid, tid): latest name} and {pid: latest definition}
    frames, stacks      by id; a frame is a dict with func, path, line, module, lang and so on
    late_names          {(pid, address): function}, for generated code that was named later
    files               {path: (size, crc32)}
    windows             (start_usec, end_usec) of each
    frame_totals        {frame_id: (self, cumulative)}
    samples, raw, growth, pages, allocations, frees, levels, locks, gil_holders, holders, tasks,
    task_list, loop_blocks
        The items of those records as objects. An item with a thread has `thread`, its latest
        name. One with a stack has `frames` and `names`, both leaf first, and `truncated`. All
        have their window's start_usec and end_usec. An allocation has the `freed_usec` (or
        None) and `at_exit` of its free. A holder entry's `holder`, and a listed task's `creator`
        (or None), have stacks too.
    """

    def __init__(self, text, complete=True):
        self.records = text if isinstance(text, list) else parse(text)
        self.meta, self.end, self.stats = self.records[0], None, None
        self.strings, self.frames, self.stacks, self.frame_totals = {}, {}, {}, {}
        self.threads, self.processes, self.late_names, self.files = {}, {}, {}, {}
        self.errors, self.windows, self.samples, self.raw = [], [], [], []
        self.levels, self.growth, self.allocations, self.frees, self.locks = [], [], [], [], []
        self.gil_holders, self.holders, self.tasks = [], [], []
        self.task_list, self.loop_blocks, self.pages = [], [], []
        self._window, self._counted, self._live, self._with_thread = None, False, {}, []
        self._final_totals = set()

        for seq, record in enumerate(self.records):
            self._read(seq, record)
        for item in self._with_thread:
            item.thread = self.threads[item.pid, item.tid]
        assert self.end or not complete, "no end record"
        if self.end:
            self._check_totals()
            self._check_raw()

    @classmethod
    def load(cls, path, **options):
        return cls(Path(path).read_bytes(), **options)

    def count(self, predicate=lambda sample: True):
        return sum(sample.count for sample in self.samples if predicate(sample))

    def share(self, predicate):
        """From 0 to 1."""
        assert self.samples, "no samples"
        return self.count(predicate) / self.count()

    def _read(self, seq, record):
        kind = kind_of(record)
        validator(kind).validate(record)
        assert (record["seq"], record["run_id"]) == (seq, self.meta["run_id"])
        assert (kind == "meta") == (seq == 0), "meta is first"
        assert not self.end, "end is last"
        assert not self._final_totals or kind in ("agg_frame", "end"), "the frame table is final"
        if kind in DEFINITIONS:
            for definition in record["defs"]:
                getattr(self, f"_{kind}")(definition)
        elif kind != "meta":
            getattr(self, f"_{kind}")(record)

    @staticmethod
    def _define(table, key, value):
        assert key == len(table) + 1, "ids start at 1, and each is defined once"
        table[key] = value

    def _str_def(self, definition):
        self._define(self.strings, definition["str_id"], definition["value"])

    def _frame_def(self, definition):
        names = {name: self.strings[definition[key]]
                 for key, name in STRING_KEYS.items() if key in definition}
        self._define(self.frames, definition["frame_id"], {**definition, **names})

    def _file_def(self, definition):
        path = self.strings[definition["path_str_id"]]
        assert path not in self.files, "a file has one digest"
        self.files[path] = definition["size"], definition["crc32"]

    def _jit_name(self, definition):
        key = definition["pid"], int(definition["address"], 16)
        assert key not in self.late_names
        self.late_names[key] = self.strings[definition["func_str_id"]]

    def _stack_def(self, definition):
        frames = [self.frames[frame_id] for frame_id in definition["frame_ids"]]
        addresses = [int(address, 16) for address in definition.get("addresses", [])]
        assert len(addresses) == sum("unnamed" in frame for frame in frames)
        self._define(self.stacks, definition["stack_id"], {
            "frames": frames, "names": [frame["func"] for frame in frames], "addresses": addresses,
            "truncated": definition.get("truncated", False)})

    def _process_def(self, definition):
        self.processes[definition["pid"]] = definition

    def _thread_def(self, definition):
        self.threads[definition["pid"], definition["tid"]] = definition["name"]

    def _enter_window(self, record):
        bounds = record["start_usec"], record["end_usec"]
        if not self._window:
            assert (self.windows[-1][1] if self.windows else 0) <= bounds[0] <= bounds[1]
            self.windows.append(bounds)
            self._window = bounds
        assert bounds == self._window, "a stats record follows each window"

    def _items(self, record, key, **defaults):
        self._enter_window(record)
        for fields in record[key]:
            stack = self.stacks[fields["stack_id"]] if "stack_id" in fields else {}
            item = SimpleNamespace(**{**defaults, **fields}, **stack,
                                   start_usec=record["start_usec"], end_usec=record["end_usec"])
            if "tid" in fields:
                assert (item.pid, item.tid) in self.threads, "a thread is defined before use"
                self._with_thread.append(item)
            assert not {"syscall", "waits_on"} & fields.keys() or item.state == "waiting"
            yield item

    def _agg_stack(self, record):
        self.samples += self._items(record, "entries", syscall=None, waits_on=None)
        self._counted = True

    def _heartbeat(self, record):
        self._enter_window(record)
        assert not self._counted, "a heartbeat is a window with no samples"
        self._counted = True

    def _raw(self, record):
        self.raw += self._items(record, "samples", syscall=None, waits_on=None)

    def _memory(self, record):
        self.levels += self._items(record, "levels")

    def _growth(self, record):
        self.growth += self._items(record, "charges", estimated=False)

    def _pages(self, record):
        assert self.meta["pages"]
        self.pages += self._items(record, "changes", estimated=False, released=False)

    def _locks(self, record):
        self.locks += self._items(record, "waits", owner_tid=None, deadlocked=False, timed=False)

    def _gil(self, record):
        self.gil_holders += self._items(record, "holders")

    def _holders(self, record):
        for entry in self._items(record, "entries", through=None, deadlocked=False):
            entry.holder = SimpleNamespace(**{"tid": None, "waits_on": None, **entry.holder},
                                           **self.stacks[entry.holder["stack_id"]])
            self.holders.append(entry)

    def _tasks(self, record):
        self.tasks += self._items(record, "entries", queued=False, waits_on=None)

    def _task_list(self, record):
        for task in self._items(record, "tasks", name=None, queued=False, waits_on=None,
                                awaited_by=None, creator_stack_id=None):
            creator = self.stacks.get(task.creator_stack_id)
            task.creator = creator and SimpleNamespace(**creator)
            self.task_list.append(task)

    def _loop_blocks(self, record):
        self.loop_blocks += self._items(record, "blocks", syscall=None, waits_on=None)

    def _heap(self, record):
        for event in self._items(record, "events", carried=False, at_exit=False, freed_usec=None):
            if event.event == "free":
                assert event.alloc_id in self._live, "only what is live can be freed"
                allocation = self._live.pop(event.alloc_id)
                allocation.freed_usec, allocation.at_exit = event.ts_usec, event.at_exit
                self.frees.append(event)
            else:
                assert not self.allocations or event.alloc_id > self.allocations[-1].alloc_id
                self._live[event.alloc_id] = event
                self.allocations.append(event)

    def _stats(self, record):
        assert self._counted, "a stats record follows a window"
        for key, before in (self.stats or {}).items():
            assert isinstance(before, str) or record[key] >= before, f"{key} is a running total"
        self.stats, self._window, self._counted = record, None, False

    def _error(self, record):
        self.errors.append(record)

    def _agg_frame(self, record):
        self._final_totals.add(record["samples_total"])
        for entry in record["entries"]:
            assert entry["frame_id"] in self.frames and entry["frame_id"] not in self.frame_totals
            self.frame_totals[entry["frame_id"]] = entry["self"], entry["cumulative"]

    def _end(self, record):
        assert not self._window, "a stats record follows the last window"
        self.end = record

    def _check_totals(self):
        total = self.end["samples_total"]
        assert self._final_totals == {total}, "the final frame table has the run's total"
        assert sum(own for own, _ in self.frame_totals.values()) == total
        if not self.windows:
            return  # a copy of a foreign stream, which has only the frame table
        assert self.count() == total
        expected = defaultdict(lambda: [0, 0])
        for sample in self.samples:
            expected[sample.frames[0]["frame_id"]][0] += sample.count
            for frame_id in {frame["frame_id"] for frame in sample.frames}:
                expected[frame_id][1] += sample.count
        assert self.frame_totals == {key: tuple(value) for key, value in expected.items()}

    def _check_raw(self):
        if not self.raw:
            return
        left, latest = Counter(), {}
        for sign, samples in (1, self.samples), (-1, self.raw):
            for s in samples:
                left[s.start_usec, s.pid, s.tid, s.stack_id, s.state] += sign * s.count
        assert min(left.values()) >= 0, "raw holds only what its window counts"
        assert not any(left.values()) or self.stats["raw_dropped"], "raw repeats the windows"
        for sample in self.raw:
            assert sample.ts_usec >= latest.get((sample.pid, sample.tid), 0), "raw is in order"
            latest[sample.pid, sample.tid] = sample.ts_usec


def runs(text, **options):
    """A Stream for each run, in the order that they begin."""
    by_id = defaultdict(list)
    for line in parse(text):
        by_id[line["run_id"]].append(line)
    return [Stream(records, **options) for records in by_id.values()]


def record(*arguments, **options):
    """Runs `sprof --jsonl ARGUMENTS`. The Stream also has sprof's `stderr` and `returncode`."""
    result = sprof("--jsonl", *arguments, **options)
    stream = Stream(result.stdout)
    stream.stderr, stream.returncode = result.stderr, result.returncode
    return stream
