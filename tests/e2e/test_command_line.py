"""Bad input, what a launched command inherits, and the table of statuses and signals."""

import ctypes
import fcntl
import os
import platform
import pty
import signal
import struct
import subprocess
import termios
from pathlib import Path

import pytest

from harness import SPROF, build_target, sprof, wait_for
from live import Live, is_traced, start_ready, state_of, unprivileged, workloads
from stream import Stream, record


def refusal(*arguments, status, **options):
    result = sprof(*arguments, status=status, **options)
    assert result.stdout == ""
    assert result.stderr.startswith("sprof: ") and result.stderr.count("\n") == 1
    return result.stderr


@pytest.mark.parametrize("arguments, words", [
    ("--mode wall --interval 1000", ["--pid PID", "-- COMMAND"]),
    ("--mode wal -- true", ["'wal'", "wall, cpu"]),
    ("--interval 0 -- true", ["--interval '0'", "1us or more"]),
    ("--duration -1 -- true", ["--duration"]),
    ("--window 1x -- true", ["--window"]),
    ("--pid 12ab", ["'12ab'"]),
    ("--pid 1 -- true", ["keep one"]),
    ("--pid", ["--pid needs a value"]),
    ("--frames c -- true", ["auto, mixed, native or python"]),
    ("--label service -- true", ["KEY=VALUE"]),
    ("--heap-interval 1k -- true", ["--mode heap"]),
    ("--jsonll -- true", ["'--jsonll'", "--help"]),
    ("reprot", ["'reprot'", "-- COMMAND"]),
    ("--", ["-- COMMAND"]),
    ("dump", ["--pid PID", "--core FILE"]),
    ("dump --core c --pid 1", ["--pid", "keep one"]),
    ("dump --core c --name x", ["--name", "keep one"]),
    ("dump --core c --cgroup /", ["--cgroup", "keep one"]),
    ("dump --core c --all", ["--all", "keep one"]),
    ("dump --core c --kernel", ["--kernel", "keep one"]),
    ("dump --core c --children", ["--children", "keep one"]),
    ("dump --core c --core d", ["twice"]),
    ("dump --core c program", ["'program'", "--exe"]),
    ("dump --exe program --pid 1", ["--exe", "--core FILE"]),
    ("dump --sysroot /", ["--sysroot", "--core FILE"]),
    ("--core c", ["'--core'"]),
])
def test_usage_errors(arguments, words):
    message = refusal(*arguments.split(), status=2)
    assert [word for word in words if word not in message] == []


def test_no_such_process_leaves_the_output_alone(tmp_path):
    output = tmp_path / "p.jsonl"
    output.write_text("precious")
    assert "no such process" in refusal("-o", output, "--pid", 2**22 + 1, status=1)
    assert "No such file" in refusal("-o", output, "--", "no-such-command", status=127)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        ("p.jsonl", "precious")]


def test_a_closed_standard_error_does_not_become_the_output(tmp_path):
    output = tmp_path / "p.jsonl"
    output.write_text("precious")
    sprof("-o", output, "--", "no-such-command", status=127, preexec_fn=lambda: os.close(2))
    assert output.read_text() == "precious"


def test_commands_that_cannot_run(tmp_path):
    script = tmp_path / "script"
    script.write_text("#!/no/such/interpreter\n")
    assert "Permission denied" in refusal("--", script, status=126)
    script.chmod(0o755)
    assert "#!" in refusal("--", script, status=127)
    script.write_text("exit 4\n")
    sprof("--", script, status=4)


def test_an_unwritable_output_is_found_before_the_command_starts(tmp_path):
    message = refusal("-o", tmp_path / "no/p.jsonl", "--", "touch", tmp_path / "ran", status=125)
    assert "no/p.jsonl" in message
    assert not (tmp_path / "ran").exists()


def test_another_users_process(spawn, public):
    pid = start_ready(spawn, workloads(), "crowd", 1).pid if os.geteuid() == 0 else 1
    message = refusal("--pid", pid, status=1, executable=public(SPROF), **unprivileged())
    assert "belongs to user root" in message and "sudo" in message


def test_a_process_that_is_not_dumpable(spawn, public):
    target = start_ready(spawn, public(build_target("family.c")), "undumpable", **unprivileged())
    assert "not dumpable" in refusal("--pid", target.pid, status=1, executable=public(SPROF),
                                     **unprivileged())


def test_a_kernel_thread():
    if not Path("/proc/2/comm").exists() or Path("/proc/2/comm").read_text() != "kthreadd\n":
        pytest.skip("no kernel thread is visible in this pid namespace")
    assert "kernel thread" in refusal("--pid", 2, status=1)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the target is x86 code")
def test_a_32_bit_program(spawn):
    program = build_target("pause32.c", "-m32", "-nostdlib", "-static")
    assert "32-bit" in refusal("--", program, status=125)
    assert "32-bit" in refusal("--pid", spawn(program).pid, status=1)
    run = record("-d", 0.3, "--", "sh", "-c", f"exec {program}")
    assert [error["code"] for error in run.errors] == ["foreign_program"]
    assert run.share(lambda sample: "64-bit" in sample.names[0]) > 0.5


@pytest.mark.parametrize("script, status, ending", [
    ("exit 0", 0, {"exit_code": 0}),
    ("exit 3", 3, {"exit_code": 3}),
    ("kill -KILL $$", 137, {"signal": 9}),
])
def test_the_commands_status_is_passed_on(script, status, ending):
    run = Stream(sprof("--jsonl", "--", "sh", "-c", script, status=status).stdout)
    assert {key: run.end[key] for key in ("exit_code", "signal") if key in run.end} == ending


def test_standard_output_carries_the_profile_alone(tmp_path):
    result = sprof("--jsonl", "--", "cat", input="hello\n")
    assert result.stderr == "hello\n" and Stream(result.stdout).end["reason"] == "exited"
    assert sprof("-o", tmp_path / "p.jsonl", "--", "cat", input="hello\n").stdout == "hello\n"


RT_SIGACTION = {"x86_64": 13, "aarch64": 134}


def test_the_command_inherits_what_it_would_have(tmp_path):
    def unusual():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
        # make leaves glibc's own two signals ignored. Before 2.34, linking threads resets them.
        for number in 32, 33:
            ctypes.CDLL(None).syscall(RT_SIGACTION[platform.machine()], number, bytes(32), None, 8)

    for command in (["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"], ["ls", "/proc/self/fd"],
                    ["cat", "/proc/self/limits", "/proc/self/timerslack_ns"], ["env"]):
        bare = subprocess.run(command, capture_output=True, text=True, check=True,
                              preexec_fn=unusual)
        assert sprof("-o", tmp_path / "p.jsonl", "--", *command,
                     preexec_fn=unusual).stdout == bare.stdout


def test_the_end_of_an_attached_target(spawn):
    target = start_ready(spawn, workloads(), "serve")
    live = Live(spawn, "--pid", target.pid)
    live.await_windows()
    target.stdin.close()
    assert live.finish().end["reason"] == "exited"
    assert target.wait() == 0


@pytest.mark.parametrize("ending", ["SIGINT", "SIGTERM", "SIGHUP", "pipe", "disk"])
def test_an_attached_target_is_left_running(spawn, ending):
    target = start_ready(spawn, workloads(), "serve")
    if ending == "disk":
        assert "No space" in refusal("--jsonl", "-o", "/dev/full", "--pid", target.pid, status=1)
    else:
        live = Live(spawn, "--pid", target.pid)
        live.await_windows()
        if ending == "pipe":
            live.process.stdout.close()
            assert (live.process.wait(), live.process.stderr.read()) == (0, "")
        else:
            live.process.send_signal(getattr(signal, ending))
            assert live.finish().end["reason"] == "signal"
    assert not is_traced(target.pid)
    assert target.communicate()[0].startswith("cpu=")


@pytest.mark.parametrize("ending", ["duration", "pipe"])
def test_a_launched_target_is_terminated(spawn, ending):
    live = Live(spawn, *(["-d", 0.1] if ending == "duration" else []), "--", "sleep", 1000)
    pid = live.read_until(lambda item: item["type"] == "meta")["pid"]
    if ending == "pipe":
        live.process.stdout.close()
    else:
        assert live.finish().end["reason"] == "duration"
    assert live.process.wait() == 0
    assert not Path(f"/proc/{pid}").exists()


def test_a_launched_target_outlives_a_full_disk(spawn):
    profiler = spawn(SPROF, "--jsonl", "-o", "/dev/full", "--", "cat", stderr=subprocess.PIPE)
    assert "No space" in profiler.stderr.readline()
    assert profiler.communicate("still here\n")[0] == "still here\n"
    assert profiler.returncode == 125


def is_pending(pid, number):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("ShdPnd:")[2].split()[0], 16) >> (number - 1) & 1


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["alone", "group"])
def test_a_launched_target_gets_each_signal_once(spawn, tmp_path, send):
    profiler = start_ready(spawn, SPROF, "-o", tmp_path / "p.jsonl", "--",
                           build_target("hazards.c"), "tell_signals")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        send(profiler.pid, number)
        assert profiler.stdout.readline() == "signal\n"
    # sprof takes lower signals first, so SIGTERM must be gone before SIGUSR1 comes.
    wait_for(lambda: not is_pending(profiler.pid, signal.SIGTERM))
    profiler.send_signal(signal.SIGUSR1)
    assert profiler.stdout.read() == "eintr=0\n"
    assert profiler.wait() == 0


class Terminal:
    """An interactive shell on a pseudo-terminal."""

    def __init__(self, spawn, columns):
        self.fd, other = pty.openpty()
        fcntl.ioctl(other, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        spawn("bash", "--norc", "--noediting", "-i", stdin=other, stdout=other, stderr=other,
              env={**os.environ, "PS1": "$ ", "TERM": "xterm", "HISTFILE": "/dev/null"},
              preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY))
        os.close(other)

    def type(self, keys, until):
        os.write(self.fd, keys.encode())
        shown = b""
        while until.encode() not in shown:
            shown += os.read(self.fd, 65536)
        return shown.decode()


def test_progress_job_control_and_summary_on_a_terminal(spawn):
    target = start_ready(spawn, workloads(), "serve")
    terminal = Terminal(spawn, columns=60)
    assert "\r\033[Ksprof: " in terminal.type(f"{SPROF} --pid {target.pid}\n", until="2 threads")
    for _ in range(5):
        terminal.type("\x1a", until="Stopped")
        assert not is_traced(target.pid) and state_of(target.pid) == "R"
        terminal.type("fg\n", until="2 threads")
    summary = terminal.type("\x03", until="\n$ ").rpartition("\033[K")[2]
    assert "compute" in summary and "missed" in summary
    assert max(map(len, summary.split("\r\n"))) <= 60


def test_a_command_that_suspends_itself_gives_the_terminal_back(spawn):
    terminal = Terminal(spawn, columns=80)
    terminal.type(f"{SPROF} -o /dev/null -- sh -c 'kill -TSTP $$; exit 9'\n", until="Stopped")
    terminal.type("fg; echo status=$?\n", until="status=9")
