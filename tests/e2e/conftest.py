import contextlib
import os
import shutil
import signal
import subprocess
import tempfile

import pytest

pytest.register_assert_rewrite("harness", "live", "stream")
pytest_plugins = ["terminal"]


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


@pytest.fixture
def public():
    """Copies a program to where any user can run it."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield lambda program: shutil.copy(program, folder)
