"""Finds sprof and the optional tools, builds target programs, and runs them."""

import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
TARGETS = SOURCE / "tests" / "targets"
BUILD = Path(os.environ.get("SPROF_BUILD", SOURCE / "build"))
SPROF = Path(os.environ.get("SPROF", BUILD / "sprof"))
TOOLS = Path(os.environ.get("SPROF_TEST_TOOLS", "/var/tmp/sprof-tools"))
TOOL_PATH = os.pathsep.join([
    str(TOOLS / "programs/bin"),
    str(TOOLS / "npm/node_modules/.bin"),
    os.environ["PATH"],
    "/usr/sbin",
    str(TOOLS / "python3.12/bin"),
    str(TOOLS / "peers/bin"),
    str(TOOLS / "austin/bin"),
])
TOOL_ENV = {**os.environ, "PATH": TOOL_PATH}


def missing(what):
    """Skips visibly; with SPROF_NO_SKIP set, as in CI, fails instead."""
    if os.environ.get("SPROF_NO_SKIP"):
        pytest.fail(f"needs {what}")
    pytest.skip(f"needs {what}")


def tool(name):
    """The path of an optional program."""
    return shutil.which(name, path=TOOL_PATH) or missing(name)


def conda_python(version):
    """The interpreter that tests/install-tools made for a version such as 3.14t."""
    path = TOOLS / f"python{version}" / "bin" / "python"
    return path if path.exists() else missing(f"Python {version} from tests/install-tools")


def yama_scope():
    setting = Path("/proc/sys/kernel/yama/ptrace_scope")
    return int(setting.read_text()) if setting.exists() else 0


def build_target(source, *flags, compiler=None, name=None):
    """Compiles a file of tests/targets, by default at -O2 with -g and no frame pointers."""
    source = TARGETS / source
    compiler = compiler or ("g++" if source.suffix == ".cc" else os.environ.get("CC", "cc"))
    command = [*shlex.split(str(compiler)), "-O2", "-g", "-fomit-frame-pointer", "-pthread",
               "-D_GNU_SOURCE", str(source), *map(str, flags), "-ldl"]
    inputs = b"".join(path.read_bytes() for path in [source, *sorted(TARGETS.glob("*.h"))])
    digest = hashlib.sha256(inputs + repr(command).encode()).hexdigest()
    folder = BUILD / "test-targets" / digest[:16]
    folder.mkdir(parents=True, exist_ok=True)
    program = folder / (name or source.stem)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not program.exists():
            subprocess.run([*command, "-o", program], check=True)
    return program


def preloading_into_sprof(source):
    """The environment in which sprof has this library, sanitized or not."""
    return {**os.environ, "LD_PRELOAD": str(build_target(source, "-shared", "-fPIC")),
            "ASAN_OPTIONS": "verify_asan_link_order=0"}


def sprof(*arguments, status=0, **options):
    """Runs sprof to its end and checks its exit status, unless that is None."""
    options = {"capture_output": True, "text": True, "timeout": 120, **options}
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run([SPROF, *map(str, arguments)], **options)
    assert status in (None, result.returncode), f"exit {result.returncode}: {result.stderr}"
    return result


def wait_for(condition, timeout=60):
    """Polls until the condition gives a true value, and returns that."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out waiting for a condition"
        time.sleep(0.005)
    return value


def without_preempting():
    """As sprof's preexec_fn: holds then come late as a rule, not just when the machine is busy."""
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
