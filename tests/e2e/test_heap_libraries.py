"""The shims in programs whose C library is not the one that sprof was built with."""

import re
import subprocess

import pytest

from attaching import attach, detach
from harness import BUILD, TOOLS, build_target, missing, sprof, tool, wait_for
from live import start_ready
from stream import Stream

SHIM = BUILD / ".libs/sprof-heap.so"


def sysroot(version):
    found = list(TOOLS.glob(f"glibc{version}/*/sysroot"))
    return found[0] if found else missing(f"glibc {version} from tests/install-tools")


def built_for(version, source, *flags):
    if version == "musl":
        return build_target(source, *flags, compiler=tool("musl-gcc"))
    root = sysroot(version)
    loader = next(root.glob("lib64/ld-linux*"))
    return build_target(source, "-nostdinc", f"-isystem{root}/usr/include", "-idirafter",
                        subprocess.check_output(["gcc", "-print-file-name=include"], text=True)
                        .strip(), f"--sysroot={root}", f"-B{root}/usr/lib64", *flags,
                        f"-Wl,--dynamic-linker={loader},-rpath,{root}/lib64,--disable-new-dtags",
                        compiler="gcc")


def leaks(run):
    return [block.names for block in run.allocations if block.names[0] == "remember"]


def test_the_shim_names_no_version_and_no_library_but_libc():
    headers = subprocess.check_output(["readelf", "--dynamic", "--version-info", SHIM], text=True)
    assert re.findall(r"Shared library: \[(.*)\]", headers) == ["libc.so.6"]
    assert "GLIBC" not in headers


@pytest.mark.parametrize("version", ["2.17", "2.28", "musl"])
@pytest.mark.parametrize("as_child", [False, True])
def test_a_program_of_another_c_library_is_sampled(version, as_child):
    parent = ["sh", "-c", '"$0" "$1"; exit'] * as_child
    result = sprof("--jsonl", "-m", "heap", "--heap-interval", "1k", "--", *parent,
                   built_for(version, "troubled.c"), 5)
    assert result.stderr == "ready\n"
    assert [names[:2] for names in leaks(Stream(result.stdout))] == [["remember", "main"]] * 5


@pytest.mark.parametrize("version", ["2.28", "musl"])
def test_attaching_to_it(version, spawn, tmp_path):
    target = start_ready(spawn, built_for(version, "troubled.c"))
    path = tmp_path / "run.jsonl"
    profiler = attach(spawn, path, target.pid, "--heap-interval", "1k", "--window", "50ms")
    wait_for(lambda: '"remember"' in path.read_text())
    assert leaks(detach(profiler, path)) and target.poll() is None


@pytest.mark.parametrize("sanitizer", ["address", "thread", "leak", "undefined"])
def test_a_sanitized_child_runs_and_is_sampled(sanitizer):
    program = build_target("troubled.c", f"-fsanitize={sanitizer}", compiler="gcc")
    result = sprof("--jsonl", "-m", "heap", "--heap-interval", "1k", "--", "env",
                   "LSAN_OPTIONS=detect_leaks=0", program, 5)
    assert result.stderr == "ready\n" and len(leaks(Stream(result.stdout))) == 5
