"""The checks of the source tree refuse what they are meant to. .ci/lint runs this."""

import runpy
import subprocess
from pathlib import Path

import pytest

CI = Path(__file__).resolve().parent
TABLE = {"low": "", "high": "low", "high/table.c": "high/part", "high/part": "high"}
TREE = {
    "low/a.c": '#include "low/a.h"\n#include <stdio.h>',
    "low/a.h": "",
    "high/b.h": '#include "low/a.h"',
    "high/table.c": '#include "high/part/c.h"',
    "high/part/c.h": '#include "high/b.h"',
}


def write(folder: Path, files: dict[str, str]) -> None:
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text + "\n")


def include_faults(folder: Path, files: dict[str, str], table: dict[str, str]) -> list[str]:
    write(folder, files)
    return list(runpy.run_path(str(CI / "check-includes"))["faults"](folder, table))


def check(script: str, folder: Path, argument: str) -> list[str]:
    result = subprocess.run([CI / script, argument], cwd=folder, capture_output=True, text=True)
    assert (result.returncode != 0) == bool(result.stderr)
    return result.stderr.splitlines()


def test_a_tree_that_follows_its_table_passes(tmp_path: Path) -> None:
    assert include_faults(tmp_path, TREE, TABLE) == []


@pytest.mark.parametrize("file, text, fault", [
    ("low/x.c", '#include "high/b.h"', "src/low/x.c:1: low/ may not include from high/"),
    ("low/x.c", "\n# include <high/b.h>", "src/low/x.c:2: low/ may not include from high/"),
    ("high/x.c", '#include "high/part/c.h"',
     "src/high/x.c:1: high/ may not include from high/part/"),
    ("high/part/x.c", '#include "low/a.h"',
     "src/high/part/x.c:1: high/part/ may not include from low/"),
    ("low/x.c", '#include "a.h"', "src/low/x.c:1: give the path of a.h from src/"),
    ("low/new/x.c", "", "src/low/new: this folder has no row in .ci/check-includes"),
])
def test_a_file_that_breaks_the_table(tmp_path: Path, file: str, text: str, fault: str) -> None:
    assert include_faults(tmp_path, {**TREE, file: text}, TABLE) == [fault]


def test_a_row_that_outlived_its_folder(tmp_path: Path) -> None:
    assert include_faults(tmp_path, TREE, {**TABLE, "gone": ""}) == [
        "src/gone: .ci/check-includes names it, but there is no such C code"]


def test_each_cycle_is_named_in_the_order_of_its_includes(tmp_path: Path) -> None:
    files = {"f/a.c": '#include "f/b.h"', "f/b.h": '#include "f/c.h"', "f/c.c": '#include "f/a.h"',
             "f/x.c": '#include "f/y.h"', "f/y.c": '#include "f/x.h"'}
    assert include_faults(tmp_path, files, {"f": ""}) == [
        "cycle: f/a > f/b > f/c > f/a\n  src/f/a.c:1: includes f/b.h\n"
        "  src/f/b.h:1: includes f/c.h\n  src/f/c.c:1: includes f/a.h",
        "cycle: f/x > f/y > f/x\n  src/f/x.c:1: includes f/y.h\n  src/f/y.c:1: includes f/x.h"]


def test_a_tag_that_is_defined_twice(tmp_path: Path) -> None:
    write(tmp_path, {"src/a.h": "struct span {\n};\nstruct spans {\n};",
                     "src/b.c": "struct span;\nstruct span x = {0}, *y = &(struct span){0};"})
    assert check("check-tags", tmp_path, "src") == []
    write(tmp_path, {"src/deep/c.c": "\tstatic const struct span {"})
    assert check("check-tags", tmp_path, "src") == [
        "src/a.h:1: span is defined more than once",
        "src/deep/c.c:1: span is defined more than once"]


@pytest.mark.parametrize("call, faults", [
    ("memcmp(p, q, own())", []),
    ("clock_gettime(0, p)", ["a.o: calls clock_gettime, but may make no system call"]),
])
def test_a_system_call(tmp_path: Path, call: str, faults: list[str]) -> None:
    write(tmp_path, {"a.c": "#include <string.h>\n#include <time.h>\nint own(void);\n"
                            f"int f(void *p, void *q) {{ return {call}; }}"})
    subprocess.run(["cc", "-c", "a.c"], cwd=tmp_path, check=True)
    assert check("check-no-syscalls", tmp_path, "a.o") == faults


def with_background(script: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["bash", "-euc", f". ./background.sh; {script}"], cwd=CI,
                          capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("statuses", [(0, 0), (3, 0), (0, 3)])
def test_any_failure_in_the_background_fails(statuses: tuple[int, int]) -> None:
    starts = [f"start_in_background sh -c 'nice; exit {status}'" for status in statuses]
    result = with_background("; ".join([*starts, "await_background", "echo went on"]))
    assert result.stdout.splitlines().count("19") == 2
    assert (result.returncode == 0) == ("went on" in result.stdout) == (statuses == (0, 0))


def test_a_failure_in_the_foreground_ends_the_background() -> None:
    """The job's child keeps the pipe open, so the output ends only when that has."""
    result = with_background("exec 3>&1; start_in_background sh -c 'sleep 600 & echo on; wait'; "
                             'until grep -qx on "$background_logs/0"; do sleep 0.01; done; false')
    assert result.returncode == 1
