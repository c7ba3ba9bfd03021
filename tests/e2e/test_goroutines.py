"""Goroutines: the same as runtime.Stack gives, never joined, and timed truly."""

import os
import random
import shutil
import signal
from array import array
from collections import Counter
from pathlib import Path

import pytest

from go_programs import build_goroutines, goroutine_of, parse_tracebacks, time_requests, total
from harness import SPROF, sprof, wait_for, without_preempting
from naming import output
from stream import Stream, record

MOST_FRAMES = 65536
GO_HEAP_STEP = 4 << 20
# More Go commands to check, as paths with colons between them.
VERSIONS = ["1.19", "newest", *filter(None, os.environ.get("SPROF_TEST_GO", "").split(":"))]
BUILDS = {
    "stripped": {},
    "cgo-pie": {"flags": ["-buildmode=pie", "-ldflags=-s -w -linkmode=external"], "cgo": True},
}


@pytest.fixture
def scene(spawn):
    def start(*arguments, program=None):
        target = spawn(program or build_goroutines(), *arguments)
        assert target.stdout.readline() == "ready\n"
        return target
    return start


def dump(target):
    return Stream(sprof("dump", "--jsonl", "--pid", target.pid).stdout)


def own_tracebacks(target):
    print(file=target.stdin, flush=True)
    return parse_tracebacks("".join(iter(target.stdout.readline, ".\n")))


def tracebacks_at_rest(target):
    """Without that of the main goroutine, which runs to print them."""
    def if_settled():
        first, second = ({key: value for key, value in own_tracebacks(target).items() if key != 1}
                         for _ in range(2))
        statuses = {goroutine.status for goroutine in second.values()}
        return first == second and not statuses & {"running", "runnable"} and second
    return wait_for(if_settled)


def check_at_rest(target):
    def compare():
        expected, run = tracebacks_at_rest(target), dump(target)
        # A finalizer, a timer or a C thread may have started late.
        return expected == tracebacks_at_rest(target) and (expected, run)

    expected, run = wait_for(compare)
    found = {task.task_id: goroutine_of(task) for task in run.task_list}
    assert len(found) == len(run.task_list)
    main = found.pop(1)
    assert found == expected
    assert {"chan receive", "chan send", "select", "sleep", "IO wait", "syscall"} <= {
        goroutine.status for goroutine in found.values()}
    assert not main.creator
    assert main.status != "syscall" or main.frames[-1][0] == "main.main"
    assert {(task.kind, task.truncated) for task in run.task_list} == {("goroutine", False)}
    assert not run.errors


@pytest.mark.parametrize("build", BUILDS)
@pytest.mark.parametrize("version", VERSIONS)
def test_a_dump_is_what_go_prints(scene, version, build):
    check_at_rest(scene("rest", program=build_goroutines(version, **BUILDS[build])))


@pytest.mark.parametrize("version, expected", [
    ("newest", {"sync.Mutex.Lock main.first": 5, "sync.Mutex.Lock main.second": 1,
                "sync.RWMutex.Lock main.table": 1, "sync.RWMutex.RLock main.table": 1}),
    ("1.19", {"semacquire main.first+0x4": 5, "semacquire main.second+0x4": 1,
              "semacquire main.table+0x8": 1, "semacquire main.table+0xc": 1})])
def test_waiters_are_grouped_by_their_mutex(scene, version, expected):
    target = scene("mutexes", 5, program=build_goroutines(version, flags=()))
    wait_for(lambda: expected == Counter(task.waits_on for task in dump(target).task_list
                                         if task.creator), timeout=20)
    text = sprof("--metric", "tasks", "--waits", "-d", 0.1, "--pid", target.pid).stdout
    assert all(name in text for name in expected) and "unknown" in text


def test_an_ordinary_user_reads_them(spawn, public):
    lowered = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] * (os.getuid() == 0)
    target = spawn(*lowered, public(build_goroutines()), "idle", 50)
    assert target.stdout.readline() == "ready\n"
    run = Stream(output(*lowered, public(SPROF), "dump", "--jsonl", "--pid", target.pid))
    assert sum(task.creator is not None for task in run.task_list) == 50


@pytest.mark.parametrize("depth", [20_000, 70_000])
def test_a_deep_stack_is_whole_or_says_so(scene, depth):
    target = scene("deep", depth)
    task, = wait_for(lambda: [task for task in dump(target).task_list
                              if task.creator and task.waits_on == "chan receive"])
    assert task.names[:2] == ["main.inlined", "main.receive"]
    assert task.truncated == (depth > MOST_FRAMES)
    if task.truncated:
        assert MOST_FRAMES - 10 < task.names.count("main.descend") < MOST_FRAMES
    else:
        assert task.names.count("main.descend") == depth + 1


@pytest.mark.parametrize("version", VERSIONS)
def test_preempted_goroutines_are_ready_and_one_runs(scene, version):
    target = scene("spin", 4, program=build_goroutines(version))
    run = record("--tasks", "-d", 1, "--pid", target.pid)
    spinners = [sample for sample in run.tasks if sample.names[-1] == "main.spin"]
    whole = ["main.spinLeaf", "main.spinCaller", "main.spinEntry", "[goroutine]", "main.spin"]
    ready = total(sample for sample in spinners if sample.queued)
    assert all(sample.names == whole for sample in spinners if sample.queued)
    assert 0.7 < ready / total(spinners) < 0.85
    running = [sample for sample in spinners if sample.state == "running" and not sample.queued]
    assert total(sample for sample in running if sample.names == whole) > total(running) / 2


def test_churning_stacks_are_never_joined(scene):
    run = record("--tasks", "-d", 3, "--pid", scene("churn", 3).pid)
    chains = Counter()
    for sample in run.tasks:
        sides = {side for side in ("left", "right")
                 if {f"main.{side}Chain", f"main.{side}Call"} & set(sample.names)}
        assert len(sides) < 2, sample.names
        assert not sample.truncated or sample.state == "running" and not sample.queued
        for side in sides:
            assert sample.names[-1] in (f"main.{side}Parent", "main.churn"), sample.names
            chains[side] += sample.count
    assert min(chains["left"], chains["right"]) > 1000
    assert run.stats.get("tasks_rejected", 0) < run.stats["task_reads"] / 20


@pytest.mark.parametrize("version", VERSIONS)
def test_a_system_stack_is_joined_only_to_its_own_callers(scene, version):
    def in_clock(sample):
        return "time.now" in sample.names

    def record_truly(seconds, **options):
        run = record("-d", seconds, "--pid", target.pid, **options)
        assert [sample.names for sample in run.samples
                if in_clock(sample) and "main.withoutClock" in sample.names] == []
        return run

    def counts_the_clock_or_says_so(run):
        return (run.count(in_clock) > run.count(lambda sample: "main.countUp" in sample.names) / 10
                or "holds_late" in {error["code"] for error in run.errors})

    target = scene("clock", program=build_goroutines(version))
    wait_for(lambda: record_truly(0.5).count(
        lambda sample: in_clock(sample) and "main.withClock" in sample.names) > 50)
    assert any(counts_the_clock_or_says_so(record_truly(seconds, preexec_fn=without_preempting))
               for seconds in (2, 10))


@pytest.mark.parametrize("version", VERSIONS)
def test_the_clock_keeps_its_callers_from_the_first_sample(scene, version):
    target, cut = scene("clock", program=build_goroutines(version)), Counter()
    for _ in range(10):
        for sample in record("-d", 0.2, "--pid", target.pid).samples:
            if sample.names[0].endswith("clock_gettime"):
                cut[sample.truncated] += sample.count
    assert cut[True] < cut[False] / 20


@pytest.mark.parametrize("idlers", [0, 10_000])
def test_a_planted_wait_is_timed(scene, spawn, idlers):
    measured, waited = time_requests(scene("requests", idlers), spawn)
    assert measured == pytest.approx(waited, rel=0.05)


def test_a_leak_does_not_crowd_out_the_others():
    run = record("--tasks", "--", build_goroutines(), "leak", 30)
    assert run.stats["task_subsets"]
    slept = total(sample for sample in run.tasks if sample.names[:2] == ["time.Sleep", "main.leak"])
    assert slept == pytest.approx(1000, rel=0.15)


def scramble(pid, share, chance):
    """Gives a share of the words in use on Go's heap the value of another, or any value."""
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            bounds, access, _, _, inode, *_ = line.split()
            start, end = (int(bound, 16) for bound in bounds.split("-"))
            if access != "rw-p" or inode != "0" or (start | end) % GO_HEAP_STEP or (
                    end - start > 4 * GO_HEAP_STEP):
                continue
            words = array("Q", os.pread(memory.fileno(), end - start, start))
            used = [index for index, word in enumerate(words) if word]
            for index in chance.sample(used, int(share * len(used))):
                words[index] = chance.choice([words[chance.choice(used)], chance.getrandbits(64),
                                              words[index] ^ 1 << chance.randrange(48)])
            os.pwrite(memory.fileno(), words, start)


def test_garbage_is_rejected_and_counted(scene):
    target, chance = scene("idle", 500), random.Random(1)
    target.send_signal(signal.SIGSTOP)
    os.waitpid(target.pid, os.WUNTRACED)
    scramble(target.pid, 0.03, chance)
    run = dump(target)
    assert run.stats["tasks_rejected"] > 10
    assert sum(task.names[:2] == ["main.inlined", "main.receive"] for task in run.task_list) > 200
    assert any(task.truncated for task in run.task_list)
    scramble(target.pid, 0.5, chance)
    assert sum(not task.truncated for task in dump(target).task_list) < 50


def test_a_recording_without_tasks_suggests_them(scene):
    run = record("-d", 0.5, "--pid", scene("idle", 10).pid)
    assert [error["code"] for error in run.errors] == ["unseen_tasks"]
    assert not run.tasks


@pytest.mark.parametrize("old,new", [(b"\x04goid", b"\x04gxid"),
                                     (b"runtime.allgadd\0", b"runtime.allgxdd\0"),
                                     (b"chan receive", b"chan rxceive")])
def test_an_unknown_runtime_is_said_once_and_threads_go_on(scene, tmp_path, old, new):
    program = Path(shutil.copy(build_goroutines(), tmp_path))
    program.write_bytes(program.read_bytes().replace(old, new))
    run = record("--tasks", "-d", 0.3, "--pid", scene("idle", 10, program=program).pid)
    assert [error["code"] for error in run.errors] == ["go_unsupported"]
    assert not run.tasks
    assert run.count(lambda sample: "main.main" in sample.names)
