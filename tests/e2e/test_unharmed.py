"""A target behaves as it would without sprof, or sprof says what it did."""

import functools
import os
import random
import signal
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest

from attaching import public_sprof
from harness import SPROF, build_target, missing, sprof, wait_for
from live import (Live, figures, is_traced, need_perf, record_with_figures, start_ready, state_of,
                  unprivileged, within, workloads)
from stream import Stream, runs

ALWAYS = ("--ptrace", "always")
TRANSFERS = """getrandom read_zero pread_urandom readv_urandom preadv_zero pwrite_urandom write_pipe
    write_terminal writev_pipe pwritev2_unix send_tcp sendmsg_unix sendmmsg_unix recv_tcp
    recvmsg_unix recvmmsg_unix sendfile_unix sendfile_file splice_unix copy_file_range""".split()
EPOLL_WAIT = "epoll_pwait" if os.uname().machine == "aarch64" else "epoll_wait"
MODES = {"wall": (), "heap": ("--mode", "heap"), "memory": ("--memory",)}


@pytest.fixture
def hazards():
    return build_target("hazards.c")


@pytest.fixture
def transfers():
    return build_target("transfers.c")


@pytest.fixture(params=["default", "always", "ordinary_user", "no_perf"])
def setting(request, public):
    """sprof's command up to its options, what follows any subcommand, and options for Popen."""
    if request.param == "ordinary_user":
        return [public_sprof(public)], (), unprivileged()
    prefix = [build_target("without.c"), "perf"] if request.param == "no_perf" else []
    return [*prefix, SPROF], ALWAYS if request.param == "always" else (), {}


def record_in(setting, *arguments):
    """Returns the target's output as bytes, with sprof's own on stderr."""
    program, flags, options = setting
    return subprocess.run([*program, *flags, "-o", "/dev/null", *map(str, arguments)],
                          capture_output=True, check=True, timeout=120, **options)


def assert_whole(printed):
    assert printed["blocks"] > 0
    assert (printed["cut"], printed["failed"], printed["corrupt"]) == (0, 0, 0)


def test_waiting_threads_have_whole_stacks_and_are_not_disturbed(hazards):
    run, printed = record_with_figures("--", hazards, "waits", 0.5)
    assert printed["eintr"] == 0 and printed["waited"] >= 0.5
    for call, caller in [(EPOLL_WAIT, "main"), ("rt_sigtimedwait", "wait_on_signal"),
                         ("recvfrom", "wait_on_socket")]:
        assert run.count(lambda sample: sample.syscall == call and caller in sample.names
                         and not sample.truncated) > 300


def test_a_waiting_thread_is_never_stopped(spawn):
    target = start_ready(spawn, workloads(), "crowd", 1)
    wait_for(lambda: all(state_of(tid) == "S" for tid in os.listdir(f"/proc/{target.pid}/task")))
    run = Stream(sprof(*ALWAYS, "--jsonl", "--pid", target.pid, "-d", 0.2).stdout)
    assert (run.stats["stops"], run.end["samples_total"]) == (0, 400)


def test_a_call_that_a_stop_lands_in_is_restarted(hazards):
    def restarted():
        run, printed = record_with_figures(*ALWAYS, "-i", 100, "--", hazards, "races", 0.2)
        assert printed["eintr"] == 0
        return run.stats.get("calls_restarted")

    assert wait_for(restarted) > 0


def test_killing_sprof_loses_no_signal_and_leaves_nothing_stopped(spawn, hazards):
    target = start_ready(spawn, hazards, "signal_storm")
    for _ in range(200):
        with subprocess.Popen([SPROF, *ALWAYS, "--jsonl", "-i", "20", "--pid", str(target.pid)],
                              stdout=subprocess.PIPE) as profiler:
            assert profiler.stdout.readline()
            time.sleep(random.uniform(0.001, 0.01))  # the random moment, not a wait
            profiler.kill()
        assert not is_traced(target.pid)
        assert state_of(target.pid) not in "tT"
    printed = figures(target.communicate()[0])
    assert printed["received"] == printed["sent"] > 1000


def test_a_stopped_job_stays_stopped_and_goes_on_when_continued(spawn):
    target = start_ready(spawn, workloads(), "serve")
    live = Live(spawn, *ALWAYS, "--pid", target.pid, "-i", 100)
    live.await_name("compute")
    for _ in range(5):
        target.send_signal(signal.SIGSTOP)
        assert os.waitid(os.P_PID, target.pid, os.WSTOPPED).si_status == signal.SIGSTOP
        live.await_windows(2)
        wait_for(lambda: state_of(target.pid) == "T")
        target.send_signal(signal.SIGCONT)
        os.waitid(os.P_PID, target.pid, os.WCONTINUED)
    target.stdin.close()
    run = live.finish()
    assert run.count(lambda sample: sample.state == "waiting" and "compute" in sample.names) > 0
    assert target.wait() == 0


@pytest.mark.parametrize("kind", TRANSFERS)
def test_a_transfer_that_a_stop_cuts_is_completed(transfers, kind):
    def completed():
        run, printed = record_with_figures(*ALWAYS, "--", transfers, kind, 0.2)
        assert_whole(printed)
        assert not run.errors and "short_transfers" not in run.stats
        return run.stats.get("transfers_completed")

    assert wait_for(completed) > 0


def test_a_call_that_a_stop_undoes_comes_to_its_end(transfers):
    """On Linux 6.1, fallocate on tmpfs gives its pages back and fails."""
    assert_whole(record_with_figures(*ALWAYS, "-i", 100, "--", transfers, "fallocate", 0.2)[1])


def test_the_time_in_a_repaired_call_stands_under_its_stack(transfers):
    run, _ = record_with_figures(*ALWAYS, "--", transfers, "getrandom", 2)
    in_call = run.count(lambda sample: "call_getrandom" in sample.names and "main" in sample.names
                        and sample.state == "running")
    assert in_call > 0.9 * run.count(within("move_block")) > 1400


@pytest.mark.parametrize("scenario", [
    "timeouts", "io_uring", "handlers", "handlers_on_own_stack", "full_pipe", "datagrams",
    "end_of_input", "file_size_limit", "unmapped_buffer"])
def test_a_call_ends_early_for_its_own_reasons_and_no_others(scenario):
    run, printed = record_with_figures(*ALWAYS, "-i", 200, "--", build_target("early_returns.c"),
                                       scenario, 0.5)
    if scenario == "io_uring" and printed["tried"] == 0:
        missing("io_uring")
    assert printed["failed"] == 0 < printed["tried"]
    assert not run.errors and run.stats["stops"] > 0


@pytest.mark.parametrize("mode", MODES)
def test_dd_copies_whole_blocks(setting, mode):
    result = record_in(setting, *MODES[mode], "--", "dd", "if=/dev/zero", "bs=64M", "count=2")
    assert len(result.stdout) == 2 * 64 << 20


@pytest.mark.parametrize("mode", MODES)
def test_unbuffered_python_loses_no_output(setting, mode):
    script = "import os\nfor _ in range(3): print('x' * 10**7); os.urandom(1 << 20)"
    result = record_in(setting, *MODES[mode], "--", "/usr/bin/python3", "-u", "-c", script)
    assert (len(result.stdout), result.stdout.count(b"x")) == (3 * (10**7 + 1), 3 * 10**7)


@pytest.mark.parametrize("kind", ["getrandom", "write_pipe"])
def test_a_dump_cuts_no_transfer(spawn, public, transfers, setting, kind):
    program, flags, options = setting
    target = start_ready(spawn, public(transfers), kind, **options)
    dump = functools.partial(subprocess.run, [*program, "dump", *flags, f"--pid={target.pid}"],
                             capture_output=True, text=True, check=True, **options)
    for _ in range(5):
        wait_for(lambda: "move_block" in dump().stdout)
    assert_whole(figures(target.communicate()[0]))


@pytest.mark.parametrize("kind", ["getrandom", "write_pipe", "sendmsg_unix"])
@pytest.mark.parametrize("signals", [[signal.SIGUSR1], [signal.SIGSTOP, signal.SIGCONT]],
                         ids=["handled", "job_control"])
def test_signals_among_repairs_leave_every_count_true(spawn, transfers, kind, signals):
    target = start_ready(spawn, transfers, kind)
    live = Live(spawn, *ALWAYS, "--pid", target.pid, "-i", 200)
    live.await_name("move_block")
    for _ in range(200):
        for number in signals:
            time.sleep(random.uniform(0, 0.002))  # the random moment, not a wait
            target.send_signal(number)
    printed = figures(target.communicate()[0])
    assert (printed["failed"], printed["corrupt"]) == (0, 0) and printed["cut"] > 0
    live.finish()


class LongWrite:
    """A write to a socket that sprof has cut, and whose remainder waits for this reader."""

    def __init__(self, spawn, hazards):
        self.reader, writer = socket.socketpair()
        with writer:
            self.target = spawn(hazards, "long_write", stdout=writer, stderr=subprocess.PIPE)
        self.received = len(self.reader.recv(1))
        self.live = Live(spawn, *ALWAYS, "--pid", self.target.pid, "-i", 100)
        self.live.await_windows()
        threading.Thread(target=self.live.lines.extend, args=[self.live.process.stdout]).start()
        while not self.is_in_remainder():
            for _ in range(8):
                self.received += len(self.reader.recv(1 << 18))

    def is_in_remainder(self):
        """Only a remainder is shorter than the write that the program made."""
        call = Path(f"/proc/{self.target.pid}/syscall")
        fields = wait_for(lambda: state_of(self.target.pid) == "S" and call.read_text().split()[3:])
        return int(fields[0], 16) < 1 << 28

    def drain(self):
        """Returns the count that the program got, and the one that it asked for."""
        with self.reader:
            while data := self.reader.recv(1 << 20):
                self.received += len(data)
        printed = figures(self.target.communicate()[1])
        assert printed["written"] == self.received
        return printed["written"], printed["size"]


@pytest.fixture
def long_write(spawn, hazards):
    return LongWrite(spawn, hazards)


def is_pending(pid):
    return "ShdPnd:\t0000000000000000" not in Path(f"/proc/{pid}/status").read_text()


def test_ignored_signals_do_not_cut_a_remainder(long_write):
    for number in [signal.SIGWINCH, signal.SIGCHLD, signal.SIGCONT]:
        long_write.target.send_signal(number)
        wait_for(lambda: not is_pending(long_write.target.pid))
        assert long_write.is_in_remainder()
    written, size = long_write.drain()
    assert written == size


def test_a_handler_ends_a_remainder_as_it_would_the_call(long_write):
    long_write.target.send_signal(signal.SIGUSR1)
    long_write.target.wait()
    written, size = long_write.drain()
    assert written < size


def test_a_job_stop_ends_a_remainder_with_the_programs_own_registers(long_write):
    long_write.target.send_signal(signal.SIGSTOP)
    pid = long_write.target.pid
    wait_for(lambda: state_of(pid) == "T" and not is_traced(pid))
    long_write.live.process.kill()
    long_write.live.process.wait()
    long_write.target.send_signal(signal.SIGCONT)
    written, size = long_write.drain()
    assert written < size


def test_a_reader_that_leaves_during_a_remainder_raises_no_sigpipe(long_write):
    """After an ignored signal, the remainder starts anew and has sent nothing."""
    long_write.target.send_signal(signal.SIGWINCH)
    wait_for(lambda: not is_pending(long_write.target.pid))
    assert long_write.is_in_remainder()
    long_write.reader.shutdown(socket.SHUT_RD)
    written, size = long_write.drain()
    assert written < size and long_write.target.returncode == 0


def test_a_target_that_is_killed_in_a_remainder_is_collected(long_write):
    long_write.target.kill()
    assert long_write.target.wait() == -signal.SIGKILL
    assert long_write.live.process.wait() == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTSTP], ids=["ends", "is_suspended"])
def test_sprof_finishes_a_remainder_before_it(long_write, number):
    long_write.live.process.send_signal(number)
    wait_for(lambda: not is_pending(long_write.live.process.pid))
    written, size = long_write.drain()
    assert written == size


def test_a_remainder_that_outlasts_the_recording_leaves_a_true_count(long_write):
    long_write.live.process.send_signal(signal.SIGINT)
    assert long_write.live.process.wait() == 0
    written, size = long_write.drain()
    assert written < size
    lines = long_write.live.lines
    wait_for(lambda: '"type":"end"' in lines[-1])
    run = Stream("".join(lines))
    assert run.stats["short_transfers"] == 1
    assert [error["code"] for error in run.errors] == ["short_transfer"]


@pytest.mark.parametrize("mode", ["wall", "cpu"])
def test_harm_to_another_thread_ends_the_stops(hazards, mode):
    run, printed = record_with_figures(*ALWAYS, "-m", mode, "--", hazards, "ignored_signals", 2)
    assert "ignored_signal" in [error["code"] for error in run.errors]
    assert printed["eintr"] <= 20


def harmed_pids(run):
    return sorted(int(error["message"].split()[0]) for error in run.errors
                  if error["code"] == "short_transfer")


@pytest.mark.parametrize("has_perf", [True, False], ids=["perf", "no_perf"])
def test_harm_ends_all_stops_and_is_told_for_each_process_in_each_run(spawn, hazards, has_perf):
    if has_perf:
        need_perf()
    targets = spawn("sh", "-c", '"$0" beyond_repair & "$0" beyond_repair & wait', hazards)
    live = Live(spawn, *ALWAYS, "--rotate", 0.2, "--children", "--pid", targets.pid,
                prefix=[] if has_perf else [build_target("without.c"), "perf"])
    drained = threading.Thread(target=live.lines.extend, args=[live.process.stdout])
    drained.start()
    pids = sorted(int(targets.stdout.readline()) for _ in range(2))
    wait_for(lambda: not any(map(is_traced, pids)), timeout=20)
    seen = len(live.lines)
    wait_for(lambda: sum('"type":"end"' in line for line in live.lines[seen:]) >= 5)
    live.process.terminate()
    drained.join()
    os.killpg(targets.pid, signal.SIGKILL)

    assert len(set(pids)) == 2 and targets.stdout.read() == "", "each was cut only once"
    for run in runs("".join(live.lines))[-3:-1]:
        assert harmed_pids(run) == pids and run.stats["stops"] == 0
        assert run.count(within("beyond_repair" if has_perf else "[no perf event]")) > 0


@pytest.mark.parametrize("flags", [(), ALWAYS], ids=["default", "always"])
def test_a_sanitized_program_is_not_stopped(flags):
    need_perf()
    program = build_target("workloads.c", "-fsanitize=address")
    run = Stream(sprof(*flags, "--jsonl", "--", program, "busy", 1, 0.3).stdout)
    # By default it is told only if a stop was called for, as by time in the kernel.
    codes = {error["code"] for error in run.errors}
    assert codes == {"sanitizer"} or not (codes or flags)
    assert run.count(within("compute")) > 150 > run.stats["stops"]
