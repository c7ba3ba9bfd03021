"""What holds for Java, Node, Ruby, PHP and Perl alike. Each has a file for what is its own."""

import re
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from cores import Target, dump
from harness import SPROF, build_target, missing, sprof
from live import Live, need_perf, unprivileged
from profiles import MIB, STACK_FORMATS, rows
from runtimes import (Runtime, chain_of, dump_until, each_language, each_version, has_function,
                      is_joined, java_classes, places, record_until, start)
from stream import Stream

SHARES = {"sixty": 0.6, "thirty": 0.3, "ten": 0.1}
IN_SAMPLES = {"collapsed", "gprof2dot"}  # the other formats give time


def waiting_in(run, runtime, backtrace):
    """The thread that waits with that backtrace, under any frames of a library; or None."""
    return next((sample for sample in run.samples if sample.state == "waiting"
                 and places(sample, runtime.lang)[-len(backtrace):] == backtrace), None)


def dump_at_backtrace(target, runtime, *options, pid=None):
    """Returns the dump and its waiting thread. A failure shows how the stacks differ."""
    last = []
    try:
        run = dump_until(pid or target.pid, lambda run: last.append(run)
                         or waiting_in(run, runtime, target.said), *options)
    except AssertionError:
        assert target.said in [places(sample, runtime.lang) for sample in last[-1].samples]
        raise
    return run, waiting_in(run, runtime, target.said)


def check_shares(run):
    counts = {name: run.count(lambda sample: has_function(sample, name)) for name in SHARES}
    assert sum(counts.values()) > run.count() / 2
    assert {name: count / sum(counts.values())
            for name, count in counts.items()} == pytest.approx(SHARES, abs=0.1)


@each_version()
def test_a_stack_is_the_runtimes_own_backtrace(spawn, runtime):
    target = start(spawn, *runtime.command("backtrace"))
    assert len(target.said) > 5
    run, thread = dump_at_backtrace(target, runtime)
    assert not thread.truncated and not run.errors
    assert {frame["lang"] for frame in thread.frames} == {runtime.lang}

    _, thread = dump_at_backtrace(target, runtime, "--frames=mixed")
    assert not thread.truncated
    assert {frame["lang"] for frame in thread.frames} == {runtime.lang, "native"}
    assert thread.frames[0]["lang"] == thread.frames[-1]["lang"] == "native"


@each_version()
def test_two_chains_are_whole_and_never_joined(spawn, runtime):
    target = start(spawn, *runtime.command("chains"))
    run = record_until(spawn, target.pid, 1500, "--interval=250us")
    assert not [sample.names for sample in run.samples if is_joined(sample)]
    for side in "left", "right":
        assert run.count(lambda sample: f"{side}_3" in chain_of(sample)) > 100
    assert run.count(lambda sample: sample.truncated and chain_of(sample)) < 30


@pytest.mark.parametrize("runtime", [Runtime(name, "system") for name in ("ruby", "php", "perl")],
                         ids=str)
def test_unheld_reads_keep_long_calls_and_join_no_short_ones(spawn, runtime):
    """A chain is shorter than a read, so it is seen whole only while sprof has its CPU."""
    def record_scene(scene):
        target = start(spawn, *runtime.command(scene))
        run = record_until(spawn, target.pid, 2000, "--interval=200us", "--nonblocking",
                           "--mode=wall")
        target.kill()
        return run

    run = record_scene("chains")
    assert not [sample.names for sample in run.samples if is_joined(sample)]
    assert run.share(lambda sample: chain_of(sample) or sample.names[0] == "[short calls]") > 0.9
    assert record_scene("split").share(lambda sample: has_function(sample, "sixty")) > 0.3


@each_language
def test_a_recording_serves_every_view(spawn, tmp_path, runtime):
    target = start(spawn, *runtime.command("split"))
    run = record_until(spawn, target.pid, 1500, "--interval=500us")
    check_shares(run)
    path = tmp_path / "run.jsonl"
    path.write_text("".join(run.lines))

    recorded_msec = Stream.load(path).count(lambda sample: has_function(sample, "sixty")) / 2
    for name in *STACK_FORMATS, "html":
        found = rows(name, sprof("convert", "-f", name, path, text=False).stdout)
        exported = sum(amount for _, names, amount in found
                       if any(re.search(r"sixty( \(|$)", each) for each in names))
        assert exported == recorded_msec * (2 if name in IN_SAMPLES else 1), name
    mine = sprof("convert", "-f", "collapsed", "--mine", path).stdout
    assert {Path(file).name for file in re.findall(r" \(([^;\n]*)\)[; ]", mine)} == {
        runtime.script.name}
    source = sprof("report", "--source", "sixty", "--source-root", runtime.script.parent,
                   path).stdout
    assert re.search(r"^ +[\d.]+%.* \d+ +\S", source, re.M) and "has changed" not in source


@each_language
@pytest.mark.parametrize("perf", ["allowed", "refused"])
def test_an_ordinary_user(spawn, public, runtime, perf):
    script = Path(public(runtime.script))
    command = runtime.command("split", script=script)
    if runtime.name == "java":
        shutil.copytree(java_classes(script), script.parent, dirs_exist_ok=True)
        command = [runtime.program, "-XX:-UsePerfData", "-cp", script.parent, script.stem, "split"]
    target = start(spawn, *command, cwd="/", **unprivileged())
    prefix = [public(build_target("without.c")), "perf"] if perf == "refused" else []
    check_shares(record_until(spawn, target.pid, 1000, "--interval=500us", prefix=prefix,
                              program=public(SPROF), **unprivileged()))


@each_language
def test_a_launched_child_after_an_exec(spawn, runtime):
    script = f"(exec {shlex.join(map(str, runtime.command('split')))}); true"
    live = Live(spawn, "--mode=cpu", "--children", "--", "sh", "-c", script)
    live.read_until(lambda record: record["type"] == "str_def"
                    and any(item["value"].endswith("thirty") for item in record["defs"]))
    live.await_windows(2)
    run = Stream("".join(live.lines), complete=False)
    [pid] = {sample.pid for sample in run.samples if has_function(sample, "thirty")}
    assert pid != run.meta["pid"]


@each_language
def test_in_a_container(spawn, runtime):
    unshare = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        missing("user namespaces")
    target = start(spawn, *unshare, *runtime.command("backtrace"))
    [pid] = Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text().split()
    assert not dump_at_backtrace(target, runtime, pid=pid)[1].truncated


@each_language
def test_a_core_is_the_same_as_live(spawn, tmp_path, runtime):
    small = {"java": ["-Xmx16m", "-XX:+UseSerialGC", "-XX:ReservedCodeCacheSize=8m",
                      "-XX:CompressedClassSpaceSize=8m"]}.get(runtime.name, [])
    target = Target(spawn, tmp_path, *runtime.command("backtrace", options=small))
    backtrace = target.said
    dump_until(target.pid, lambda run: waiting_in(run, runtime, backtrace))
    core = target.kill()
    assert waiting_in(dump("--core", core), runtime, backtrace)
    assert waiting_in(dump("--frames=mixed", "--core", core), runtime, backtrace)
    core.unlink()


@each_language
def test_resident_growth(spawn, runtime):
    need_perf()
    target = start(spawn, *runtime.command("grow"))
    live = Live(spawn, "--memory", "--pid", target.pid)
    live.await_windows(2)
    print(file=target.stdin, flush=True)
    assert target.stdout.readline() == "done\n"
    live.process.send_signal(signal.SIGINT)
    growth = live.finish().growth
    by_language = [charge for charge in growth if places(charge, runtime.lang)]
    own = sum(charge.bytes for charge in by_language if has_function(charge, "grow"))
    assert own > 8 * MIB and own > sum(charge.bytes for charge in by_language) / 2


@each_language
def test_other_kinds_of_frames_leave_it_alone(spawn, runtime):
    target = start(spawn, *runtime.command("backtrace"))
    for kind in "python", "native":
        run = dump_until(target.pid, lambda run: run.samples, "--frames", kind)
        assert runtime.lang not in {frame["lang"] for frame in run.frames.values()}
