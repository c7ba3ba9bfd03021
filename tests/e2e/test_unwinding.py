"""Stacks are whole and true, whatever built the program and whatever has become of its files."""

import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from crowds import is_queued
from harness import SPROF, build_target, missing, tool, wait_for, without_preempting
from naming import build_go
from stream import Stream, record

NOBODY = 65534
IS_ROOT = os.geteuid() == 0  # who alone can open map_files

STATIC = ["-static", "-DSTATIC"]
NO_TABLES = ["-g0", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
FRAME_POINTERS = ["-fno-omit-frame-pointer"]
BUILDS = {
    "non-pie": (None, ["-no-pie"]),
    "static": (None, STATIC),
    "gold": (None, ["-fuse-ld=gold"]),
    "lld": (None, ["-fuse-ld=lld"]),
    "huge-pages": (None, ["-Wl,-z,max-page-size=0x200000"]),
    "debug-frame": (None, ["-gz", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]),
    "frame-pointers": (None, FRAME_POINTERS),
    "no-tables": (None, NO_TABLES),
    "only-frame-pointers": (None, NO_TABLES + FRAME_POINTERS),
    "musl": ("musl-gcc", []),
    "musl-static": ("musl-gcc", STATIC + NO_TABLES),
}


def program(build=None):
    compiler, flags = BUILDS.get(build, (None, []))
    if build in ("gold", "lld"):
        tool(f"ld.{build}")
    return build_target("unwinding.c", "-Wl,-z,lazy", *flags, compiler=compiler and tool(compiler))


def part(name, frame, *flags):
    return build_target("unwinding_part.c", f"-DNAME={name}", f"-DFRAME={frame}", *flags, name=name)


def library(name, frame):
    return part(name, frame, "-shared", "-fPIC")


def start(spawn, *command, **options):
    process = spawn(*command, **options)
    assert process.stdout.readline().startswith("ready")
    return process


def wait_for_state(process, state):
    wait_for(lambda: Path(f"/proc/{process.pid}/stat").read_text().split()[2] == state)


def sample(process, enough=lambda run: run.count() - run.count(is_unseen) >= 30, recorder=record):
    """Records for longer and longer, until there is enough to judge."""
    for seconds in (0.15, 0.6, 2.4, 10):
        run = recorder("-d", seconds, "--pid", process.pid)
        if enough(run):
            return run
    stacks = sorted((each.count, each.names) for each in run.samples)[-5:]
    pytest.fail(f"the samples that the test needs never came: {stacks} {run.stats} {run.errors}")


def is_unseen(sample):
    return sample.names == ["[between samples]"]


def is_whole(sample):
    """A marker, or a root such as "[jit]" or "[unknown]", is no whole stack."""
    return not sample.truncated and not sample.names[-1].startswith("[")


def under(*callers):
    """Whole stacks with these callers in a row, innermost first."""
    def matches(sample):
        names = sample.names
        return not sample.truncated and any(
            tuple(names[i:i + len(callers)]) == callers for i in range(len(names)))
    return matches


def assert_nearly_all(run, predicate, share=0.97, unseen=0):
    """A marker counts as a miss, except for the share of `unseen` time that a test allows."""
    # A thread that is in the run queue when sampling starts has no stack to unwind yet.
    queued = run.count(lambda each: is_unseen(each) and is_queued(each))
    excused = queued + min(run.count(is_unseen) - queued, unseen * run.count())
    if "perf_withheld" in run.stats:  # Stops take over only for more time in the kernel than this.
        excused += min(run.count(lambda each: each.names == ["[in the kernel]"]), run.count() / 16)
    others = [(sample.count, sample.names) for sample in run.samples if not predicate(sample)]
    assert run.count(predicate) >= share * (run.count() - excused) > 0, sorted(others)[-5:]


def test_the_vdso(spawn):
    def in_vdso(sample):
        return sample.frames[0].get("module") == "[vdso]"

    run = sample(start(spawn, program(), "in_vdso"), lambda run: run.count(in_vdso) >= 10)
    assert_nearly_all(run, under("in_vdso", "outer", "main"), share=1)


@pytest.mark.parametrize("build", [None, "lld"], ids=["with a table", "without"])
def test_a_plt_stub(spawn, build):
    run = sample(start(spawn, program(build), "in_plt"))
    assert_nearly_all(run, under("getppid@plt", "in_plt", "outer", "main"))


@pytest.mark.parametrize("scene", ["in_handler", "on_alternate_stack"])
@pytest.mark.parametrize("build", [None, "musl"])
def test_signal_handlers(spawn, build, scene):
    run = sample(start(spawn, program(build), scene))
    assert_nearly_all(run, under("spin", "handler"), share=1)
    assert_nearly_all(run, under(scene, "outer", "main"), share=1)


def test_hundreds_of_kibibytes_of_stack(spawn):
    run = sample(start(spawn, program(), "deep"))
    assert_nearly_all(run, under("spin", *["descend"] * 600, "deep", "outer", "main"), share=1)


def test_a_coroutine_has_a_root_of_its_own(spawn):
    run = sample(start(spawn, program(), "in_coroutine"))
    assert_nearly_all(run, under("spin", "coroutine"), share=1)
    assert_nearly_all(run, lambda each: each.names[-2:-1] == ["coroutine"], share=1)


@pytest.mark.parametrize("gap", [1 << 10, 8 << 10, 40 << 10])
def test_callers_that_are_overwritten_between_a_sample_and_its_hold(spawn, gap):
    def in_brief(sample):
        return sample.names[0] == "brief"

    run = sample(start(spawn, build_target("reused_stack.c", f"-DGAP_BYTES={gap}")),
                 lambda run: run.count(in_brief) >= 100,
                 functools.partial(record, preexec_fn=without_preempting))
    is_true = under("brief", "across_lower_top", "enter", "from_upper_top")
    assert [each.names for each in run.samples if in_brief(each) and not is_true(each)] == []


@pytest.mark.parametrize("build", BUILDS)
def test_any_build_running_and_waiting(spawn, build):
    process = start(spawn, program(build), "in_thread")
    run = sample(process, lambda run: run.count() >= 200)
    joining, working = under("in_thread", "outer", "main"), under("in_libc", "thread_main")
    assert_nearly_all(run, lambda each: (joining if each.tid == process.pid else working)(each))


@pytest.mark.parametrize("build", [None, "frame-pointers", "only-frame-pointers", "musl"])
def test_waiting_under_alloca_without_a_stop(spawn, build):
    process = start(spawn, program(build), "waiting_under_alloca")
    wait_for_state(process, "S")
    run = sample(process)
    assert_nearly_all(run, under("waiting", "with_alloca", "waiting_under_alloca", "outer", "main"),
                      share=1)
    assert run.stats["stops"] == 0 and process.poll() is None


def test_waiting_over_the_stale_frames_of_a_large_function(spawn):
    process = start(spawn, program(), "waiting_over_own_calls")
    wait_for_state(process, "S")
    run = sample(process, recorder=functools.partial(record, "--ptrace", "never"))
    assert_nearly_all(run, under("over_own_calls", "waiting_over_own_calls", "outer"), share=1)
    assert run.count(lambda each: "calls_large" in each.names) == 0


@pytest.mark.parametrize("build", [None, "musl"])
def test_threads_as_they_start_and_end(spawn, build):
    """A thread that is exiting cannot be stopped, and the machine's load decides for how long.
    So the short threads may be unseen, but the stream must say how much."""
    process = start(spawn, program(build), "churning")

    def is_main(sample):
        return sample.tid == process.pid

    def is_enough(run):
        caught = {each.tid for each in run.samples if not is_main(each) and not is_unseen(each)}
        return len(caught) >= 20 and run.count(is_main) >= 2000

    # They end before a perf event could be opened.
    run = sample(process, is_enough, functools.partial(record, "--ptrace", "always"))
    unseen = run.count(is_unseen)
    assert run.count(is_whole) >= 0.99 * (run.count() - unseen)
    assert run.count(lambda each: is_main(each) and is_whole(each)) >= 0.9 * run.count(is_main)
    assert run.stats.get("samples_unseen", 0) == unseen


def test_a_parent_in_vfork(spawn):
    process = start(spawn, program(), "in_vfork")
    wait_for_state(process, "D")
    assert_nearly_all(sample(process), under("forking", "in_vfork", "outer", "main"), share=1)


def test_after_the_leader_has_exited(spawn):
    process = start(spawn, program(), "after_leader_exit")
    wait_for_state(process, "Z")
    assert_nearly_all(sample(process), under("in_libc", "thread_main"))


@pytest.mark.parametrize("ptrace", ["auto", "always"])
def test_a_library_in_the_place_of_another(ptrace):
    libraries = library("first", 256), library("second", 512)
    run = record("--ptrace", ptrace, "--", program(), "swapping_libraries", *libraries)
    assert len(set(re.findall("ready .*", run.stderr))) == 1, "the two were to share an address"
    first = under("first", "call_library", "use_first")
    second = under("second", "call_library", "use_second")
    assert run.count(first) > 0 and run.count(second) > 0
    within = run.count(lambda sample: sample.names[0] in ("first", "second"))
    # The first swap may go unseen for 5 ms, and a swap may come between a copy and its walk.
    assert within - run.count(first) - run.count(second) <= 6 + within // 25


def test_an_exec_to_the_same_addresses():
    run = record("--", part("first", 256, *STATIC), part("second", 512, *STATIC))
    for name in ("first", "second"):
        assert run.count(under(name, "main")) > 0
    assert run.count(lambda sample: sample.truncated) <= 6 + run.count() // 50
    assert run.share(under("first", "main")) + run.share(under("second", "main")) > 0.8


@pytest.fixture(params=["root", "ordinary"] if IS_ROOT else ["ordinary"])
def user(request):
    """A folder that the user can reach, how to start a process as that user, and how to record."""
    options = {}
    if request.param == "ordinary" and IS_ROOT:
        options = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        reachable = shutil.copy(SPROF, folder)

        def recorder(*arguments):
            command = [reachable, "--jsonl", *map(str, arguments)]
            return Stream(subprocess.check_output(command, timeout=120, **options))

        yield Path(folder), options, recorder


@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_the_mapped_file_and_never_its_successor(spawn, user, fate):
    folder, options, recorder = user
    main = shutil.copy(program(), folder / "a b)\n\udcff")
    plugin = shutil.copy(library("first", 256), folder / "plugin.so")
    process = start(spawn, main, "in_library", plugin, **options)
    for path in (main, plugin):
        path.unlink()
        if fate == "replaced":
            shutil.copy(library("second", 512), path)
    run = sample(process, recorder=recorder)
    assert_nearly_all(run, under("first", "call_library", "use_first", "in_library"), share=1)
    assert_nearly_all(run, lambda each: each.frames[0].get("module") == str(plugin), share=1)


def test_files_of_another_mount_namespace(spawn, user):
    folder, options, recorder = user
    unshare = [tool("unshare"), "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"], **options).returncode != 0:
        missing("user namespaces")
    inside, outside = folder / "inside", folder / "outside"
    for place, plugin in ((inside, library("first", 256)), (outside, library("second", 512))):
        place.mkdir()
        shutil.copy(plugin, place / "plugin.so")
    script = 'mount --bind "$1" "$2" && exec "$3" in_library "$2/plugin.so"'
    process = start(spawn, *unshare, "sh", "-c", script, "sh", inside, outside,
                    shutil.copy(program(), folder), **options)
    run = sample(process, recorder=recorder)
    assert_nearly_all(run, under("first", "call_library"), share=1)
    assert_nearly_all(run, lambda each: each.frames[0].get("line"), share=1)  # from the file itself


def test_stripped_go(spawn, tmp_path):
    _, stripped = build_go(tmp_path, source="unwinding.go")

    def in_leaf(sample):
        return sample.names[0] == "main.leaf"

    # On a busy machine one cut stack stands for a whole wait for a CPU, which can be 30 samples.
    run = sample(start(spawn, stripped),
                 lambda run: run.count() >= 5000 and run.count(in_leaf) >= 3)
    assert_nearly_all(run, is_whole)
    # Go's preemption signal can put frames on top of the leaf.
    assert run.count(under("main.leaf")) == run.count(under("main.leaf", "main.grow"))
    assert run.count(lambda each: in_leaf(each) and each.truncated) == 0


def test_generated_code(spawn):
    script = """const fib = n => n < 2 ? n : fib(n - 1) + fib(n - 2);
                fib(25); console.log("ready");
                (function again() { fib(27); setImmediate(again); })()"""

    def in_jit(sample):
        return sample.frames[0].get("module") == "[jit]"

    # A slow build can spend most of a short recording on loading so large a program.
    run = sample(start(spawn, tool("node"), "-e", script),
                 lambda run: run.count(in_jit) >= 30 and run.share(is_unseen) < 0.02,
                 functools.partial(record, "--frames=native"))
    assert_nearly_all(run, is_whole)


@pytest.mark.parametrize("command", [
    ["bash", "-c", "for ((i = 0; i < 50000; i++)); do x=${i//1/2}; done"],
    ["perl", "-e", "$h{$_ % 5000} .= sprintf('%g', $_) =~ s/1/2/r for 1 .. 300000"],
    [sys.executable, "-c", "import decimal, json, re; json.dumps(list(range(10 ** 6)))"],
], ids=["bash", "perl", "python"])
def test_real_programs_from_start_to_end(command):
    # A process that is exiting runs, but cannot be stopped.
    assert_nearly_all(record("--frames", "native", "--", *command), is_whole, unseen=0.1)
