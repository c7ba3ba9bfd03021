import contextlib
import os
import signal
import subprocess

import pytest

pytest.register_assert_rewrite("harness", "stream")


@pytest.fixture
def spawn():
    """Popen, in a process group that is killed when the test ends."""
    started = []

    def start(*command, **options):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True,
                   "start_new_session": True, **options}
        started.append(subprocess.Popen(list(map(str, command)), **options))
        return started[-1]

    yield start
    for process in started:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()
