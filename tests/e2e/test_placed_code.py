"""Code that is not a plain mapping of an ELF file, and stacks that end or switch."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import SPROF, TARGETS, build_target, missing, sprof, tool
from live import NOBODY, Live, start_ready
from naming import build_go, output
from stream import Stream, record


def with_leaf(run, name):
    samples = [sample for sample in run.samples if sample.names[0] == name]
    assert sum(sample.count for sample in samples) > 50
    return samples


def assert_whole(samples, *callers):
    for sample in samples:
        assert not sample.truncated and sample.names[1:1 + len(callers)] == list(callers)


@pytest.mark.parametrize("kind, flags", [
    ("anonymous", []), ("memfd", []), ("partly", []), ("slowly", []),
    ("anonymous", ["-static"]), ("anonymous", ["-Wl,-z,noseparate-code"])])
@pytest.mark.parametrize("attach", [False, True], ids=["launched", "attached"])
def test_text_that_was_moved_to_other_memory(kind, flags, attach, spawn):
    command = build_target("placed_code.c", *flags), "moved", kind
    if attach:
        target = start_ready(spawn, *command)
        live = Live(spawn, "--pid", target.pid)
        live.await_windows()
        target.stdin.close()
        run = live.finish()
    else:
        run = record("--", *command)
    assert run.count(lambda sample: not sample.truncated and sample.names[:4] == [
        "spin_on", "in_moved_code", "move_code", "main"]) > 200
    assert run.count(lambda sample: "[jit]" in sample.names) == 0


def test_node_with_its_text_on_large_pages():
    """Only some builds move it, and only where the kernel has transparent huge pages."""
    maps = "process.stdout.write(fs.readFileSync('/proc/self/maps'))"
    movers = [node for node in {tool("node"), shutil.which("node")} - {None} if re.search(
        r"node\n\S+ r-xp 0+ 00:00 0", output(node, "--use-largepages=on", "-e", maps))]
    if not movers:
        pytest.skip("no node here moves its text")
    run = record("--frames=mixed", "--", movers[0], "--use-largepages=on", TARGETS / "hot.js", 300)
    in_script = [sample for sample in run.samples if sample.names[0] == "fibonacci"]
    assert sum(sample.count for sample in in_script if "node::Start" in sample.names) > 100


@pytest.mark.parametrize("before", ["zeros", "another library"])
def test_a_library_in_the_middle_of_an_archive(before, tmp_path):
    library = build_target("placed_code.c", "-DLIBRARY", "-shared", "-fPIC", "-nostdlib",
                           "-Wl,-e,library_entry").read_bytes()
    offset = 1 << 20
    head = b"" if before == "zeros" else build_target("inlines.c").read_bytes()
    (tmp_path / "bundle").write_bytes(head.ljust(offset, b"\0") + library + b"more")
    run = record("--", build_target("placed_code.c"), "archive", tmp_path / "bundle", offset)
    samples = with_leaf(run, "in_library")
    assert_whole(samples, "library_entry", "run_from_archive", "main")
    assert samples[0].frames[0]["module"] == str(tmp_path / "bundle")


def test_a_file_system_that_refuses_shared_mappings():
    run = Stream(output(build_target("without.c"), "sharing", SPROF, "--jsonl", "-d", "0.4", "--",
                        build_target("inlines.c")))
    assert_whole(with_leaf(run, "inner"), "middle", "outer", "main")


def generate(*steps, options=(), flags=()):
    run = record(*options, "--", build_target("placed_code.c", *flags), "generated", *steps)
    Path(f"/tmp/perf-{run.meta['pid']}.map").unlink(missing_ok=True)
    return run


@pytest.mark.parametrize("flags", [[], ["-fno-omit-frame-pointer"]], ids=["without", "with"])
def test_generated_code_with_or_without_a_frame_pointer(flags):
    run = generate("=made", 0.5, flags=flags)
    called_back, own = with_leaf(run, "called_back"), with_leaf(run, "made")
    # An address that is first met after the process has ended cannot be read.
    for samples, callers in (called_back, ["made", "run_generated"]), (own, ["run_generated"]):
        whole = [sample for sample in samples if not sample.truncated]
        assert sum(s.count for s in whole) > 0.8 * sum(s.count for s in samples)
        assert sum(s.count for s in whole if s.names[1:1 + len(callers)] != callers) <= 2


@pytest.mark.parametrize("ptrace", ["auto", "always"])
def test_a_name_belongs_to_an_address_and_a_time(ptrace):
    run = generate("=first", 0.2, "=second", 0.6, "=first", 0.2,
                   options=["-m", "cpu", "--ptrace", ptrace, "--window", "100"])
    for name, expected in ("first", 400), ("second", 600):
        assert 0.8 * expected < run.count(lambda sample: name in sample.names) < 1.2 * expected


@pytest.mark.parametrize("mode", ["cpu", "wall"])
def test_a_map_that_is_written_at_the_exit_names_all_that_ran(mode, tmp_path):
    path = tmp_path / "profile.jsonl"
    sprof("-m", mode, "--window", "0.1", "-o", path, "--", build_target("placed_code.c"),
          "generated", 0.5, "=late")
    run = Stream.load(path)
    os.unlink(f"/tmp/perf-{run.meta['pid']}.map")
    assert set(run.late_names.values()) == {"late"}
    assert run.stats["names_late"] == len(run.late_names)
    copy = sprof("convert", "-f", "jsonl", path).stdout
    assert Stream(copy).late_names == run.late_names
    collapsed = sprof("convert", "-f", "collapsed", "-", input=copy).stdout
    assert "late;called_back" in collapsed and "[jit]" not in collapsed
    assert "No names" not in sprof("report", path).stdout


@pytest.mark.parametrize("owner, trusted", [(NOBODY, True), (NOBODY - 1, False)])
def test_the_owner_of_a_map_is_checked_after_the_process_has_ended(owner, trusted, public, spawn):
    if os.geteuid() != 0:
        pytest.skip("only root can be two users")
    # The map is not there until the process has ended and the recording still goes on.
    script = f"""setpriv --reuid={NOBODY} {public(build_target("placed_code.c"))} generated 0.2 &
        read _; wait; grep -m1 . >/tmp/perf-$!.new; chown {owner} /tmp/perf-$!.new
        mv /tmp/perf-$!.new /tmp/perf-$!.map"""
    result = sprof("--jsonl", "--window", "100", "--", "sh", "-c", script,
                   input="\n1 7fffffffffffffff planted\n")
    run = Stream(result.stdout)
    for pid in run.processes:
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    assert set(run.late_names.values()) == ({"planted"} if trusted else set())
    assert ("not known to belong" in result.stderr) != trusted
    assert run.stats.get("debug_info_refused", 0) == (0 if trusted else 1)


@pytest.mark.parametrize("kind", ["boost", "cleared"])
def test_a_fiber_has_a_root_of_its_own(kind):
    if subprocess.run(["g++", "-E", "-xc++", "-"], input=b"#include <boost/context/fiber.hpp>",
                      capture_output=True).returncode:
        missing("libboost-context-dev")
    run = record("--", build_target("fibers.cc", "-lboost_context"), kind)
    samples = with_leaf(run, "on_fiber")
    assert_whole(samples)
    assert {sample.names[-1] for sample in samples} == {
        "make_fcontext" if kind == "boost" else "fiber_start"}


@pytest.mark.parametrize("ptrace", ["auto", "always"])
def test_the_growth_of_a_stack_stands_under_the_function_that_caused_it(ptrace, tmp_path):
    _, program = build_go(tmp_path, source="stack_growth.go")
    run = record("-m", "cpu", "--ptrace", ptrace, "-d", "1", "--", program)
    growing = run.count(lambda sample: "runtime.copystack" in sample.names)
    caused = run.count(lambda sample: not sample.truncated and sample.names[-1] == "runtime.goexit"
                       and "runtime.newstack runtime.morestack main.descend" in " ".join(
                           sample.names) and "runtime.copystack" in sample.names)
    assert growing > 0.3 * run.count() and caused > 0.9 * growing
