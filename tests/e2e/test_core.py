"""sprof dump --core: cores are fixtures for the unwinders, and are untrusted input."""

import gzip
import lzma
import os
import platform
import re
import shutil
import signal
import struct
import tempfile
from pathlib import Path

import pytest

from cores import NT_PRPSINFO, NT_PRSTATUS, PT_LOAD, Target, dump, notes, segments
from harness import SPROF, TARGETS, build_target, conda_python, sprof, wait_for
from live import unprivileged
from naming import build_go, build_id, split_off_debug_info
from test_command_line import refusal
from test_names import debuginfod  # noqa: F401
from test_python import each_version
from test_unwinding import part, program

OWN = re.compile(r"tests/targets/|^\[")


@pytest.fixture
def start(spawn, tmp_path):
    yield lambda *command, **options: Target(spawn, tmp_path, *command, **options)
    shutil.rmtree(tmp_path)


def crashes(*flags):
    signed = ["-mbranch-protection=standard"] if platform.machine() == "aarch64" else []
    return build_target("crashes.c", *signed, *flags)


def library(name, frame):
    """With its code beyond the first page, which a core holds."""
    return part(name, frame, "-shared", "-fPIC", "-Wl,-z,separate-code")


def own_names(sample):
    """The target's own functions and any markers, of a stack that has to be whole."""
    assert not sample.truncated
    return [frame["func"] for frame in sample.frames
            if OWN.search(frame.get("path") or frame["func"]) and frame.get("path") != "[vdso]"]


def places(frames):
    keys = "func", "path", "line", "col", "lang", "arguments", "locals"
    return [[frame.get(key) for key in keys] for frame in frames]


def threads(run):
    return {each.tid: (each.state, each.syscall, each.truncated, places(each.frames))
            for each in run.samples}


def locks(run):
    """A core has no descriptors, so of all that a thread can wait on it names only locks."""
    return ({each.tid: each.waits_on for each in run.samples if each.syscall == "futex"},
            {lock.tid: (lock.owner_tid, lock.address, lock.deadlocked) for lock in run.locks})


def tasks(run):
    return {task.task_id: (task.name, task.state, task.waits_on, task.awaited_by,
                           places(task.frames))
            for task in run.task_list}


@pytest.mark.parametrize("scene, names, number, address", [
    ("write_nowhere", ["write_nowhere"], signal.SIGSEGV, "0x10"),
    ("call_nothing", ["[unknown]", "call_nothing"], signal.SIGSEGV, "0x0"),
    ("give_up", ["give_up"], signal.SIGABRT, None),
    ("handled_call", ["give_up", "handler", "[unknown]", "call_nothing", "handled_call"],
     signal.SIGABRT, None),
], ids=["fault", "null-call", "abort", "handler"])
def test_a_crash(start, scene, names, number, address):
    target = start(crashes(), scene, "two words", "x" * 100).at_rest()
    core = target.crash()
    run = dump("--core", core)
    crashed = run.by_tid.pop(target.pid)
    [other] = run.by_tid.values()
    assert (own_names(crashed), crashed.state, crashed.thread) == (
        [*names, "main"], "running", "crashes")
    assert (own_names(other), other.state) == (["bystander"], "waiting")
    assert run.meta["core"] == {"path": str(core), "signal": number, "tid": target.pid,
                                **({"fault_address": address} if address else {})}
    assert run.processes[target.pid]["command"] == [str(crashes()), scene, "two words", "x" * 100]
    assert run.notices == []
    text = sprof("dump", "--core", core).stdout
    assert re.search(rf"killed by {number.name}.* in thread {target.pid} ", text)
    assert text == sprof("dump", "--core", core).stdout


@pytest.mark.parametrize("scene, root, stack_bytes", [
    ("recurse", "main", 8 << 20), ("overflow_thread", "overflowing", 256 << 10)],
    ids=["main", "thread"])
def test_a_stack_overflow(start, scene, root, stack_bytes):
    target = start(crashes(), scene)
    run = dump("--core", target.crash())
    tid = run.meta["core"]["tid"]
    *recursion, last = own_names(run.by_tid[tid])
    assert (set(recursion), last, tid == target.pid) == ({"recurse"}, root, root == "main")
    assert 0.9 * stack_bytes < len(recursion) * 4000 < stack_bytes and run.notices == []


@pytest.mark.parametrize("scene, names", [
    ("in_handler", ["spin", "handler", "interrupted", "in_handler", "outer", "main"]),
    ("on_alternate_stack",
     ["spin", "handler", "interrupted", "on_alternate_stack", "outer", "main"]),
    ("deep", ["spin", *["descend"] * 600, "deep", "outer", "main"]),
    ("in_coroutine", ["spin", "coroutine"]),
    ("in_plt", ["in_plt", "outer", "main"]),
], ids=["handler", "alternate", "deep", "coroutine", "plt"])
def test_hard_stacks_of_a_running_thread(start, scene, names):
    target = start(program(), scene)
    wait_for(lambda: dump("--pid", target.pid).samples[0].names[0] in ("spin", "getppid@plt"))
    [sample] = dump("--core", target.core()).samples
    assert (own_names(sample), sample.state) == (names, "running")


def test_the_vdso_comes_from_the_core(start):
    target = start(crashes(), "in_vdso")
    sample = dump("--core", target.crash()).by_tid[target.pid]
    assert (sample.frames[0]["module"], own_names(sample)) == ("[vdso]", ["in_vdso", "main"])


@pytest.mark.parametrize("layout", ["separate-code", "noseparate-code"])
def test_text_that_was_moved_to_other_memory(start, layout):
    target = start(build_target("placed_code.c", f"-Wl,-z,{layout}"), "moved", "anonymous")
    live = dump("--pid", target.at_rest().pid)
    run = dump("--core", target.core())
    assert (threads(run), run.notices) == (threads(live), [])
    assert own_names(run.samples[0])[-2:] == ["move_code", "main"]


@pytest.mark.parametrize("build", [None, "static", "lld", "no-tables", "musl"])
def test_the_same_as_a_live_dump(start, build):
    target = start(program(build), "waiting_under_alloca").at_rest()
    live = dump("--pid", target.pid)
    run = dump("--core", target.core())
    assert threads(run) == threads(live) and run.notices == []
    assert not run.samples[0].truncated and "waiting_under_alloca" in run.samples[0].names


@pytest.mark.parametrize("kind", ["rwlock", "join"])
def test_a_deadlock(start, kind):
    target = start(build_target("waits.c"), "deadlock", kind).at_rest()
    live = dump("--pid", target.pid)
    core = target.core()
    run = dump("--core", core)
    tids = {name: tid for (_, tid), name in live.threads.items()}
    assert {lock.tid: (lock.owner_tid, lock.deadlocked) for lock in run.locks} == {
        tids["left"]: (tids["right"], True), tids["right"]: (tids["left"], True),
        target.pid: (tids["left"], False)}
    assert locks(run) == locks(live) and "Deadlock:" in sprof("dump", "--core", core).stdout


def test_gcore_leaves_no_signal(start):
    target = start(build_target("deadlock.c")).at_rest()
    live = dump("--pid", target.pid)
    core = target.gcore()
    run = dump("--core", core)
    assert threads(run) == threads(live) and len(run.samples) == 7
    assert locks(run) == locks(live) and sum(lock.deadlocked for lock in run.locks) == 2
    assert run.meta["core"] == {"path": str(core)} and run.notices == []

    os.truncate(core, core.stat().st_size // 2)
    assert "which gcore writes last" in refusal("dump", "--core", core, status=1)


@each_version
def test_python_is_the_same_as_live(start, version):
    target = start(conda_python(version), TARGETS / "core_rest.py").at_rest()
    views = [["--locals"], ["--frames", "mixed"]]
    lives = [dump("--pid", target.pid, *options) for options in views]
    core = target.core()
    for options, live in zip(views, lives):
        run = dump("--core", core, *options)
        assert (threads(run), tasks(run), run.notices) == (threads(live), tasks(live), [])
        assert locks(run) == locks(live)
        [worker] = [sample for sample in run.samples if sample.thread == "wörker"]
        assert own_names(worker) == ["hold.<locals>.<lambda>" if version != "3.10" else "<lambda>",
                                     "hold"]
        [request] = [task for task in run.task_list if task.name == "request"]
        assert request.names == ["sleep", "query"] and request.awaited_by
        arguments = [frame.get("arguments") for frame in worker.frames if frame["func"] == "hold"]
        assert ("'größe'" in (arguments[0] or "")) == ("--locals" in options)


@pytest.mark.parametrize("build", ["python", "musl"])
def test_a_core_made_outside_the_pid_namespace(start, build):
    """A kernel's core gets the ids and the mark that it would have from gcore on the host."""
    command = ([conda_python("3.12"), TARGETS / "core_rest.py"] if build == "python"
               else [program("musl"), "waiting"])
    target = start(*command).at_rest()
    core = target.kill()
    expected, data = dump("--core", core), bytearray(core.read_bytes())
    for kind, at in notes(data):
        if at_id := {NT_PRSTATUS: at + 32, NT_PRPSINFO: at + 24}.get(kind):
            struct.pack_into("<I", data, at_id, struct.unpack_from("<I", data, at_id)[0] + 1000)
    struct.pack_into("<H", data, 60, 2)
    core.write_bytes(data)
    run = dump("--core", core)
    assert (threads(run), tasks(run)) == (threads(expected), tasks(expected))
    assert f"process {target.pid} is {target.pid + 1000}" in run.notices[0]
    assert "signal" not in run.meta["core"] and "about to take SIGABRT" in run.notices[1]


def test_a_crash_under_python_has_the_gil(start):
    target = start(conda_python("3.12"), TARGETS / "core_rest.py", "crash").at_rest()
    core = target.crash()
    run = dump("--core", core)
    assert run.by_tid[target.pid].names == ["string_at", "crash", "<module>"]
    assert [holder.tid for holder in run.gil_holders] == [target.pid]
    native = dump("--core", core, "--frames", "native").by_tid[target.pid]
    assert "_ctypes_callproc" in native.names and "crash" not in native.names
    assert not native.truncated


def test_go_is_the_same_as_live(start, tmp_path):
    _, stripped = build_go(tmp_path, source="core_rest.go")
    target = start(stripped)

    def is_parked():
        """Its monitor thread wakes now and then, until all else has been idle for a while."""
        return sum(each.syscall != "futex" for each in dump("--pid", target.pid).samples) == 1

    wait_for(is_parked)
    live = dump("--pid", target.at_rest().pid)
    run = dump("--core", target.kill())
    assert (threads(run), tasks(run), run.notices) == (threads(live), tasks(live), [])
    assert [task.waits_on for task in run.task_list if "main.receive" in task.names] == [
        "chan receive"] * 3
    assert sum("main.readInput" in task.names for task in run.task_list) == 1


def test_formats_and_views(start, tmp_path):
    core = start(crashes(), "write_nowhere").at_rest().crash()
    for name in "jsonl.gz", "flat", "speedscope", "pprof", "csv", "firefox.json", "html", "svg":
        assert sprof("dump", "--core", core, "-o", tmp_path / f"out.{name}").stdout == ""
        assert (tmp_path / f"out.{name}").stat().st_size > 100
    folded = sprof("dump", "--core", core, "-f", "collapsed", "--state", "running", "--show",
                   "^(main|write_nowhere)$").stdout
    assert re.fullmatch(r"(.*;)?main;write_nowhere \d+\n", folded)
    assert "bystander" not in sprof("dump", "--core", core, "--focus", "write_nowhere").stdout
    assert "would be lost" in refusal("dump", "--core", core, "-o", core, status=2)
    with open("/dev/full", "w") as full:
        sprof("dump", "--core", core, stdout=full, capture_output=False, status=1)
    unread, closed = os.pipe()
    os.close(unread)
    sprof("dump", "--core", core, stdout=closed, capture_output=False)
    os.close(closed)


def test_a_cut_core_gives_what_it_holds(start, tmp_path):
    target = start(crashes(), "write_nowhere").at_rest()
    core = target.crash()
    whole, data = dump("--core", core), core.read_bytes()
    [other] = whole.by_tid.keys() - {target.pid}
    # Just after the other thread's stack, and so before the headers of the libraries.
    stack = max((each for each in segments(data) if each.type == PT_LOAD), key=lambda each: (
        250 << 10 < each.filesz <= 256 << 10, each.address))
    os.truncate(core, size := stack.offset + stack.filesz)
    run = dump("--core", core)
    assert f"{len(data) - size} of its {len(data)} bytes" in run.notices[0]
    assert threads(run)[other] == threads(whole)[other]
    assert run.by_tid[target.pid].truncated and run.by_tid[target.pid].names[0] == "write_nowhere"

    # Whatever is left, nothing is made up.
    first = segments(data)[0]
    for size in [*range(size, first.offset, -size // 8), first.offset + first.filesz // 2]:
        os.truncate(core, size)
        for tid, sample in dump("--core", core).by_tid.items():
            assert sample.truncated or len(sample.names) == len(whole.by_tid[tid].names)
            for name, true_name in zip(sample.names, whole.by_tid[tid].names):
                assert name == true_name or re.search(r"^\[|\+0x", name)
    for size in first.offset + 30, 100, 10:
        os.truncate(core, size)
        assert "cut short" in refusal("dump", "--core", core, status=1)


def test_what_a_filter_left_out_is_not_taken_from_files(start):
    target = start(crashes(), "write_nowhere", kinds=0).at_rest()
    run = dump("--core", target.crash())
    assert all(sample.truncated for sample in run.samples)
    assert run.by_tid[target.pid].names[0] == "write_nowhere"
    assert "coredump_filter" in run.notices[0] and "lacks the build id of crashes" in run.notices[1]


@pytest.fixture
def with_library(start, tmp_path):
    """A process that runs in a library, with both files in a folder of an odd name."""
    folder = tmp_path / "my prögrams"
    folder.mkdir()
    paths = [Path(shutil.copy(path, folder)) for path in (program(), library("first", 256))]

    def start_it(**options):
        target = start(paths[0], "in_library", paths[1], **options)
        wait_for(lambda: dump("--pid", target.pid).samples[0].names[0] == "first")
        return target

    return start_it, *paths


IN_LIBRARY = ["first", "call_library", "use_first", "in_library", "outer", "main"]


@pytest.mark.parametrize("change, words", [
    (lambda path: None, "is missing; "),
    (lambda path: shutil.copy(library("second", 512), path), "is another build"),
    (os.mkfifo, "is not a readable file"),
    (lambda path: path.symlink_to("/dev/zero"), "is not a readable file"),
    (lambda path: path.write_text("text"), "is not a 64-bit ELF file"),
    (lambda path: path.write_bytes(library("first", 256).read_bytes()[:4200]), "not the code"),
], ids=["missing", "other", "fifo", "device", "text", "cut"])
def test_a_library_that_is_not_the_one(with_library, tmp_path, change, words):
    start_it, _, path = with_library
    core = start_it().core()
    saved = tmp_path / "root" / path.relative_to("/")
    saved.parent.mkdir(parents=True)
    path.rename(saved)
    change(path)
    run = dump("--core", core)
    [notice], [sample] = run.notices, run.samples
    assert notice.startswith(f"{path} (build id {build_id(saved)}) ")
    assert words in notice and "--sysroot" in notice
    assert re.fullmatch(r"first\+0x\w+", sample.names[0]) and sample.names[1:] == []
    assert sample.truncated and sample.frames[0]["build_id"] == build_id(saved)

    for folder in tmp_path / "root", saved.parent:
        run = dump("--core", core, "--sysroot", folder)
        assert (own_names(run.samples[0]), run.notices) == (IN_LIBRARY, [])


def test_a_program_that_has_moved(with_library, tmp_path):
    start_it, path, _ = with_library
    core = start_it().core()
    moved = path.rename(tmp_path / "moved")
    run = dump("--core", core)
    [notice] = run.notices
    assert build_id(moved) in notice and "--exe" in notice and run.samples[0].truncated
    run = dump("--core", core, "--exe", moved)
    assert (own_names(run.samples[0]), run.notices) == (IN_LIBRARY, [])
    run = dump("--core", core, "--exe", crashes())
    assert f"is another build, {build_id(crashes())}" in run.notices[0]
    assert run.samples[0].truncated and "main" not in run.samples[0].names


def test_files_are_found_by_build_id(start, tmp_path, debuginfod):  # noqa: F811
    stripped, debug = split_off_debug_info(crashes(), tmp_path)
    target = start(stripped, "write_nowhere").at_rest()
    core, wanted = target.crash(), build_id(stripped)
    place = tmp_path / f"root/usr/lib/debug/.build-id/{wanted[:2]}/{wanted[2:]}.debug"
    place.parent.mkdir(parents=True)
    debuginfod.files[f"/buildid/{wanted}/executable"] = stripped.read_bytes()
    debuginfod.files[f"/buildid/{wanted}/debuginfo"] = debug.rename(place).read_bytes()
    run = dump("--core", core, "--sysroot", tmp_path / "root")
    assert (own_names(run.by_tid[target.pid]), run.notices) == (["write_nowhere", "main"], [])

    stripped.unlink()
    crashed = dump("--core", core, "--sysroot", tmp_path / "root").by_tid[target.pid]
    assert (crashed.names, crashed.truncated) == (["write_nowhere"], True)
    crashed = dump("--core", core, env=debuginfod.env).by_tid[target.pid]
    assert "--exe" in crashed.frames[0]["unnamed"] and debuginfod.requests == []
    run = dump("--core", core, "--debuginfod", env=debuginfod.env)
    assert (own_names(run.by_tid[target.pid]), run.notices) == (["write_nowhere", "main"], [])


def test_deleted_files(with_library):
    start_it, _, path = with_library
    target, all_dumped = start_it(), start_it(kinds=0x37)
    path.unlink()
    core = target.kill()
    assert "was deleted; stacks may end in it" in dump("--core", core).notices[0]
    run = dump("--core", all_dumped.kill())
    assert "only its exported names" in run.notices[0]
    assert run.samples[0].names[:len(IN_LIBRARY)] == IN_LIBRARY

    shutil.copy(library("first", 256), path)
    run = dump("--core", core)
    assert (own_names(run.samples[0]), run.notices) == (IN_LIBRARY, [])


def test_a_program_without_a_build_id(start, tmp_path):
    path = shutil.copy(crashes("-Wl,--build-id=none"), tmp_path)
    core = start(path, "write_nowhere").at_rest().crash()
    assert dump("--core", core).notices == []
    os.utime(path, (0, core.stat().st_mtime + 1))
    assert "has been replaced since" in dump("--core", core).notices[0]
    assert dump("--core", core, "--exe", path).notices == []
    other = crashes("-Wl,--build-id=none", "-O0")
    assert "is another build" in dump("--core", core, "--exe", other).notices[0]


def test_a_huge_sparse_core_with_very_many_segments(start):
    core = start(crashes(), "write_nowhere").at_rest().crash()
    expected, data = threads(dump("--core", core)), core.read_bytes()
    size, own = 1 << 20, segments(data)
    table = data[own[0].at:own[-1].at + 56] + b"".join(
        struct.pack("<IIQQQQQQ", PT_LOAD, 6, (100 + i) * size, (1 << 44) - i * size, 0, size, size,
                    4096) for i in range(70000))
    with open(core, "r+b") as file:
        os.pwrite(file.fileno(), struct.pack("<QQ", len(data) + 64, len(data)), 32)
        os.pwrite(file.fileno(), struct.pack("<HHH", 0xffff, 64, 1), 56)
        section = struct.pack("<44xI16x", len(table) // 56)
        os.pwrite(file.fileno(), section + table, len(data))
        file.truncate(70100 * size)
    run = dump("--core", core, timeout=60)
    assert (threads(run), run.notices) == (expected, [])


def test_files_that_are_no_usable_core(start, tmp_path):
    core = start(crashes(), "write_nowhere").at_rest().crash()
    data = core.read_bytes()
    other_machine = {"x86_64": 183, "aarch64": 62}[platform.machine()]

    def patched(offset, new):
        return data[:offset] + new + data[offset + len(new):]

    path = tmp_path / "file"
    for contents, words in [
        (b"", "is empty"), (b'{"type":"meta"}\n', "sprof report"),
        (gzip.compress(data[:999]), "gzip -dc"), (lzma.compress(data[:999], preset=0), "xz -dc"),
        (b"\x28\xb5\x2f\xfd....", "zstd -dc"), (b"\x04\x22\x4d\x18....", "lz4 -dc"),
        (crashes().read_bytes(), "--exe"), (patched(4, b"\1"), "32-bit"),
        (patched(18, bytes([other_machine])), f"this sprof is for {platform.machine()[:3]}"),
        (patched(18, b"\xf3"), "neither"),
        (patched(segments(data)[0].offset, bytes(12)), "no thread"),
    ]:
        path.write_bytes(contents)
        assert words in refusal("dump", "--core", path, status=1)

    os.mkfifo(tmp_path / "fifo")
    kept = tmp_path / "kept.jsonl"
    kept.write_text("precious")
    for arguments, words in [
        ([tmp_path], "directory"), ([tmp_path / "fifo"], "pipe"), (["/dev/zero"], "device"),
        ([tmp_path / "none"], "No such file"), ([core, "--exe", tmp_path / "none"], "--exe"),
        ([core, "--exe", tmp_path / "fifo"], "regular file"),
        ([core, "--sysroot", crashes()], "not a directory"),
    ]:
        assert words in refusal("dump", "-o", kept, "--core", *arguments, status=1)
    assert kept.read_text() == "precious"


def test_as_an_ordinary_user(spawn, public):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        target = Target(spawn, folder, public(crashes()), "write_nowhere", **unprivileged())
        core = target.at_rest().crash()
        as_user = {"executable": public(SPROF), **unprivileged()}
        run = dump("--core", core, **as_user)
        assert (own_names(run.by_tid[target.pid]), run.notices) == (["write_nowhere", "main"], [])
        core.chmod(0)
        assert "run as its owner" in refusal("dump", "--core", core, status=1, **as_user)
