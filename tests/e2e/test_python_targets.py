"""Finding the interpreter in all the places where it runs, and showing its frames everywhere."""

import os
import re
import subprocess

import pytest

from harness import SPROF, TARGETS, build_target, conda_python, missing, sprof, tool, wait_for
from live import figures, need_perf, start_ready, within
from profiles import rows
from stream import Stream, record

SYSTEM_PYTHON = "/usr/bin/python3"
WORK = TARGETS / "python_work.py"


@pytest.fixture
def hello(tmp_path):
    script = tmp_path / "hello.py"
    script.write_text("import time\n\ntime.sleep(0.3)\n")
    return script


def sleeping(run, script):
    return [sample for sample in run.samples
            if (sample.frames[0]["path"], sample.frames[0]["line"]) == (str(script), 3)]


def assert_sleep_was_seen(run, script):
    assert sum(sample.count for sample in sleeping(run, script)) > 150


def libpython(version):
    return conda_python(version).parents[1] / "lib" / f"libpython{version}.so"


def test_a_sleep_has_its_line_and_columns(hello):
    run = record("--", SYSTEM_PYTHON, hello)
    assert_sleep_was_seen(run, hello)
    longest = max(sleeping(run, hello), key=lambda sample: sample.count)
    [frame] = longest.frames
    assert (longest.state, frame["func"], frame["lang"]) == ("waiting", "<module>", "python")
    assert (frame["end_line"], frame["col"], frame["end_col"]) == (3, 0, 15)


def test_native_frames_on_request(hello):
    run = record("--frames", "native", "--", SYSTEM_PYTHON, hello)
    assert run.count(lambda sample: "_PyEval_EvalFrameDefault" in sample.names) > 150
    assert "python" not in {frame["lang"] for frame in run.frames.values()}


def test_virtual_environment(hello, tmp_path):
    subprocess.run([conda_python("3.13"), "-m", "venv", "--without-pip", tmp_path / "venv"],
                   check=True)
    assert_sleep_was_seen(record("--", tmp_path / "venv/bin/python", hello), hello)


def test_exec_into_another_version(hello):
    chain = "import os, sys, time; time.sleep(0.3); os.execv(sys.argv[1], sys.argv[1:])"
    run = record("--", "env", conda_python("3.10"), "-c", chain, conda_python("3.15"), hello)
    assert run.count(lambda sample: sample.frames[0]["path"] == "<string>") > 150
    assert_sleep_was_seen(run, hello)


def test_each_child_is_decided_by_itself(hello):
    parent = "import subprocess as s, sys; s.run(['sleep', '0.3']); s.run(sys.argv[1:])"
    run = record("--", SYSTEM_PYTHON, "-c", parent, conda_python("3.14"), hello)
    assert_sleep_was_seen(run, hello)
    [sleep] = [pid for pid, process in run.processes.items() if process["command"][0] == "sleep"]
    assert run.count(lambda s: s.pid == sleep and s.frames[0]["lang"] == "native") > 150


@pytest.mark.parametrize("unused, started", [("3.10", "3.13"), ("3.13", "3.10")])
def test_embedded_library_that_starts_late_and_twice(unused, started):
    run = record("--", build_target("python_embed.c", "-ldl"), libpython(unused),
                 libpython(started),
                 env={**os.environ, "PYTHONHOME": str(libpython(started).parents[1])})
    for function in "before_python", "first_life", "second_life":
        assert run.count(lambda sample: function in sample.names) > 90, function
    assert not run.errors


def record_host(*options, prefix=()):
    library = libpython("3.12")
    command = [*prefix, SPROF, "--jsonl", "-m", "cpu", *options, "--",
               build_target("python_host.c", "-ldl"), library]
    result = subprocess.run(command, text=True, capture_output=True, check=True,
                            env={**os.environ, "PYTHONHOME": str(library.parents[1])})
    return Stream(result.stdout), figures(result.stderr)["own_share"]


@pytest.mark.parametrize("frames, has_perf",
                         [("python", True), ("mixed", True), ("python", False)])
def test_a_host_that_calls_python_briefly_keeps_its_own_share(frames, has_perf):
    run, own_share = record_host("--frames", frames,
                                 prefix=[] if has_perf else [build_target("without.c"), "perf"])
    own, script = run.count(within("host_work")), run.count(within("script"))
    assert own / (own + script) == pytest.approx(own_share, abs=0.1)
    assert run.share(within("_PyEval_EvalFrameDefault")) < 0.03


def test_unheld_reads_of_such_a_host_say_what_they_miss():
    need_perf()
    run, _ = record_host("--nonblocking")
    assert "alternating_thread" in [error["code"] for error in run.errors]
    insides = [sample for sample in run.samples if "_PyEval_EvalFrameDefault" in sample.names]
    assert all(sample.names[0] == "[interpreted frames lost]" for sample in insides)
    assert "interpreted_frames_lost" in run.stats or not insides


@pytest.mark.parametrize("version, words", [("0x036300f0", "Python 3.99"),
                                            ("0x030e00f0", "Python 3.14")])
def test_unreadable_version_is_reported_once(version, words):
    result = sprof("--jsonl", "--", build_target("python_fake.c", f"-DPOSE_AS={version}"))
    run = Stream(result.stdout)
    [notice] = run.errors
    assert (notice["code"], notice["fatal"]) == ("python_unsupported", False)
    assert result.stderr.count(words) == 1
    assert run.share(lambda sample: "main" in sample.names) > 0.5


@pytest.mark.parametrize("version", ["3.10", "3.13"])
def test_threads_in_another_pid_namespace(version):
    unshare = [tool("unshare"), "--user", "--map-root-user", "--pid", "--fork"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        missing("user namespaces")
    run = record("--mode", "gil", "--", *unshare, conda_python(version), WORK, "contend")
    assert run.count(lambda sample: (sample.thread, sample.names[0]) == ("count", "count")) > 100


def test_gil_mode_needs_a_gil(hello):
    result = sprof("--mode", "gil", "--", conda_python("3.14t"), hello, status=125)
    assert "GIL" in result.stderr


def test_gil_mode_needs_python(spawn):
    result = sprof("--mode", "gil", "-d", "5", "--pid", spawn("cat").pid, status=1)
    assert "Python" in result.stderr


def test_mixed_frames_of_numpy():
    run = record("--frames", "mixed", "--", conda_python("3.12"), WORK, "arrays")

    def between(sample, inner, outer):
        """The native modules that lie between two Python functions."""
        names = sample.names
        if outer not in names or inner and inner not in names:
            return ""
        frames = sample.frames[names.index(inner) if inner else 0:names.index(outer)]
        return " ".join(frame.get("module", "") for frame in frames)

    assert run.count(lambda s: "_multiarray_umath" in between(s, None, "sort")) > 50
    assert run.count(lambda s: "_multiarray_umath" in between(s, "count", "repeat")) > 50


def test_mixed_frames_of_a_stripped_interpreter():
    run = record("--frames", "mixed", "--", SYSTEM_PYTHON, WORK, "query")
    callbacks = [sample for sample in run.samples
                 if "count" in sample.names and sample.names[0] != "[in the kernel]"]
    assert sum(sample.count for sample in callbacks) > 50
    assert any(sample.names[0] == "count" for sample in callbacks)
    for sample in callbacks:
        assert "[unmerged]" not in sample.names
        assert sample.names.index("sqlite3_step") < sample.names.index("repeat")
        assert sample.names[sample.names.index("repeat") + 1] == "query"
        assert "_PyEval_EvalFrameDefault" not in sample.names


def test_dump_shows_python_frames(spawn, tmp_path):
    script = tmp_path / "stuck.py"
    script.write_text("import threading\ndef wächter():\n    input('ready\\n')\nwächter()\n")
    target = spawn(SYSTEM_PYTHON, script)
    target.stdout.readline()
    text = sprof("dump", "--pid", target.pid).stdout
    assert f"Thread {target.pid} (MainThread): " in text
    assert re.search(r"#0 +wächter .*stuck.py:3\b.*\n +input\(.*\n"
                     r" +#1 +<module> .*stuck.py:4\b", text)


def test_every_format_shows_python_frames(tmp_path):
    profile = tmp_path / "profile.jsonl"
    sprof("-o", profile, "--raw", "--", SYSTEM_PYTHON, WORK, "sort")
    assert re.search(r"% .* count +\S*python_work.py:\d+$", sprof("report", profile).stdout, re.M)
    chain = ["count", "sort.<locals>.<lambda>", "repeat", "sort", "<module>"]
    recorded = Stream.load(profile).count(lambda sample: sample.names == chain)
    assert recorded > 50
    assert f"repeat ({WORK});" in sprof("convert", "-f", "collapsed", profile).stdout
    for name in "flat", "speedscope", "pprof", "csv", "gprof2dot", "firefox", "html":
        found = rows(name, sprof("convert", "-f", name, profile, text=False).stdout)
        # Some formats put a Python function's file or module after its name.
        assert sum(count for _, names, count in found
                   if [each.split(" ")[0] for each in names] == chain) == recorded, name


def test_an_idle_subinterpreter_hides_nothing(spawn):
    script = ("import _interpreters, sys\n_interpreters.create()\n"
              "def rest(): print('ready', flush=True); sys.stdin.read()\nrest()")
    target = start_ready(spawn, conda_python("3.13"), "-c", script)
    wait_for(lambda: "rest  at <string>:3" in sprof("dump", "--pid", target.pid).stdout, timeout=10)
