"""sprof-static, which $SPROF names, in a root that has only /proc and /tmp."""

import gzip
import os
import re
import shlex
import shutil
import signal
import stat
import subprocess
from pathlib import Path

import pytest

from builder import with_every_record
from cores import Target
from harness import SPROF, build_target, sprof, tool, wait_for
from live import start_ready, unprivileged, within
from profiles import STACK_FORMATS
from stream import Stream


class EmptyRoot:
    """Its /tmp has sprof, and programs with the C library and its loader but no libdl."""

    def __init__(self, folder):
        self.tmp = folder / "root/tmp"
        self.tmp.mkdir(parents=True)
        (folder / "root/proc").mkdir()
        shutil.copy(SPROF, self.tmp / "sprof")
        libraries = subprocess.check_output(["ldd", "/bin/true"], text=True)
        shutil.copy(re.search(r"=> (\S*libc\.so\S*)", libraries)[1], self.tmp)
        shutil.copy(re.search(r"(/\S*ld-linux\S*)", libraries)[1], self.tmp / "ld.so")
        for name in "troubled", "deadlock":
            shutil.copy(build_target(f"{name}.c", "-Wl,--dynamic-linker=/tmp/ld.so,-rpath,/tmp"),
                        self.tmp)
        self.enter = [tool("unshare"), "--mount", *["--map-root-user"] * (os.geteuid() != 0),
                      "sh", "-c", 'mount --rbind /proc "$0/proc" && exec "$@"', self.tmp.parent,
                      "env", "-i", "TERM=screen", tool("chroot"), self.tmp.parent]

    def sprof(self, *arguments, status=0):
        result = subprocess.run([*self.enter, "/tmp/sprof", *map(str, arguments)],
                                stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
        assert result.returncode == status, result.stderr
        return result

    def record(self, *arguments):
        result = self.sprof("-o", "/tmp/run.jsonl", *arguments)
        assert re.sub(r"^ready\n", "", result.stdout) == result.stderr == ""
        return Stream.load(self.tmp / "run.jsonl")

    def line(self, *arguments):
        return shlex.join(map(str, [*self.enter, "/tmp/sprof", *arguments]))


@pytest.fixture
def root(tmp_path):
    return EmptyRoot(tmp_path)


def test_it_is_small_and_needs_no_library():
    assert SPROF.stat().st_size < 6_000_000
    assert not re.search("NEEDED|INTERP", subprocess.check_output(["readelf", "-dl", SPROF],
                                                                  text=True))


@pytest.mark.parametrize("options", ["-m wall", "-m cpu", "--ptrace always", "--nonblocking"])
def test_sampling(root, options):
    run = root.record(*options.split(), "--", "/tmp/troubled", 100)
    assert run.count(within("load")) > 70
    assert ("perf_samples" in run.stats) == ("always" not in options)


def test_page_faults_are_sampled(root):
    run = root.record("--memory", "--", "/tmp/troubled", 100)
    assert run.stats["fault_samples"] > 0
    assert "remember" in root.sprof("report", "--metric", "rss", "/tmp/run.jsonl").stdout


def leaks(run):
    return sum(block.names[0] == "remember" for block in run.allocations)


def test_the_heap_of_a_command(root):
    assert leaks(root.record("-m", "heap", "--heap-interval", "1k", "--", "/tmp/troubled", 9)) == 9


def test_the_heap_of_a_running_process(root, spawn):
    target = start_ready(spawn, *root.enter, "/tmp/troubled")
    assert leaks(root.record("-m", "heap", "--heap-interval", "1k", "-d", 1, "-p", target.pid)) > 9
    assert not list(root.tmp.glob("sprof-*"))


def test_dumps(root, spawn, tmp_path):
    target = Target(spawn, tmp_path, *root.enter, "/tmp/deadlock").at_rest()
    assert "lock_both" in root.sprof("dump", "--pid", target.pid).stdout
    static = Target(spawn, tmp_path, shutil.copy(build_target("deadlock.c", "-static"),
                                                 root.tmp / "static")).at_rest()
    shutil.move(static.gcore(), root.tmp / "core")
    assert "lock_both" in root.sprof("dump", "--core", "/tmp/core", "--exe", "/tmp/static").stdout


@pytest.mark.parametrize("launches", [False, True])
def test_top(root, spawn, terminal, launches):
    target = (["--", "/tmp/troubled"] if launches
              else ["--pid", start_ready(spawn, *root.enter, "/tmp/troubled").pid])
    terminal.enter("clear; " + root.line("top", *target))
    terminal.expect(r"% .* (spin_on|load) ")
    terminal.press("t")
    terminal.expect(r"% .* troubled", absent=" load ")
    terminal.press("q")
    screen = terminal.expect_prompt(0)
    assert bool(re.search("^ready$", screen, re.M)) == launches


@pytest.mark.parametrize("to_group", [False, True])
def test_a_signal_reaches_the_command(root, spawn, to_group):
    profiler = start_ready(spawn, *root.enter, "/tmp/sprof", "-o", "/tmp/run.jsonl", "--",
                           "/tmp/troubled")
    children = Path(f"/proc/{profiler.pid}/task/{profiler.pid}/children").read_text().split()
    assert b"cat\0" in [Path(f"/proc/{pid}/cmdline").read_bytes() for pid in children]
    (os.killpg if to_group else os.kill)(profiler.pid, signal.SIGTERM)
    assert profiler.wait() == 128 + signal.SIGTERM
    assert not any(Path(f"/proc/{pid}").exists() for pid in children)


def test_every_format_and_encoding(root):
    text = with_every_record().text().encode().decode()
    expected = sprof("convert", "-f", "jsonl", input=text).stdout
    assert "\U0001f40d" in expected
    for encoding in "utf-8-sig", "utf-16", "utf-16-be":
        unescaped = expected.encode(encoding)
        (root.tmp / "in.gz").write_bytes(gzip.compress(unescaped))
        assert root.sprof("convert", "-f", "jsonl", "/tmp/in.gz").stdout == expected
    for name in *STACK_FORMATS, "html", "svg", "text":
        root.sprof("convert", "-f", name, "-o", f"/tmp/{name}", "/tmp/in.gz")
        assert (root.tmp / name).stat().st_size > 0


def test_what_it_cannot_do_it_says(root):
    assert "static sprof has no debuginfod" in root.sprof(
        "--debuginfod", "--", "/tmp/troubled", 1, status=125).stderr
    assert "none is mounted" in root.sprof("--cgroup", "/web", status=1).stderr


def preloaded_from(tmpdir, **options):
    output = sprof("-m", "heap", "-o", os.devnull, "--", "printenv", "LD_PRELOAD",
                   env={**os.environ, "TMPDIR": str(tmpdir)}, **options).stdout
    return Path(output.strip())


def test_the_unpacked_library_is_for_all_to_read_and_is_mended(tmp_path):
    path = preloaded_from(tmp_path, umask=0o077)
    assert path.is_relative_to(tmp_path)
    assert [stat.S_IMODE(each.stat().st_mode) for each in [path, *path.parents[:2]]] == [
        0o644, 0o755, 0o755]
    whole = path.read_bytes()
    path.write_bytes(whole[:100])
    assert preloaded_from(tmp_path) == path and path.read_bytes() == whole
    assert os.listdir(path.parent) == [path.name]


@pytest.mark.parametrize("flaw", ["writable", "link", "noexec"])
def test_the_library_is_not_unpacked_in_an_unfit_folder(root, flaw):
    (first := root.tmp / "first").mkdir()
    own = first / "sprof-0"
    if flaw == "writable":
        own.mkdir()
        own.chmod(0o777)
    elif flaw == "link":
        own.symlink_to(".")
    else:
        root.enter[root.enter.index("-c") + 1] = (
            f"mount -t tmpfs -o noexec none {first} && " + root.enter[root.enter.index("-c") + 1])
    root.enter.insert(root.enter.index("-i") + 1, "TMPDIR=/tmp/first")
    assert leaks(root.record("-m", "heap", "--heap-interval", "1k", "--", "/tmp/troubled", 2)) == 2
    assert [path.parents[2] for path in root.tmp.rglob("sprof-heap.so")] == [root.tmp]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs two users")
def test_a_refusal_names_the_user(spawn, public):
    target = spawn("cat")
    result = subprocess.run([public(SPROF), "--pid", str(target.pid)], capture_output=True,
                            text=True, **unprivileged())
    assert "belongs to user root" in result.stderr


def test_a_command_gets_the_environment_that_top_got(terminal, tmp_path):
    terminal.enter(f"{SPROF} top -- sh -c 'env >seen'")
    wait_for(lambda: (tmp_path / "seen").exists() and "TERM=" in (tmp_path / "seen").read_text())
    assert "b64:" not in (tmp_path / "seen").read_text()
