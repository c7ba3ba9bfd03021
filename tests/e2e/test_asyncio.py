"""asyncio's tasks and blocked loops, against what asyncio and the targets say themselves."""

import json
import os
import re
import shlex
import subprocess
from collections import Counter

import pytest

from harness import SOURCE, TARGETS, conda_python, missing, preloading_into_sprof, sprof
from live import Live, figures, record_with_figures, start_ready
from stream import Stream, record

VERSIONS = ["3.10", "3.11", "3.12", "3.13", "3.14", "3.14t", "3.15"]
WORK = TARGETS / "asyncio_work.py"


def need_module(version, module):
    if not any(conda_python(version).parents[1].glob(f"lib/python3*/site-packages/{module}")):
        missing(f"{module} for Python {version} from tests/install-tools")


def python(version, flavour="asyncio"):
    if flavour == "uvloop":
        need_module(version, flavour)
    return "/usr/bin/python3" if version == "system" else conda_python(version)


def short_name(frame):
    """Without the qualifiers, which 3.10 lacks."""
    return frame["func"].rpartition(".")[2]


def seconds_in(run, name):
    samples = sum(task.count for task in run.tasks if name in task.names)
    return samples * run.meta["sample_interval_usec"] / 1e6


def record_planted(spawn, version, idle_tasks, rounds):
    """The run and the true time of some awaits, which start once the idle tasks are known."""
    target = start_ready(spawn, python(version), WORK, "planted", "asyncio", idle_tasks, rounds)
    live = Live(spawn, "--tasks", "--pid", target.pid)
    live.await_name("idle" if idle_tasks else "to_thread")
    print(file=target.stdin, flush=True)
    return live.finish(), figures(target.stdout.read())["seconds"]


@pytest.mark.parametrize("version", VERSIONS)
def test_task_layout_matches_the_headers(version, tmp_path):
    [headers] = (conda_python(version).parents[1] / "include").glob("python3*")
    subprocess.run([*shlex.split(os.environ.get("CC", "cc")), f"-I{SOURCE / 'src'}", f"-I{headers}",
                    f"-I{headers / 'internal/mimalloc'}", TARGETS / "python_task_layout.c",
                    SOURCE / "src/runtime/python/task_layout.c", "-o", tmp_path / "layout"],
                   check=True)
    *faults, total = subprocess.check_output([tmp_path / "layout"], text=True).splitlines()
    assert not faults and int(total.removeprefix("compared ")) > 30


@pytest.mark.parametrize("version, flavour", [
    *((version, flavour) for version in VERSIONS for flavour in ("asyncio", "python")),
    ("system", "asyncio"), ("3.10", "uvloop"), ("3.14", "uvloop")])
def test_tasks_at_rest_match_all_tasks(version, flavour, spawn):
    target = spawn(python(version, flavour), TARGETS / "asyncio_tour.py", flavour)
    expected = json.loads(target.stdout.readline())
    run = Stream(sprof("dump", "--jsonl", "--pid", target.pid).stdout)
    tasks = {task.name: task for task in run.task_list}
    names = {task.task_id: task.name for task in run.task_list}
    assert not run.errors
    assert sorted(task.name for task in run.task_list) == sorted(expected)

    running, _ = tasks.pop("running"), expected.pop("running")
    assert (running.state, running.queued) == ("running", False)
    assert running.names == ["block", "blocks", "main"]
    for name, task in tasks.items():
        assert [[short_name(frame), frame["path"], frame["line"]]
                for frame in task.frames] == expected[name], name
        assert task.queued if name == "not started" else task.state == "waiting", name
        assert names.get(task.awaited_by, "") == name.rpartition("/")[0], name

    counted = [next(name for name in entry.names if name.startswith("[task"))
               for entry in run.tasks for _ in range(entry.count)]
    assert sorted(counted) == sorted("[task]" if name.startswith("Task-") else f"[task {name}]"
                                     for name in names.values() if not name.endswith("+"))


def test_tasks_that_await_each_other_are_counted(spawn):
    target = start_ready(spawn, python("3.12"), "-c", """if True:
        import asyncio
        async def wait(index): await tasks[index]
        loop = asyncio.new_event_loop()
        tasks = [loop.create_task(wait(1)), loop.create_task(wait(0))]
        loop.call_soon(lambda: print("ready", flush=True))
        loop.run_forever()""")
    run = Stream(sprof("dump", "--jsonl", "--pid", target.pid).stdout)
    first, second = run.task_list
    assert (first.awaited_by, second.awaited_by) == (second.task_id, first.task_id)
    assert sum(entry.count for entry in run.tasks) == 2


@pytest.mark.parametrize("version, script, code", [
    ("3.12", "import asyncio; asyncio.tasks._CTask = int", "asyncio_unsupported"),
    ("3.14", "from concurrent.interpreters import create; (i := create()).exec('import asyncio')",
     "asyncio_subinterpreter")])
def test_tasks_that_cannot_be_read_are_mentioned(version, script, code, spawn):
    target = start_ready(spawn, python(version), "-c",
                         f"{script}; print('ready', flush=True); input()")
    run = Stream(sprof("dump", "--jsonl", "--pid", target.pid).stdout)
    assert [error["code"] for error in run.errors] == [code]


@pytest.mark.parametrize("version, idle_tasks", [("3.10", 0), ("3.12", 2000), ("3.14", 2000)])
def test_a_planted_await_is_counted_once(version, idle_tasks, spawn):
    # A slow build reads so many tasks only some 15 times a second.
    run, seconds = record_planted(spawn, version, idle_tasks, 12 if idle_tasks else 3)
    assert seconds_in(run, "query") == pytest.approx(seconds, rel=0.15)
    assert seconds_in(run, "endpoint") == pytest.approx(seconds, rel=0.15)
    assert seconds_in(run, "idle") >= 0.85 * idle_tasks * seconds


@pytest.mark.parametrize("version", ["3.10", "3.14"])
def test_an_idle_task_that_wakes_is_seen(version, spawn):
    target = start_ready(spawn, python(version), WORK, "woken", "asyncio", 0, 6)
    live = Live(spawn, "--tasks", "--pid", target.pid)
    live.await_name("connection")
    reads = 0
    while reads < 2 * 2000:  # by then each has had its turn
        reads += live.read_until(lambda record: record["type"] == "stats").get("task_reads", 0)
    print(file=target.stdin, flush=True)
    run, samples = live.finish(), Counter()
    for task in run.tasks:
        if "query" in task.names:
            samples[task.names.count("nested_query")] += task.count
    expected = figures(target.stdout.read())["seconds"] / 6 * 1e6 / run.meta["sample_interval_usec"]
    # Rarely, a task wakes just as it is read for the idle ones, and gets their weight.
    *usual, longest = sorted(samples.values())
    assert len(usual) == 5
    assert sum(usual) + min(longest, 1.5 * expected) == pytest.approx(6 * expected, rel=0.2)


def chains_under_churn(spawn, version, flavour, turns, seconds=0.5, **options):
    """The run, and the chains of tasks' own frames that it has. None may be a mix of two."""
    target = start_ready(spawn, python(version, flavour), WORK, "churn", flavour, 0, turns)
    run = record("--tasks", "--pid", target.pid, "--duration", seconds, **options)
    target.kill()
    seen = set()
    for entry in run.tasks:
        own = entry.names[:entry.names.index("[task]")] if "[task]" in entry.names else []
        chain = "".join(name for name in reversed(own) if re.fullmatch(r"[ab]\d", name))
        assert any(whole.startswith(chain)
                   for whole in ("a1a2a3a4", "b1b2b3b4", "a0", "b0")), entry.names
        assert not {"a0", "b1"} <= set(entry.names) and not {"b0", "a1"} <= set(entry.names)
        seen.add(chain)
    return run, seen


@pytest.mark.parametrize("version, flavour", [
    ("3.10", "asyncio"), ("system", "asyncio"), ("3.12", "uvloop"), ("3.13", "asyncio"),
    ("3.14", "uvloop"), ("3.14t", "asyncio"), ("3.15", "asyncio")])
def test_chains_are_never_joined(version, flavour, spawn):
    """Steps that are shorter than a read may all be rejected. Longer ones must be seen."""
    assert chains_under_churn(spawn, version, flavour, 200)[0].stats["task_reads"] > 0
    run, seen = chains_under_churn(spawn, version, flavour, 20000)
    assert {"a1a2a3", "b1b2b3"} <= seen
    assert run.stats.get("tasks_rejected", 0) < 0.2 * run.stats["task_reads"]


@pytest.mark.parametrize("version, flavour", [("3.12", "uvloop"), ("3.14t", "asyncio")])
def test_reads_that_are_interrupted_join_no_chains(version, flavour, spawn):
    """On one CPU, the target runs in the middle of a read and then stands still."""
    cpus = os.sched_getaffinity(0)
    slow = preloading_into_sprof("torn_reads.c")
    os.sched_setaffinity(0, {max(cpus)})
    try:
        _, seen = chains_under_churn(spawn, version, flavour, 2000, seconds=1.5, env=slow)
    finally:
        os.sched_setaffinity(0, cpus)
    assert {"a1a2a3", "b1b2b3"} <= seen


@pytest.mark.parametrize("version, flavour", [
    ("3.10", "asyncio"), ("3.12", "uvloop"), ("3.13", "asyncio"), ("3.15", "asyncio")])
def test_only_long_callbacks_block_the_loop(version, flavour):
    run, printed = record_with_figures("--tasks", "--", python(version, flavour), WORK, "blocks",
                                       flavour, 0)
    long_blocks = [block for block in run.loop_blocks
                   if block.duration_usec > max(150e3, 2e6 * printed["longest_step"])]
    assert [block.names[0] for block in long_blocks] == ["blocking_handler", "blocking_callback"]
    assert any(task.names[:2] == ["compute", "short_steps"] and task.state == "running"
               for task in run.tasks)


def test_a_block_goes_to_the_function_that_had_most_of_it():
    run = record("--tasks", "--", python("system"), WORK, "varied_block", "asyncio", 0)
    longest = max(run.loop_blocks, key=lambda block: block.duration_usec)
    assert longest.names[:2] == ["parse", "varied_block"]


def test_each_run_has_its_part_of_a_block(spawn, tmp_path):
    target = start_ready(spawn, python("system"), WORK, "endless_block", "asyncio", 0)
    sprof("--tasks", "--rotate", "1", "-d", "2.5", "-o", tmp_path / "%H%M%S.jsonl", "--pid",
          target.pid)
    runs = [Stream.load(path) for path in sorted(tmp_path.glob("*.jsonl"))]
    blocks = [block for run in runs for block in run.loop_blocks]
    assert len(blocks) >= 2 and all(len(run.loop_blocks) <= 1 for run in runs)
    assert {block.names[0] for block in blocks} == {"endless_block"}
    assert sum(block.duration_usec for block in blocks) == pytest.approx(2.5e6, rel=0.3)


@pytest.mark.parametrize("version", ["3.11", "3.13"])
def test_the_child_of_a_fork_has_no_tasks_and_no_loop(version):
    run = record("--tasks", "--", python(version), WORK, "forks", "asyncio", 5)
    assert any("in_child" in sample.names for sample in run.samples)
    assert not any("in_child" in item.names for item in run.tasks + run.loop_blocks)
    # The loop does run in the child, until its handlers for the fork have been called.
    inherited = sum(task.count for task in run.tasks if task.pid != run.meta["pid"])
    assert inherited < 0.25 * sum(task.count for task in run.tasks)


@pytest.mark.parametrize("flavour", ["asyncio", "uvloop"])
def test_a_query_shows_under_its_fastapi_endpoint(flavour):
    need_module("3.12", "fastapi")
    run, printed = record_with_figures("--tasks", "--", python("3.12", flavour),
                                       TARGETS / "fastapi_server.py", flavour, 3)
    assert seconds_in(run, "query") == pytest.approx(printed["seconds"], rel=0.15)
    # The middleware runs the endpoint in a task of an anyio group.
    queries = [task for task in run.tasks if "query" in task.names]
    assert all("endpoint" in task.names for task in queries)
    # The group's owner is read a moment later, and runs as a request starts and as it ends.
    apart = [task for task in queries if "middleware" not in task.names]
    assert sum(task.count for task in apart) < 0.05 * sum(task.count for task in queries)
