"""Names in recordings of real processes, and the places where their debug files are found."""

import http.server
import os
import re
import subprocess
import threading
from pathlib import Path

import pytest

from harness import TARGETS, build_target, missing, sprof, tool, wait_for
from naming import build_go, build_id, build_rust, code_of, marked, split_off_debug_info
from stream import record

INLINED = ["inner", "middle", "outer", "main"]


def briefly(*command, **options):
    return record("-d", "0.4", "--", *command, **options)


def has_chain(run, names):
    return run.count(lambda sample: sample.names[:len(names)] == names) > 0


def in_container(script, *options):
    """A command that runs a script with mounts of its own."""
    command = [tool("unshare"), "--map-root-user", "--mount", *options, "sh", "-c"]
    if subprocess.run([*command, "mount -t tmpfs none /tmp"], capture_output=True).returncode:
        missing("user namespaces")
    return [*command, script]


def test_inlined_calls_are_frames_with_lines_and_columns():
    run = briefly(build_target("inlines.c"))
    frames = next(sample.frames for sample in run.samples if sample.names[:4] == INLINED)
    assert [frame.get("inlined", False) for frame in frames[:4]] == [True, True, False, False]
    assert [(frame["path"], frame["line"], frame["col"]) for frame in frames[1:4]] == [
        marked("inlines.c", name) for name in INLINED[1:]]
    assert {"__libc_start_main", "_start"} <= {frame["func"] for frame in frames}


def test_a_process_that_ends_at_once_has_names():
    def names_in_program():
        frames = record("--", program, 20).frames.values()
        names = {frame["func"] for frame in frames if frame.get("module") == str(program)}
        return len(names) > 1 and names

    # On a busy machine, a run this short may end before a sample finds it at work.
    program = build_target("inlines.c")
    assert "main" in wait_for(names_in_program)


def test_cxx():
    run = briefly(build_target("names.cc"))
    assert has_chain(run, ["shop::(anonymous namespace)::Till::ring", "shop::Basket<int>::total"])


def test_rust(tmp_path):
    run = briefly(build_rust(tmp_path))
    assert run.count(lambda sample: re.search(
        "Till>?::ring names::shop::open names::main ", " ".join(sample.names)))


def test_go_with_and_without_symbols(tmp_path):
    for program in build_go(tmp_path):
        assert has_chain(briefly(program), ["main.(*till).ring", "main.open", "main.main"])


def test_a_stripped_function_stays_one_frame(tmp_path):
    program = build_target("inlines.c")
    stripped, _ = split_off_debug_info(program, tmp_path)
    name = f"inlines+{code_of(program, 'outer')[0]:#x}"
    [frame] = [frame for frame in briefly(stripped).frames.values() if frame["func"] == name]
    assert (frame["path"], frame["line"]) == (str(stripped), 0)


def test_the_vdso_has_names():
    run = record("-d", "0.4", "--frames=native", "--", tool("perl"), "-MTime::HiRes=clock_gettime",
                 "-e", "clock_gettime while 1")
    assert run.count(lambda sample: re.fullmatch("__(vdso|kernel)_clock_gettime", sample.names[0]))


def test_a_debug_link(tmp_path):
    stripped, _ = split_off_debug_info(build_target("inlines.c"), tmp_path, link=True)
    assert has_chain(briefly(stripped), INLINED)


def test_a_build_id_is_looked_up_under_the_root_of_the_target(tmp_path):
    stripped, debug = split_off_debug_info(build_target("inlines.c"), tmp_path)
    identity = build_id(stripped)
    folder = tmp_path / "debug" / ".build-id" / identity[:2]
    folder.mkdir(parents=True)
    debug.rename(folder / f"{identity[2:]}.debug")
    script = f"mount --bind {tmp_path}/debug /usr/lib/debug && exec {stripped} 1000"
    assert has_chain(record("--", *in_container(script)), INLINED)


def is_in_fibonacci(sample):
    return sum("fibonacci" in name for name in sample.names[:2]) == 2


def test_jit_code_of_a_process_that_ends_before_its_first_window(tmp_path):
    run = record("--frames=native", "--window", "100", "--", tool("node"), "--perf-basic-prof",
                 TARGETS / "hot.js", 300, cwd=tmp_path)
    Path(f"/tmp/perf-{run.meta['pid']}.map").unlink()
    assert run.count(is_in_fibonacci)


def test_jit_code_in_a_container():
    # The script comes on standard input, for the sources may be under /tmp.
    script = f"mount -t tmpfs none /tmp && cd /tmp && exec {tool('node')} --perf-basic-prof - 1000"
    command = in_container(script, "--pid", "--fork")
    run = record("--frames=native", "--window", "100", "--", *command,
                 input=(TARGETS / "hot.js").read_text(), timeout=30)
    assert run.count(is_in_fibonacci)


def test_unnamed_jit_code_is_one_frame():
    run = record("--frames=native", "--", tool("node"), TARGETS / "hot.js", 300)
    assert [frame["func"] for frame in run.frames.values() if "jit" in frame["path"]] == ["[jit]"]


@pytest.fixture
def debuginfod(tmp_path):
    """A server on loopback, with its `files` by URL path, its `requests` and a client's `env`."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests.append(self.path)
            body = self.server.files.get(self.path, b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests = {}, []
        server.env = {**os.environ, "DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
                      "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache"), "no_proxy": "*"}
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def test_debuginfod_is_used_only_on_request(debuginfod, tmp_path):
    stripped, debug = split_off_debug_info(build_target("inlines.c"), tmp_path)
    debuginfod.files[f"/buildid/{build_id(stripped)}/debuginfo"] = debug.read_bytes()
    assert not has_chain(briefly(stripped, env=debuginfod.env), INLINED)
    assert debuginfod.requests == []
    run = record("--debuginfod", "-d", "0.4", "--", stripped, env=debuginfod.env)
    assert has_chain(run, INLINED)


def test_debuginfod_needs_a_server():
    result = sprof("--debuginfod", "--", "true", status=125,
                   env={**os.environ, "DEBUGINFOD_URLS": ""})
    assert "DEBUGINFOD_URLS" in result.stderr
