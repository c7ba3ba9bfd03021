"""Makes valid streams with known contents, for tests and benchmarks of what reads them.

    run = Builder(raw=True)
    run.sample(["leaf", "main"], 30)
    run.sample([{"func": "f", "path": "a.py", "line": 3, "lang": "python"}], tid=101, thread="io")
    run.window()
    run.save(path)

A stack is a list, leaf first, of names or of dicts with any keys of a resolved frame.
"""

import itertools
import json
import zlib
from collections import Counter, defaultdict
from pathlib import Path

from stream import STRING_KEYS

MAX_ITEMS = 256
EVENT_LISTS = {"raw": "samples", "memory": "levels", "growth": "charges", "pages": "changes",
               "heap": "events", "locks": "waits", "loop_blocks": "blocks", "task_list": "tasks"}


class Builder:
    """Other keywords go into meta; pid=None makes a run with no single target.

    With `output`, lines go to that file instead of `lines`.
    """

    _run_numbers = itertools.count(1)

    def __init__(self, mode="wall", interval=1000, raw=False, output=None, run_id=None, **meta):
        self.run_id = run_id or f"{next(self._run_numbers):032x}"
        self.lines, self.now, self.total = [], 0, 0
        self.pid, self.interval, self._keeps_raw = meta.get("pid", 100), interval, raw
        self._write = output.write if output else self.lines.append
        self._seq, self._alloc_ids, self._ended = itertools.count(), itertools.count(1), False
        self._ids, self._pending = defaultdict(dict), defaultdict(list)
        self._threads, self._clocks, self._stacks, self._frame_ids = {}, {}, {}, {}
        self._sums = {"holders": Counter(), "tasks": Counter()}
        self._entries, self._stack_totals, self._truncated = Counter(), Counter(), 0
        if mode == "heap":
            meta = {"heap_interval_bytes": 512 * 1024, "memory_interval_usec": 10_000, **meta}
        meta = {
            "sample_interval_usec": interval, "mode": mode, "pid": self.pid, "command": ["./prog"],
            "start_unix_usec": 1_700_000_000_000_000, "host": "example", "sprof_version": "0.1.0",
            "labels": {}, **meta}
        if self.pid is None:
            del meta["pid"]
        else:
            self.process(self.pid, meta["command"])
        self.emit("meta", **meta)

    def emit(self, record_type, **fields):
        record = {"type": record_type, "v": 1, "run_id": self.run_id, "seq": next(self._seq)}
        self._write(json.dumps({**record, **fields}, separators=(",", ":")) + "\n")

    def process(self, pid, command, **fields):
        self._pending["process_def"].append({"pid": pid, "command": command, **fields})

    def file(self, path):
        """Gives the digest that a source file has now."""
        content = Path(path).read_bytes()
        self._pending["file_def"].append({"path_str_id": self._intern("str", value=str(path)),
                                          "size": len(content), "crc32": zlib.crc32(content)})

    def sample(self, stack, count=1, state="running", syscall=None, ts=None, waits_on=None,
               **where):
        """`where` takes pid, tid, thread (its name) and truncated, as in the methods below.

        Without `ts`, a thread's samples follow one another from the start of the window.
        The state "queued" stands for running, with that flag.
        """
        activity = self._activity(stack, state, syscall, waits_on, **where)
        thread = activity["pid"], activity["tid"]
        ts = self._clocks.get(thread, self.now) if ts is None else ts
        self._clocks[thread] = ts + count * self.interval
        self._entries[tuple(activity.items())] += count
        self._stack_totals[activity["stack_id"]] += count
        self._truncated += count * where.get("truncated", False)
        self.total += count
        if self._keeps_raw:
            self._pending["raw"].append({"ts_usec": ts, **activity, "count": count})

    def task(self, stack, count=1, state="waiting", waits_on=None, **where):
        """Samples of tasks. Give the Builder tasks=True too."""
        self._count("tasks", self._of_process(stack, state, None, waits_on, **where), count)

    def listed_task(self, task_id, stack, state="waiting", waits_on=None, kind="task",
                    creator=None, **fields):
        """As in a dump. `fields` takes name and awaited_by."""
        if creator:
            fields["creator_stack_id"] = self._place(creator)["stack_id"]
        self._pending["task_list"].append({**self._of_process(stack, state, None, waits_on),
                                           "kind": kind, "task_id": task_id, **fields})

    def holder(self, stack, waits_on, holder, count=1, pid=None, **fields):
        """`holder` has the keywords of a sample; with no tid, the holder is unknown.

        `fields` takes through and deadlocked.
        """
        held = self._activity(**holder)
        if "tid" not in holder:
            del held["pid"], held["tid"]
        waiter = self._of_process(stack, "waiting", "futex", waits_on, pid=pid)
        self._count("holders", {**waiter, "holder": held, **fields}, count)

    def loop_block(self, ts, duration, stack, **activity):
        self._pending["loop_blocks"].append(
            {"ts_usec": ts, "duration_usec": duration, **self._activity(stack, **activity)})

    def level(self, ts, anonymous, file=0, shared=0, pid=None):
        """Resident memory. Give the Builder a memory_interval_usec too."""
        self._pending["memory"].append({
            "ts_usec": ts, "pid": pid or self.pid, "anonymous_bytes": anonymous,
            "file_bytes": file, "shared_bytes": shared})

    def growth(self, ts, stack, size, **where):
        self._pending["growth"].append(
            {"ts_usec": ts, **self._place(stack, **where), "bytes": size})

    def touch(self, ts, stack, size, estimated=False, **where):
        """Give the Builder pages=True too."""
        self._pending["pages"].append({"ts_usec": ts, **self._place(stack, **where), "bytes": size,
                                       **({"estimated": True} if estimated else {})})

    def release(self, ts, stack, size, touched, **where):
        self._pending["pages"].append({"ts_usec": ts, **self._place(stack, **where), "bytes": size,
                                       "released": True, "age_usec": ts - touched})

    def alloc(self, ts, stack, size, weight=None, allocator="malloc", carried=False, **where):
        """Returns the id to free it by."""
        alloc_id = next(self._alloc_ids)
        self._pending["heap"].append({
            "ts_usec": ts, "event": "alloc", "alloc_id": alloc_id, **self._place(stack, **where),
            "allocator": allocator, "size": size, "bytes": weight or size,
            **({"carried": True} if carried else {})})
        return alloc_id

    def free(self, ts, alloc_id, at_exit=False):
        self._pending["heap"].append({"ts_usec": ts, "event": "free", "alloc_id": alloc_id,
                                      **({"at_exit": True} if at_exit else {})})

    def lock_wait(self, tid, owner_tid, address, deadlocked=False, **fields):
        self._pending["locks"].append({**self._thread(tid=tid), "owner_tid": owner_tid,
                                       "address": hex(address), "deadlocked": deadlocked,
                                       **fields})

    def window(self, length=1_000_000, **stats):
        """Writes what was added since the last window."""
        bounds = {"start_usec": self.now, "end_usec": self.now + length}
        self.now += length
        for kind in "str_def", "frame_def", "file_def", "stack_def", "process_def", "thread_def":
            self._emit_list(kind, "defs", self._pending.pop(kind, []))
        for kind, key in EVENT_LISTS.items():
            self._emit_list(kind, key, self._pending.pop(kind, []), **bounds)
        for kind, sums in self._sums.items():
            self._emit_list(kind, "entries", [dict(json.loads(key), count=count)
                                              for key, count in sums.items()], **bounds)
            sums.clear()
        entries = [dict(activity, count=count) for activity, count in self._entries.items()]
        self._emit_list("agg", "entries", entries, kind="stack", scope="window", **bounds)
        if not entries:
            self.emit("heartbeat", ts_usec=self.now, **bounds)
        self.emit("stats", **{
            "ts_usec": self.now, "ticks": self.now // self.interval, "ticks_missed": 0, "stops": 0,
            "stop_usec": 0, "stacks_truncated": self._truncated, "raw_dropped": 0,
            "profiler_cpu_usec": 0, **stats})
        self._entries.clear()
        self._clocks.clear()

    def end(self, reason="exited", **fields):
        """Writes a last window if anything is waiting for one, and ends the run."""
        if self._entries or self._pending or any(self._sums.values()):
            self.window()
        own, cumulative = Counter(), Counter()
        for stack_id, count in self._stack_totals.items():
            own[self._stacks[stack_id][0]] += count
            cumulative.update(dict.fromkeys(self._stacks[stack_id], count))
        entries = [{"frame_id": frame_id, "self": own[frame_id], "cumulative": count}
                   for frame_id, count in sorted(cumulative.items())]
        head = {"kind": "frame", "scope": "final", "samples_total": self.total}
        self._emit_list("agg", "entries", entries, **head)
        if not entries:
            self.emit("agg", **head, entries=[])
        self.emit("end", samples_total=self.total, duration_usec=self.now, reason=reason, **fields)
        self._ended = True

    def text(self):
        """Ends the run if need be, and returns the stream."""
        if not self._ended:
            self.end()
        return "".join(self.lines)

    def save(self, path):
        Path(path).write_text(self.text())
        return path

    def _emit_list(self, record_type, key, items, **fields):
        for start in range(0, len(items), MAX_ITEMS):
            self.emit(record_type, **fields, **{key: items[start:start + MAX_ITEMS]})

    def _count(self, kind, entry, count):
        self._sums[kind][json.dumps(entry)] += count

    def _activity(self, stack, state="running", syscall=None, waits_on=None, **where):
        texts = {"syscall": syscall, "waits_on": waits_on}
        activity = {**self._place(stack, **where), "state": state,
                    **{key: text for key, text in texts.items() if text}}
        if state == "queued":
            activity.update(state="running", queued=True)
        return activity

    def _of_process(self, *arguments, **where):
        activity = self._activity(*arguments, **where)
        del activity["tid"]
        return activity

    def _intern(self, kind, **fields):
        ids, key = self._ids[kind], tuple(fields.items())
        if key not in ids:
            ids[key] = len(ids) + 1
            self._pending[f"{kind}_def"].append({f"{kind}_id": ids[key], **fields})
        return ids[key]

    def _frame(self, frame):
        frame = {"func": frame} if isinstance(frame, str) else frame
        frame = {"path": "prog.c", "line": 1, "lang": "native", **frame}
        for key, name in STRING_KEYS.items():
            if name in frame:
                frame[key] = self._intern("str", value=frame.pop(name))
        return self._intern("frame", **dict(sorted(frame.items())))

    def _thread(self, pid=None, tid=None, thread=None):
        pid = pid or self.pid
        key = pid, pid if tid is None else tid
        name = self._threads.get(key, "prog") if thread is None else thread
        if self._threads.get(key) != name:
            self._threads[key] = name
            self._pending["thread_def"].append({"pid": pid, "tid": key[1], "name": name})
        return {"pid": pid, "tid": key[1]}

    def _place(self, stack, truncated=False, **thread):
        if (key := repr(stack)) not in self._frame_ids:
            self._frame_ids[key] = tuple(map(self._frame, stack))
        frame_ids = self._frame_ids[key]
        stack_id = self._intern("stack", frame_ids=frame_ids,
                                **({"truncated": True} if truncated else {}))
        self._stacks[stack_id] = frame_ids
        return {**self._thread(**thread), "stack_id": stack_id}


def with_every_record(**meta):
    """A small heap run of 6 samples with every record of samples, memory and the heap."""
    python = {"func": "handle", "path": "app.py", "line": 7, "end_line": 8, "col": 0,
              "end_col": 15, "lang": "python"}
    inlined = {"func": "grow", "module": "/bin/prog", "build_id": "ab12", "inlined": True}
    run = Builder(mode="heap", raw=True, labels={"service": "web"}, **meta)
    run.process(200, ["child"], parent_pid=100)
    run.sample([inlined, "main"], 2)
    run.sample([python], 3, "waiting", "read", tid=101, thread="r\u00e9seau \U0001f40d")
    run.level(10, 4096, 8192, 12288)
    run.growth(10, [inlined, "main"], 4096)
    block = run.alloc(20, [inlined, "main"], 100, weight=524288)
    kept = run.alloc(30, ["main"], 65536, allocator="mmap", carried=True, pid=200)
    run.lock_wait(101, 100, 0x7f0000001000, deadlocked=True)
    run.window(stops=2, heap_dropped=1)
    run.emit("error", code="example", message="something to know", fatal=False)
    run.free(1_000_040, block)
    run.free(1_000_050, kept, at_exit=True)
    run.window(stops=2, heap_dropped=1)
    run.sample(["lost"], truncated=True)
    run.window(stops=3, heap_dropped=1)
    run.end(exit_code=3)
    return run
