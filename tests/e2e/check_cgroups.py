"""--cgroup, --all, throttling and settings. These change the system, so only guests run them."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from crowds import crowd, is_queued, notices, seconds
from harness import SPROF, sprof, wait_for
from live import Live, start_ready, within
from recipes import RECIPES
from stream import Stream, record
from test_selection import await_samples_of, sampled_pids

USER = {"user": 1000, "group": 1000, "extra_groups": []}


@pytest.fixture(autouse=True)
def is_guest():
    assert os.environ.get("SPROF_GUEST") == "root"


@pytest.fixture(params=[2, 1], ids=["v2", "v1"])
def service(request):
    """A new cgroup. Version 1 gets the CPU controller, so version 2 is then without it."""
    root = Path("/sys/fs/cgroup")
    if request.param == 1:
        root = Path("/tmp/cpu controller")
        if not root.exists():
            Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("-cpu")
            root.mkdir()
            wait_for(lambda: subprocess.run(["mount", "-t", "cgroup", "-o", "cpu", "none",
                                             root]).returncode == 0)
    else:
        (root / "cgroup.subtree_control").write_text("+cpu")
    folder = root / f"v{request.param}.service"
    folder.mkdir()
    return folder


def start_in(spawn, folder, *command):
    return start_ready(spawn, "sh", "-c", 'echo $$ >"$0/cgroup.procs"; exec "$@"', folder, *command)


def check_members_come_and_go(spawn, service):
    (service / "worker").mkdir()
    sibling = service.with_name(service.name + "2")
    sibling.mkdir()
    first = start_in(spawn, service / "worker", crowd(), "wait")
    other = start_in(spawn, sibling, crowd(), "wait")
    for path in service, f"/{service.name}", f"{service.name}/":
        dump = Stream(sprof("dump", "--jsonl", "--cgroup", path).stdout)
        assert sampled_pids(dump) == {first.pid}
        assert dump.processes[first.pid]["cgroup"] == f"/{service.name}/worker"

    live = Live(spawn, "-i", "10ms", "--cgroup", service)
    await_samples_of(live, first.pid)
    first.stdin.close()
    first.wait()
    (service / "worker").rmdir()
    service.rmdir()
    service.mkdir()
    second = start_in(spawn, service, crowd(), "wait")
    await_samples_of(live, second.pid)
    (sibling / "cgroup.procs").write_text(str(second.pid))
    live.read_until(lambda record: record["type"] == "heartbeat")
    live.process.terminate()
    run = live.finish()
    assert sampled_pids(run) == {first.pid, second.pid} and other.pid not in run.processes


def check_throttling(spawn, service):
    if (service / "cpu.max").exists():
        (service / "cpu.max").write_text("20000 100000")
    else:
        (service / "cpu.cfs_quota_us").write_text("20000")
    (service / "limited").mkdir()
    target = start_in(spawn, service / "limited", crowd(), "spin")
    run = record("-i", "5ms", "-d", 2, "--pid", target.pid)
    [message] = notices(run, "throttled")
    assert f"cgroup /{service.name} is throttled" in message
    assert run.stats["throttled_periods"] > 5 and run.stats["throttled_usec"] > 5e5
    assert seconds(run, is_queued) > 1.2


def test_a_cgroup_is_followed_and_its_limit_is_reported(spawn, service):
    check_members_come_and_go(spawn, service)
    check_throttling(spawn, service)


def test_a_cgroup_that_is_missing_or_empty_says_so():
    assert "there is no cgroup" in sprof("--cgroup", "/no/such", status=1).stderr
    assert "there is no cgroup" in sprof("--cgroup", "/tmp", status=1).stderr
    Path("/sys/fs/cgroup/empty").mkdir()
    assert "no process matched" in sprof("-d", 0.1, "--cgroup", "empty", status=1).stderr


def test_all_that_may_be_read(spawn):
    mine = start_ready(spawn, crowd(), "wait", **USER)
    theirs = start_ready(spawn, crowd(), "spin")
    run = record("-i", "10ms", "-d", 0.5, "--all")
    assert {1, os.getpid(), mine.pid, theirs.pid} <= sampled_pids(run)
    assert 2 not in run.processes and "pid" not in run.meta and not run.errors
    assert run.count(within("brief_work")) > 0
    assert not any("--all" in process.get("command", []) for process in run.processes.values())

    dump = Stream(sprof("dump", "--jsonl", "--all", **USER).stdout)
    assert sampled_pids(dump) == {mine.pid}
    assert dump.stats["processes_unreadable"] >= 3 and len(notices(dump, "unreadable")) == 1


def test_hidden_kernel_addresses_are_named_before_the_command_runs():
    setting = Path("/proc/sys/kernel/kptr_restrict")
    before = setting.read_text()
    setting.write_text("2")
    result = sprof("--kernel", "--", "echo", "launched", status=None)
    setting.write_text(before)
    assert result.returncode == 125 and "launched" not in result.stdout + result.stderr
    assert "kernel.kptr_restrict" in result.stderr and "(it is 2)" in result.stderr


def test_the_command_line_of_the_systemd_unit(tmp_path, spawn):
    unit = RECIPES["Recording under systemd"]["ini"].replace("\\\n", " ")
    line = re.search(r"^ExecStart=(.*)", unit, re.M)[1]
    as_systemd = {"%i": "web", "%%": "%", "$$": "$", "/usr/local/bin/sprof": str(SPROF)}
    line = re.sub("|".join(map(re.escape, as_systemd)), lambda found: as_systemd[found[0]], line)

    folder = Path("/sys/fs/cgroup/system.slice/web.service")
    folder.mkdir(parents=True)
    service = start_in(spawn, folder, crowd(), "spin")
    systemctl = tmp_path / "systemctl"
    systemctl.write_text("#!/bin/sh\necho /system.slice/web.service\n")
    systemctl.chmod(0o755)
    recorder = spawn(*shlex.split(line), env={"PATH": tmp_path, "STATE_DIRECTORY": tmp_path})
    wait_for(lambda: len(os.listdir(f"/proc/{recorder.pid}/task")) > 2)
    recorder.terminate()
    assert recorder.wait() == 0
    [path] = tmp_path.glob("web-????????-??????.jsonl.gz")
    run = Stream.load(path)
    assert (list(run.processes), run.meta["labels"]) == ([service.pid], {"service": "web"})
