"""Has the kernel or gcore write core files of the tests' own processes."""

import json
import os
import resource
import signal
import struct
import subprocess
from pathlib import Path
from types import SimpleNamespace

from conftest import allow_any_tracer
from harness import missing, sprof, tool, wait_for
from live import state_of
from stream import Stream

PT_LOAD, PT_NOTE, NT_PRSTATUS, NT_PRPSINFO = 1, 4, 1, 3


def kernel_writes_cores():
    """Into the process's own folder. The pattern is the whole machine's, so it is left alone."""
    pattern = Path("/proc/sys/kernel/core_pattern").read_text().strip()
    return (pattern[:1] not in "|@" and "/" not in pattern
            and resource.getrlimit(resource.RLIMIT_CORE)[1] == resource.RLIM_INFINITY)


class Target:
    """A process that has said it is ready, in a folder of its own."""

    def __init__(self, spawn, folder, *command, kinds=0x33, **options):
        def prepare():
            allow_any_tracer()
            if kernel_writes_cores():
                resource.setrlimit(resource.RLIMIT_CORE, (resource.RLIM_INFINITY,) * 2)
                resource.setrlimit(resource.RLIMIT_STACK, (1 << 23, 1 << 23))

        self.folder = Path(folder, f"cores-{len(os.listdir(folder))}")
        self.folder.mkdir()
        self.folder.chmod(0o777)
        # gcore writes out the 64 MiB that glibc reserves for each further arena.
        self.process = spawn(*command, cwd=self.folder, preexec_fn=prepare,
                             env={**os.environ, "MALLOC_ARENA_MAX": "1"}, **options)
        word, _, said = self.process.stdout.readline().strip().partition(" ")
        assert word == "ready"
        self.said = json.loads(said) if said.startswith("[") else None
        self.pid = self.process.pid
        Path(f"/proc/{self.pid}/coredump_filter").write_text(hex(kinds))

    def at_rest(self):
        """Waits until no thread has run between two looks."""
        def look():
            return {tid: (state_of(tid), Path(f"/proc/{tid}/schedstat").read_text())
                    for tid in os.listdir(f"/proc/{self.pid}/task")}

        looks = [None]
        wait_for(lambda: looks.append(look()) or looks[-1] == looks[-2]
                 and all(state in "SZ" for state, _ in looks[-1].values()))
        return self

    def _written(self, act):
        if not kernel_writes_cores():
            missing("a kernel.core_pattern that is a plain name, and no limit on cores")
        act()
        assert os.WCOREDUMP(os.waitpid(self.pid, 0)[1])
        [core] = self.folder.iterdir()
        return core

    def crash(self):
        """Lets it go on to its crash."""
        return self._written(lambda: print(file=self.process.stdin, flush=True))

    def kill(self):
        return self._written(lambda: os.kill(self.pid, signal.SIGABRT))

    def gcore(self):
        subprocess.run([tool("gcore"), "-o", self.folder / "gcore", str(self.pid)], check=True,
                       capture_output=True, env={**os.environ, "DEBUGINFOD_URLS": ""})
        return self.folder / f"gcore.{self.pid}"

    def core(self):
        return self.kill() if kernel_writes_cores() else self.gcore()


def dump(*arguments, **options):
    """The stream, with the messages of its notices in `notices`."""
    result = sprof("dump", "--jsonl", *arguments, **options)
    run = Stream(result.stdout)
    run.notices = [error["message"] for error in run.errors]
    assert result.stderr == "".join(f"sprof: {notice}\n" for notice in run.notices)
    run.by_tid = {sample.tid: sample for sample in run.samples}
    return run


def segments(data):
    """The program headers, each with the offset `at` which it lies."""
    start, count = struct.unpack_from("<Q", data, 32)[0], struct.unpack_from("<H", data, 56)[0]
    names = "type flags offset address _ filesz memsz".split()
    return [SimpleNamespace(at=at, **dict(zip(names, struct.unpack_from("<IIQQQQQ", data, at))))
            for at in range(start, start + 56 * count, 56)]


def notes(data):
    """The type of each note, and the offset of its contents."""
    [segment] = [each for each in segments(data) if each.type == PT_NOTE]
    at = segment.offset
    while at < segment.offset + segment.filesz:
        name_size, size, kind = struct.unpack_from("<III", data, at)
        at += 12 + (name_size + 3 & -4)
        yield kind, at
        at += size + 3 & -4
