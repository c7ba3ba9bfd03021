"""Python as it is built and run: forked, static, through generated code, greenlets and Cython."""

import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from harness import TARGETS, build_target, conda_python, missing, sprof, tool, wait_for
from live import Live, start_ready
from naming import output
from stream import Stream, record

FLOW = TARGETS / "python_flow.py"
SYSTEM_PYTHON = "/usr/bin/python3"


def mixed(version, scenario, *options, **variables):
    run = record("--frames", "mixed", "--", conda_python(version), *options, FLOW, scenario,
                 env={**os.environ, **variables})
    Path(f"/tmp/perf-{run.meta['pid']}.map").unlink(missing_ok=True)
    return run


def assert_mostly(run, function, pattern):
    """Of the stacks with the function, nearly all are whole and match, from root to leaf."""
    stacks = [(";".join(reversed(sample.names + ["[truncated]"] * sample.truncated)), sample.count)
              for sample in run.samples if function in sample.names]
    total = sum(count for _, count in stacks)
    wrong = [(stack, count) for stack, count in stacks
             if not re.search(pattern, stack) or re.search(r"\[truncated|\[unmerged|lost\]", stack)]
    excused = 0
    if "perf_withheld" in run.stats:  # Stops take over only for more time in the kernel than this.
        excused = min(sum(count for stack, count in wrong if stack.endswith(";[in the kernel]")),
                      total / 16)
    assert total > 100 and sum(count for _, count in wrong) - excused <= 0.03 * total, wrong


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12", "3.13", "3.14t", "3.15"])
def test_a_fork_that_python_does_not_know_of(version):
    run = record("--", conda_python(version), FLOW, "fork")
    assert run.count(lambda sample: sample.names[-3:] == ["in_child", "fork", "<module>"]) > 300


def test_the_gil_after_such_a_fork():
    run = record("-m", "gil", "--", conda_python("3.13"), FLOW, "fork")
    assert run.count(lambda sample: "in_child" in sample.names) > 100


@pytest.mark.parametrize("threads", [1, 2])
def test_uwsgi_workers(threads, spawn, tmp_path):
    (tmp_path / "app.py").write_text(
        "import time\ndef application(_, respond):\n    respond('200 OK', [])\n"
        "    open('busy', 'w').close()\n    time.sleep(60)\n")
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        port = listener.getsockname()[1]
    master = spawn(tool("uwsgi_python3"), "--master", "--threads", threads, "--wsgi-file", "app.py",
                   "--http-socket", f"127.0.0.1:{port}", cwd=tmp_path, stderr=subprocess.PIPE)
    worker = next(found[1] for line in master.stderr
                  if (found := re.search(r"spawned uWSGI worker 1 \(pid: (\d+)", line)))
    with socket.create_connection(("127.0.0.1", port)) as client:
        client.sendall(b"GET / HTTP/1.0\r\n\r\n")
        wait_for((tmp_path / "busy").exists)
        run = Stream(sprof("dump", "--jsonl", "--pid", worker).stdout)
    assert run.count(lambda sample: sample.names == ["application"]) == 1


def static_python(*flags):
    archive = next(Path("/usr/lib").glob("python3*/config-*/libpython3.??.a"), None)
    if not archive:
        missing("python3-dev")
    return build_target("python_static.c", "-no-pie", f"-I/usr/include/{archive.parts[3]}", archive,
                        "-lm", "-lz", "-lexpat", *flags)


SORTS = """import time
def key(_): time.sleep(0.3)
def sort(): sorted([1], key=key)
sort()"""


def test_a_static_interpreter_that_is_stripped_and_exports_nothing():
    run = record("--", static_python("-s"), SORTS)
    assert not run.errors
    assert_mostly(run, "key", r"<module>;sort;key")


def test_an_interpreter_that_bolt_has_reordered(tmp_path):
    output(tool("llvm-bolt-19"), static_python("-Wl,--emit-relocs,--strip-debug"), "-o", "bolted",
           "--funcs=_PyEval_.*,list_sort.*,builtin_sorted", "--split-functions",
           "--split-strategy=random2", cwd=tmp_path, stderr=subprocess.DEVNULL)
    assert re.search(r"_PyEval_EvalFrameDefault\.cold", output("nm", tmp_path / "bolted"))
    run = record("--frames", "mixed", "--", tmp_path / "bolted", SORTS)
    assert_mostly(run, "key", r"^_start;.*;<module>;sort;builtin_sorted;(list_sort\w*;)+key")
    assert run.count(lambda sample: ".cold" in " ".join(sample.names)) == 0
    # The outermost loop has no frame to stand for it during its first and last instructions.
    for sample in run.samples:
        has_python = any(frame["lang"] == "python" for frame in sample.frames)
        assert "_PyEval_EvalF" not in " ".join(sample.names[0 if has_python else 1:])


@pytest.mark.parametrize("version", ["3.12", "3.13", "3.14", "3.15"])
def test_perf_trampolines_do_not_show(version):
    assert_mostly(mixed(version, "sort", "-X", "perf"), "key",
                  r"^(?!.*py::)_start;.*;<module>;sort;builtin_sorted;(list_sort\w*;)+key")


@pytest.mark.parametrize("version", ["3.13", "3.14", "3.15"])
def test_the_jit_compilers_code_is_its_python_function(version):
    native = record("--frames", "native", "--", conda_python(version), FLOW, "sort",
                    env={**os.environ, "PYTHON_JIT": "1"})
    assert_mostly(native, "[jit]", r"^_start;.*;_PyEval_EvalFrameDefault;(\w*JIT\w*;)*\[jit\]")
    assert_mostly(mixed(version, "sort", PYTHON_JIT="1"), "compute",
                  r"^(?!.*\[jit\])_start;.*;sort;builtin_sorted;(list_sort\w*;)+key;compute")


@pytest.mark.parametrize("version", ["3.11", "3.12", "3.13", "3.14", "3.14t", "3.15"])
def test_coroutines_that_an_exception_is_thrown_through(version):
    assert_mostly(mixed(version, "throw"), "key",
                  r"Handle\._run;context_run;.*task_step.*;outer;middle;inner;key")


@pytest.mark.parametrize("version", ["3.11", "3.12", "3.13", "3.15"])
def test_a_generator_that_runs_keeps_its_place(version):
    assert_mostly(mixed(version, "generators"), "key",
                  r"delegating_generator;sorting_generator;builtin_sorted;(list_sort\w*;)+key")


@pytest.mark.parametrize("frames", ["mixed", "native"])
def test_a_greenlet_has_a_root_of_its_own(frames):
    run = record("--frames", frames, "--", conda_python("3.12"), FLOW, "greenlets")
    assert_mostly(run, "builtin_sorted" if frames == "mixed" else "list_sort_impl",
                  r"^(?!.*(green_switch|_start;.*greenlet))")
    assert run.count(lambda sample: "greenlet" in sample.frames[-1].get("module", "")) > 300


def test_numba(spawn):
    target = start_ready(spawn, conda_python("3.12"), FLOW, "compiled")
    live = Live(spawn, "--frames", "mixed", "--pid", target.pid)
    live.await_windows()
    target.stdin.close()
    assert_mostly(live.finish(), "[jit]", r"^_start;.*call_kernel;.*Dispatcher_call;.*\[jit\]")


def build_cython(folder, *options, level="-O2"):
    prefix = conda_python("3.12").parents[1]
    (folder / "shop").mkdir()
    (folder / "shop/__init__.py").touch()
    shutil.copy(TARGETS / "cython_work.pyx", folder / "shop/work.pyx")
    output(prefix / "bin/cython", "-3", *options, "shop/work.pyx", "-o", "shop/work.c", cwd=folder)
    output("g++" if "--cplus" in options else "gcc", level, "-g", "-shared", "-fPIC",
           f"-I{prefix}/include/python3.12", "shop/work.c", "-o", "shop/work.so", cwd=folder)


def cython_stacks(folder):
    run = record("--frames", "mixed", "--", conda_python("3.12"), "-c",
                 "import shop.work; shop.work.Job().run(1)", cwd=folder)
    return run, {tuple((frame["func"], frame["path"], frame["line"]) for frame in sample.frames
                       if frame.get("module", "").endswith("work.so")
                       and not re.match("_*Py", frame["func"]))
                 for sample in run.samples if sample.names[0] == "spin"}


@pytest.mark.parametrize("options, level", [([], "-O2"), (["--cplus"], "-O0")])
def test_cython_shows_what_the_user_wrote(options, level, tmp_path):
    build_cython(tmp_path, *options, level=level)
    source = tmp_path / "shop/work.pyx"
    lines = {found[1]: number for number, line in enumerate(source.read_text().split("\n"), 1)
             if (found := re.search(r"# in (\w+)", line))}
    expected = [(name, str(source), lines[name.rpartition(".")[2]])
                for name in ["spin", "do_it", "go_on", "steps", "Job.run"]]
    run, stacks = cython_stacks(tmp_path)
    assert (*expected, ("Job.run", str(source), lines["run"] - 2)) in stacks
    assert {stack[1:5] for stack in stacks} == {tuple(expected[1:])} and not run.errors

    generated = tmp_path / "shop/work.c"
    generated.write_text("\n" + generated.read_text())
    run, stacks = cython_stacks(tmp_path)
    assert {stack[0][:2] for stack in stacks} == {("spin", str(generated))}
    assert "work.c was passed over" in run.stderr
