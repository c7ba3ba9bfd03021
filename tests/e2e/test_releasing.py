"""Without --rotate, sprof lets go of a file soon after the last process that mapped it."""

import os
import shutil
from pathlib import Path

from harness import build_target, wait_for
from live import Live, within, workloads

# Runs each line of its input, and says so.
SHELL = ["sh", "-c", 'while read -r line; do eval "$line"; echo ran >&2; done']


def run_in(live, line):
    live.process.stdin.write(f"{line}\n")
    live.process.stdin.flush()
    while live.process.stderr.readline() not in ("ran\n", ""):
        pass


def await_release(live, folder):
    def is_released():
        live.await_windows()
        return str(folder) not in Path(f"/proc/{live.process.pid}/maps").read_text()

    wait_for(is_released)


def test_deleted_programs_are_unmapped_and_keep_their_names(spawn, tmp_path):
    live = Live(spawn, "--children", "--", *SHELL)
    copies = []
    for _ in range(2):
        for _ in range(3):
            copies.append(shutil.copy(workloads(), tmp_path / f"copy{len(copies)}"))
            run_in(live, f"{copies[-1]} busy 1 0.1; rm {copies[-1]}")
            live.await_name(str(copies[-1]))
        await_release(live, tmp_path)
    live.process.stdin.close()
    run = live.finish()

    seen = {(sample.pid, frame["module"]) for sample in run.samples if within("compute")(sample)
            for frame in sample.frames if frame["func"] == "compute"}
    assert sorted(module for _, module in seen) == list(map(str, copies))
    assert all(run.processes[pid]["command"][0] == module for pid, module in seen)


def test_a_library_that_allocated_is_released_too(spawn, tmp_path):
    plugin = shutil.copy(build_target("heap_plugin.c", "-shared", "-fPIC", "-DNAME=only"), tmp_path)
    live = Live(spawn, "-m", "heap", "--children", "--", *SHELL,
                env={**os.environ, "PLUGINS": plugin})
    run_in(live, f"{build_target('heap_sites.c')} plugins; rm {plugin}")
    live.await_name("only")
    await_release(live, tmp_path)
    live.process.stdin.close()
    assert [block.at_exit for block in live.finish().allocations if block.names[0] == "only"] == [
        True]
