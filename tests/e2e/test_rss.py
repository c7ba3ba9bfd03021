"""--memory: levels of resident memory, and the stacks that are charged for its growth."""

import subprocess
from pathlib import Path

import pytest

from harness import SPROF, build_target, missing, wait_for
from stream import Stream

MIB = 1 << 20


def total(level):
    return level.anonymous_bytes + level.file_bytes + level.shared_bytes


def so_far(path):
    text = path.read_text() if path.exists() else ""
    return Stream(text[:text.rindex("\n") + 1], complete=False) if "\n" in text else None


def play(spawn, folder, scenario, *options, attach=False, wrapper=()):
    """Records a scenario of rss_growth.c, from before its first meeting to after its second."""
    path = folder / "memory.jsonl"
    command = [*wrapper, build_target("rss_growth.c"), scenario]
    recorder = [SPROF, "--memory", "--window", "50ms", "-o", path, *options]
    target = spawn(*command) if attach else spawn(*recorder, "--", *command)
    assert target.stdout.readline() == "ready\n"
    profiler = spawn(*recorder, "--pid", target.pid) if attach else target

    def two_more_windows():
        seen = len(wait_for(lambda: so_far(path)).windows)
        wait_for(lambda: len(so_far(path).windows) >= seen + 2)

    two_more_windows()
    target.stdin.write("\n")
    target.stdin.flush()
    assert target.stdout.readline() == "done\n"
    two_more_windows()
    target.stdin.close()
    assert profiler.wait() == 0
    return Stream.load(path)


def charged(run, name):
    return sum(charge.bytes for charge in run.growth if name in charge.names)


def check_toucher(run):
    """A busy machine keeps sprof from the start and end of the rise, hence the margin."""
    assert 150 * MIB < charged(run, "touch") < 202 * MIB
    assert charged(run, "compute") < 2 * MIB


@pytest.mark.parametrize("mode", ["wall", "cpu", "heap"])
def test_the_toucher_is_blamed_not_the_allocator(spawn, tmp_path, mode):
    run = play(spawn, tmp_path, "toucher", "--mode", mode)
    check_toucher(run)
    if mode == "heap":
        assert [a.bytes for a in run.allocations if a.names[0] == "reserve"] == [400 * MIB]


def test_levels_are_changes_and_growth_adds_up_to_them(spawn, tmp_path):
    run = play(spawn, tmp_path, "toucher", attach=True)
    check_toucher(run)
    assert len(run.levels) > 2 and total(run.levels[-1]) == 0
    for before, after in zip(run.levels, run.levels[1:]):
        assert before.ts_usec < after.ts_usec
        assert any(getattr(before, kind) != getattr(after, kind)
                   for kind in ("anonymous_bytes", "file_bytes", "shared_bytes"))
        assert max(total(after) - total(before), 0) == sum(
            charge.bytes for charge in run.growth if charge.ts_usec == after.ts_usec)


def test_a_child_with_rare_ticks(spawn, tmp_path):
    run = play(spawn, tmp_path, "toucher", "--interval", "40ms",
               wrapper=["sh", "-c", '"$0" "$1"; true'])
    check_toucher(run)
    [toucher] = {charge.pid for charge in run.growth if "touch" in charge.names}
    assert run.processes[toucher]["parent_pid"] == run.meta["pid"]


def test_a_process_whose_first_thread_has_exited(spawn, tmp_path):
    check_toucher(play(spawn, tmp_path, "leaderless"))


def test_kinds_of_memory_are_separate(spawn, tmp_path, monkeypatch):
    (tmp_path / "mapped").write_bytes(bytes(64 * MIB))
    monkeypatch.chdir(tmp_path)
    top = max(play(spawn, tmp_path, "kinds").levels, key=total)
    in_tmpfs = subprocess.check_output(["stat", "-f", "-c", "%T", "."]) == b"tmpfs\n"
    expected = (16, 0, 96) if in_tmpfs else (16, 64, 32)
    assert (top.anonymous_bytes / MIB, top.file_bytes / MIB,
            top.shared_bytes / MIB) == pytest.approx(expected, abs=4)


def test_huge_pages_count_at_their_size(spawn, tmp_path):
    setting = Path("/sys/kernel/mm/transparent_hugepage/enabled")
    if not setting.exists() or "[never]" in setting.read_text():
        missing("transparent huge pages")
    run = play(spawn, tmp_path, "huge_pages")
    assert charged(run, "touch") > 375 * MIB and charged(run, "touch_small") < 125 * MIB
