"""--duration ends the sampling and the command, while sprof still waits to write."""

import contextlib
import os
import pty
import sys
import termios

from harness import SPROF, wait_for
from stream import Stream

# Notes each SIGTERM in a file, and goes on until its input ends.
PATIENT = """
import signal, sys
signal.signal(signal.SIGTERM, lambda *_: open(sys.argv[1], "a").write("TERM"))
open(sys.argv[1], "w").close()
sys.stdin.read()
"""
# A heap sample of Python waits for sprof, with a futex, unless the shim has been told to stop.
ALLOCATING = """
import resource, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
signal.sigwait([signal.SIGTERM])
before = resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
for _ in range(10):
    bytes(16 << 20)
waits = resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw - before
open(sys.argv[1], "w").write(str(waits))
"""
DURATION = 2


class FullPipe:
    def __init__(self):
        self.reading, self.writing = os.pipe()
        os.set_blocking(self.writing, False)
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(self.writing, b"\n" * 4096)
        os.set_blocking(self.writing, True)

    def read_run(self):
        """Up to the end record, since sprof keeps the pipe open while its command lives."""
        os.close(self.writing)
        text = ""
        with open(self.reading) as pipe:
            for line in pipe:
                text += line.lstrip("\n")
                if '"type":"end"' in line:
                    return Stream(text)


def start(spawn, script, note, *options, **more):
    return spawn(SPROF, "-d", DURATION, *options, "--", sys.executable, "-S", "-c", script, note,
                 **more)


def await_note(note):
    return wait_for(lambda: note.exists() and note.read_text())


def test_the_command_gets_one_sigterm_and_the_reader_gets_everything(spawn, tmp_path):
    pipe, note = FullPipe(), tmp_path / "note"
    profiler = start(spawn, PATIENT, note, "--jsonl", stdout=pipe.writing)
    await_note(note)
    assert profiler.poll() is None
    end = pipe.read_run().end
    profiler.stdin.close()
    assert profiler.wait() == 0 and note.read_text() == "TERM"
    assert (end["reason"], end["duration_usec"]) == ("duration", DURATION * 1000000)


def test_a_terminal_that_takes_no_progress_line_postpones_nothing(spawn, tmp_path):
    note = tmp_path / "note"
    outer, inner = pty.openpty()
    termios.tcflow(inner, termios.TCOOFF)
    profiler = start(spawn, PATIENT, note, "-o", tmp_path / "p.jsonl", stderr=inner,
                     env={**os.environ, "TERM": "xterm"})
    await_note(note)
    termios.tcflow(inner, termios.TCOON)
    profiler.stdin.close()
    assert profiler.wait() == 0
    os.close(inner)
    os.close(outer)


def test_a_heap_target_no_longer_waits_for_sprof(spawn, tmp_path):
    pipe, note = FullPipe(), tmp_path / "note"
    profiler = start(spawn, ALLOCATING, note, "--jsonl", "-m", "heap", stdout=pipe.writing)
    assert await_note(note) == "0"
    assert pipe.read_run().end["reason"] == "duration"
    assert profiler.wait() == 0
