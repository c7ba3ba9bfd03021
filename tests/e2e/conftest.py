import contextlib
import ctypes
import os
import shutil
import signal
import subprocess
import tempfile

import pytest

pytest.register_assert_rewrite("harness", "live", "runtimes", "stream", "terminal")

from browser import Browser  # noqa: E402
from harness import sprof  # noqa: E402

PR_SET_PTRACER, PR_SET_PTRACER_ANY = 0x59616D61, ctypes.c_ulong(-1)


def pytest_configure():
    """Under nohup or in a script's background, every child would inherit ignored signals."""
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def allow_any_tracer():
    """Yama otherwise lets only a process's ancestors read it. This outlasts an exec."""
    ctypes.CDLL(None).prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0)


@pytest.fixture
def spawn():
    """Popen, in a process group that is killed when the test ends. sprof may attach to it."""
    from harness import yama_scope  # only after its assertions are registered
    started, before_exec = [], allow_any_tracer if yama_scope() == 1 else None

    def start(*command, **options):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True,
                   "start_new_session": True, "preexec_fn": before_exec, **options}
        started.append(subprocess.Popen(list(map(str, command)), **options))
        return started[-1]

    yield start
    for process in started:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()


@pytest.fixture
def public():
    """Copies a program to where any user can run it."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield lambda program: shutil.copy(program, folder)


@pytest.fixture
def terminal(tmp_path):
    from terminal import Terminal  # only after its assertions are registered
    terminal = Terminal(tmp_path)
    yield terminal
    terminal.close()


@pytest.fixture(scope="module")
def browser():
    with contextlib.closing(Browser()) as started:
        yield started


@pytest.fixture
def show(browser, tmp_path):
    """Converts a run with these options, opens its page and returns the path of its stream."""
    def convert_and_open(run, *options, **how):
        stream = run.save(tmp_path / "run.jsonl")
        sprof("convert", "-o", tmp_path / "run.html", *options, stream)
        browser.open(tmp_path / "run.html", **how)
        return stream
    return convert_and_open
