"""--mode heap: what is counted, and under which stack."""

import math
import os
import subprocess
import sys
from collections import Counter

import pytest

from attaching import record_between_pauses
from harness import TARGETS, build_target, missing, sprof, tool
from stream import record

MIB = 1 << 20
BIG = 16 * MIB
INTERVAL = 512 * 1024
ALLOCATORS = ["", "libjemalloc.so.2", "libtcmalloc_minimal.so.4"]


def heap(*command, options=(), **more):
    run = record("--mode", "heap", *options, "--", *command, **more)
    assert not run.errors and "heap_dropped" not in run.stats
    return run


@pytest.fixture(params=["launched", "attached"])
def sample(request, spawn, tmp_path):
    """Builds a target and records its whole main, in one of the two ways."""
    def launched(source, *words, flags=(), prefix=(), env=None, **how):
        return heap(*prefix, build_target(source, *flags, **how), *words, env=env, status=None)

    def attached(source, *words, flags=(), prefix=(), env=None, **how):
        program = build_target(source, *flags, "-include", TARGETS / "pauses.h", **how)
        run = record_between_pauses(spawn, tmp_path, *prefix, program, *words, env=env)
        assert not run.errors and "heap_dropped" not in run.stats
        return run

    return launched if request.param == "launched" else attached


def big_ones(run):
    return [block for block in run.allocations if block.size >= BIG]


def with_allocator(library):
    """A prefix that preloads it for the command only: sanitizers in sprof would not have it."""
    environment = {**os.environ, "LD_PRELOAD": library}
    if subprocess.run(["true"], env=environment, capture_output=True).stderr:
        missing(library)
    return ["sh", "-c", f'LD_PRELOAD="$LD_PRELOAD:{library}" exec "$@"', "sh"]


def by_leaf(path, metric):
    """Bytes by the innermost function but for chain, which is inlined into several."""
    totals = Counter()
    for line in sprof("convert", "-f", "collapsed", "--metric", metric, path).stdout.splitlines():
        stack, _, size = line.rpartition(" ")
        totals[stack.removesuffix(";chain").rpartition(";")[2]] += int(size)
    return totals


def assert_within_sampling_error(measured, expected_mib):
    for name in "churn_small", "keep_small", "keep_large", "spike":
        expected = expected_mib.get(name, 0) * MIB
        assert abs(measured[name] - expected) <= 5 * math.sqrt(expected * INTERVAL), name


@pytest.mark.parametrize("library", ALLOCATORS)
def test_three_views_match_the_truth(library, tmp_path):
    path = tmp_path / "heap.jsonl"
    sprof("--mode", "heap", "-o", path, "--", *with_allocator(library),
          build_target("heap_sites.c"), "views")
    kept = {"keep_small": 100, "keep_large": 100}
    allocated = by_leaf(path, "alloc")
    assert_within_sampling_error(allocated, {"churn_small": 400, "spike": 200, **kept})
    assert_within_sampling_error(by_leaf(path, "live"), kept)
    assert_within_sampling_error(by_leaf(path, "peak"), {"keep_small": 100, "spike": 200})
    assert abs(allocated.total() - 800 * MIB) < 5 * math.sqrt(800 * MIB * INTERVAL)


@pytest.mark.parametrize("library", ALLOCATORS)
def test_each_function_is_counted_once(sample, library):
    blocks = big_ones(sample("heap_sites.c", "family", prefix=with_allocator(library)))
    assert sorted((block.allocator, block.bytes // BIG) for block in blocks) == [
        ("aligned_alloc", 1), ("calloc", 1), ("malloc", 1), ("malloc", 1), ("memalign", 1),
        ("mmap", 1), ("posix_memalign", 1), ("realloc", 2), ("realloc", 3), ("valloc", 1)]
    for block in blocks:
        assert "family" in block.names[:2] and block.freed_usec is not None
        assert not block.truncated


def test_a_failed_call_changes_nothing(sample):
    blocks = big_ones(sample("heap_sites.c", "failures"))
    assert [(block.size, block.freed_usec is None) for block in blocks] == [
        (BIG, True), (2 * BIG, False)]


def test_mappings_are_cut_moved_and_covered(sample):
    live, allocated = Counter(), Counter()
    for block in big_ones(sample("heap_sites.c", "mappings")):
        site = next(name for name in block.names if name != "map")
        live[site] += block.bytes * (block.freed_usec is None)
        allocated[site] += block.bytes * (not block.carried)
    assert live == {"cut_in_the_middle": 2 * BIG, "grown": 3 * BIG, "covered_by_a_file": BIG}
    assert allocated == {"cut_in_the_middle": 4 * BIG, "grown": 3 * BIG,
                         "covered_by_a_file": 2 * BIG}


def check_operators(blocks):
    assert [(block.allocator, block.freed_usec is None) for block in blocks] == (
        [("new", False)] * 8 + [("new", True)])
    assert all("each_form" in block.names[:2] for block in blocks[:8])
    assert blocks[8].names[0] == "after_exception"


@pytest.mark.parametrize("library", ALLOCATORS)
def test_new_and_its_exceptions(sample, library):
    tool("g++")
    check_operators(big_ones(sample("heap_new.cc", prefix=with_allocator(library))))


def with_plugins(sample, *plugins, scenario="plugins", **variables):
    environment = {**os.environ, "PLUGINS": ":".join(map(str, plugins)), **variables}
    own, *blocks = big_ones(sample("heap_sites.c", scenario, env=environment))
    assert own.names[0] == "leaf"
    return blocks


def plugin(name):
    return build_target("heap_plugin.c", "-shared", "-fPIC", f"-DNAME={name}")


@pytest.mark.parametrize("sample", ["launched"], indirect=True)
def test_new_in_a_library_that_a_c_program_loads(sample):
    tool("g++")
    check_operators(with_plugins(sample, build_target("heap_new.cc", "-shared", "-fPIC")))


@pytest.mark.parametrize("how", [{}, {"DEEPBIND": "1"}, {"scenario": "leaderless"}],
                         ids=["plain", "deepbind", "leaderless"])
def test_libraries_that_share_an_address_keep_their_names(sample, how):
    names = ["first", "second"] * 3
    assert [block.names[0] for block in with_plugins(sample, *map(plugin, names), **how)] == names


def test_functions_that_are_looked_up_in_the_c_library(sample):
    assert [(block.size, block.names[0], block.freed_usec is None)
            for block in big_ones(sample("heap_sites.c", "by_handle"))] == [
        (BIG, "by_handle", False), (2 * BIG, "by_handle", True)]


def test_a_second_c_library_is_reported():
    run = record("--mode", "heap", "--heap-interval", "1g", "--", build_target("heap_sites.c"),
                 "second_libc", env={**os.environ, "PLUGINS": str(plugin("first"))})
    assert [error["code"] for error in run.errors] == ["heap_second_libc"]


def test_a_reservation_counts_as_it_is_committed(sample):
    blocks = big_ones(sample("heap_sites.c", "reservations"))
    assert [(block.names[0], block.bytes // BIG, block.carried, block.freed_usec is None)
            for block in blocks] == [
        ("commit", 2, False, True), ("commit_more", 4, False, False),
        ("commit_more", 3, True, True), ("commit", 1, False, True)]
    assert {block.allocator for block in blocks} == {"mprotect"}


def test_a_child_commits_what_its_parent_reserved():
    run = heap(build_target("heap_sites.c"), "commit_in_child")
    [block] = big_ones(run)
    assert (block.names[0], block.bytes) == ("commit", BIG) and block.pid != run.meta["pid"]


def test_threads(sample):
    blocks = big_ones(sample("heap_sites.c", "threads"))
    assert list(Counter(block.tid for block in blocks).values()) == [51] * 8
    assert sum(block.freed_usec is None for block in blocks) == 4
    assert {(block.names[0], block.truncated) for block in blocks} == {("in_thread", False)}


def test_deep_signal_and_coroutine_stacks(sample):
    _, deep, signal, coroutine = big_ones(sample("heap_sites.c", "odd_stacks"))
    assert deep.names.count("deep") == 201 and "main" in deep.names
    assert "on_signal" in signal.names[:2] and "main" in signal.names
    assert coroutine.names[:2] == ["leaf", "in_coroutine"]


def test_inlined_frames_and_resident_memory_come_too():
    run = heap(build_target("heap_sites.c"), "views", options=["--heap-interval", "8m"])
    kept = next(block for block in run.allocations if "keep_small" in block.names)
    assert kept.names[:2] == ["chain", "keep_small"] and kept.frames[0]["inlined"]
    assert kept.bytes == pytest.approx(8 * MIB, rel=0.001)
    assert run.levels


@pytest.mark.parametrize("frames", ["python", "mixed"])
def test_python_frames_are_those_of_the_allocation(frames):
    run = heap(sys.executable, TARGETS / "heap_script.py", options=["--frames", frames])
    chains = Counter(
        (block.size // MIB, *(f["func"] for f in block.frames if f.get("lang") == "python"))
        for block in run.allocations if block.size >= 3 * MIB)
    assert set(chains) == {(3, "allocate", "three", "<module>"),
                           (5, "allocate", "five", "<module>")}
    assert min(chains.values()) >= 190


@pytest.mark.parametrize("flags", ["-no-pie -fno-pic", "-fno-plt -Wl,-z,now,-z,relro",
                                   "-Wl,--hash-style=sysv,-z,noseparate-code"])
def test_any_linking(sample, flags):
    blocks = big_ones(sample("heap_sites.c", "family", flags=flags.split()))
    assert len(blocks) == 10 and all(block.freed_usec is not None for block in blocks)


def test_a_musl_program(sample):
    run = sample("heap_plugin.c", flags=["-DNAME=only", "-Drun=main"], compiler=tool("musl-gcc"))
    assert [block.names[0] for block in big_ones(run)] == ["only"]


def test_a_program_with_its_own_malloc_is_reported():
    program = build_target("heap_plugin.c", "-DNAME=only", "-Drun=main", "-DOWN_MALLOC")
    run = record("--mode", "heap", "--", program, status=None)
    assert "heap_own_malloc" in [error["code"] for error in run.errors]
