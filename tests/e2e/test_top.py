"""sprof top, as a user at a terminal meets it."""

import os
import signal
import sys

import pytest

from harness import build_target, sprof, wait_for
from stream import Stream

FIRST_ROW = r"Location\n.*"
FOOTER = r"^q quit"


@pytest.fixture
def scenes():
    return build_target("top_scenes.c")


def test_functions_callers_threads_sort_and_filter(terminal, scenes):
    terminal.top("--", scenes, "work")
    terminal.expect(FIRST_ROW + r" spin +\S*top_scenes.c:\d+")
    terminal.expect(r"^[1-9]\d* of 1000 Hz +Stopped [\d.]+ [mu]s/s")
    terminal.expect(r"^Callers of spin\n.* often < work .*\n.* seldom < work")
    terminal.press("Down")
    terminal.expect(r"^Callers of (?!spin)")
    terminal.press("Home", "c", "s", "s")
    terminal.expect(FIRST_ROW + r"pause", absent="Callers of")
    terminal.type("/SELD\n")
    terminal.expect(FIRST_ROW + r" seldom .*\n\n", absent="often")

    terminal.press("t")
    terminal.expect(r"Mostly in\n.* 眠る\?\[2J\? +doze\n.* top_scenes +spin")
    terminal.press("Enter")
    terminal.expect(r"^Only thread \d+ \(眠る(.*\n)+.* doze ", absent="spin")
    terminal.press("?")
    terminal.expect("Any key returns")
    terminal.press("x", "q")
    terminal.expect_prompt(0)
    assert not terminal.processes("top_scenes")


def test_pause_reset_and_resize(terminal, scenes, spawn):
    target = spawn(scenes, "work")
    terminal.top("--pid", target.pid)
    terminal.expect(r"last [1-5]\.\d s")
    terminal.press("p")
    paused = terminal.expect("PAUSED").string
    for width, height in (1, 1), (30, 6):
        terminal.tmux("resize-window", "-x", width, "-y", height)
    terminal.expect(r"Function\n.* spin\n.*\n.*\nq quit")
    terminal.tmux("resize-window", "-x", 100, "-y", 30)
    wait_for(lambda: terminal.screen() == paused)
    terminal.press("r")
    terminal.expect(r"last 0\.\d s", absent="PAUSED")

    terminal.press("C-c")
    terminal.expect_prompt(0)
    assert target.poll() is None


def test_the_end_of_an_attached_process_leaves_the_last_picture(terminal, scenes, spawn):
    target = spawn(scenes, "work")
    terminal.top("--pid", target.pid, "--mode", "cpu")
    terminal.expect(FIRST_ROW + " spin ", absent="Waiting")
    target.kill()
    screen = terminal.expect_prompt(0)
    assert " spin " in screen and f"sprof: process {target.pid} has ended" in screen


def test_python_in_a_child_and_a_recording_at_the_same_time(terminal, tmp_path):
    (tmp_path / "busy.py").write_text("def 計算():\n    while True: pass\n計算()\n", "utf-8")
    terminal.top("-o", "out.jsonl", "--", "sh", "-c", f"{sys.executable} busy.py; exit")
    terminal.expect(FIRST_ROW + r" 計算 +\S*busy.py:2")
    terminal.expect("Recording to out.jsonl")
    terminal.press("q")
    terminal.expect_prompt(0)
    assert any("計算" in sample.names for sample in Stream.load(tmp_path / "out.jsonl").samples)


def test_heap_mode_shows_what_is_live(terminal, scenes):
    terminal.top("--mode", "heap", "--", scenes, "leak")
    terminal.expect(r"Live +Allocated/s\n.*\n +64.0 MiB +64.0 MiB .* hoard ")


def test_output_is_held_back_whole_and_in_order(terminal, tmp_path):
    os.mkfifo(tmp_path / "gate")
    script = "seq 50000; echo err >/dev/stderr; echo out; read line <gate; exit 7"
    terminal.top("--", "sh", "-c", script)
    terminal.expect(r"\b282 KiB of output held", absent="\n50000")
    terminal.tmux("pipe-pane", f"cat >{tmp_path}/shown")
    (tmp_path / "gate").write_text("\n")
    assert "sprof: sh exited with status 7" in terminal.expect_prompt(7)
    wait_for(lambda: "status 7" in (tmp_path / "shown").read_text())
    lines = "".join(f"{number}\n" for number in range(1, 50001))
    assert lines + "err\nout\n" in (tmp_path / "shown").read_text()


@pytest.mark.parametrize("redirection, filed, shown", [(">", "out", "err"), ("2>", "err", "out")])
def test_redirected_streams_are_left_alone(terminal, tmp_path, redirection, filed, shown):
    terminal.top("--", "sh", "-c", "cat; echo err >&2; exec sleep 99",
                 then=f"<<<out {redirection}file")
    terminal.expect(r"\b4 B of output held")
    wait_for(lambda: (tmp_path / "file").read_text() == f"{filed}\n")
    terminal.press("q")
    assert terminal.expect_prompt(0).split() == [shown, "[0]"]


def test_the_command_gets_no_keys_and_still_buffers_by_line(terminal):
    terminal.top("--", sys.executable, "-c", "import os; print('asked'); print(os.read(0, 9))")
    terminal.expect(r"\b6 B of output held")
    terminal.type("/typed\n")
    terminal.expect("Filter: typed ")
    terminal.press("q")
    assert terminal.expect_prompt(0).split() == ["asked", "[0]"]


def test_what_outlives_the_command_can_still_print(terminal, tmp_path):
    os.mkfifo(tmp_path / "gate")
    terminal.top("--", "sh", "-c", "(read line <gate; echo $line) & exit 3")
    terminal.expect_prompt(3)
    (tmp_path / "gate").write_text("later\n")
    terminal.expect("later")
    wait_for(lambda: len(terminal.processes()) == 1)


def test_ctrl_c_is_the_commands_to_act_on(terminal):
    script = "trap 'echo caught; exit 9' INT; echo ready; while :; do sleep 0.05; done"
    terminal.top("--", "sh", "-c", script)
    terminal.expect(r"\b6 B of output held")
    terminal.press("C-c")
    assert terminal.expect_prompt(9).startswith("ready\ncaught\n")


def test_messages_are_shown_and_repeated_on_exit(terminal):
    terminal.top("--mode", "gil", "--", "sleep", 99)
    terminal.expect("^no Python or Ruby has started yet")
    terminal.press("q")
    assert "sprof: no Python or Ruby has started yet" in terminal.expect_prompt(125)


def test_job_control(terminal, scenes):
    terminal.top("--", scenes, "work")
    terminal.expect(FIRST_ROW + " spin ")
    terminal.press("C-z")
    terminal.expect_prompt(128 + signal.SIGTSTP)
    wait_for(lambda: list(terminal.processes("top_scenes").values()) == ["T"])
    terminal.enter("bg")
    wait_for(lambda: list(terminal.processes("top_scenes").values()) == ["R"])
    terminal.expect_prompt(0)
    terminal.enter("fg")
    terminal.expect(FOOTER)
    terminal.press("Down", "t")
    terminal.expect("Mostly in")
    terminal.press("q")
    terminal.expect_prompt(0)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGABRT, signal.SIGUSR1])
def test_a_signal_restores_the_terminal(terminal, spawn, tmp_path, number):
    # bash itself repairs the modes after a job dies of a signal, but sh does not.
    command = f"sprof top --pid {spawn('sleep', 99).pid}"
    terminal.enter(f"sh -c 'ulimit -c 0; stty -g >before; {command}; stty -g >after; exit 5'")
    terminal.expect(FOOTER)
    os.kill(*terminal.processes("sprof"), number)
    terminal.expect_prompt(5)
    assert (tmp_path / "after").read_text() == (tmp_path / "before").read_text()


def test_a_hangup_ends_it(terminal):
    terminal.top("--", "sleep", 99)
    terminal.expect(FOOTER)
    terminal.tmux("kill-server")
    wait_for(lambda: not terminal.processes())


@pytest.mark.parametrize("name, cause", [("nonesuch", "unknown"), ("dumb", "full screen"),
                                         ("", "TERM is not set")])
def test_an_unusable_terminal_is_refused_before_the_start(terminal, tmp_path, name, cause):
    terminal.enter(f"TERM={name} sprof top -o out.txt -- touch started")
    assert cause in terminal.expect_prompt(125)
    assert not list(tmp_path.iterdir())


def test_no_terminal_is_refused_before_the_start(tmp_path):
    result = sprof("top", "--", "touch", tmp_path / "started", status=125)
    assert "needs a terminal" in result.stderr and not result.stdout
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("option", ["--jsonl", "--rotate=5", "--from=1", "--raw"])
def test_options_for_a_file_need_one(option):
    assert "add -o FILE" in sprof("top", option, "--", "true", status=2).stderr
