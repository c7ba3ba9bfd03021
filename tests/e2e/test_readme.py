"""Each example of the README, with a target of the test's own and shorter durations."""

import os
import re
import shlex
import shutil
import subprocess

import pytest

from harness import SOURCE, SPROF, build_target, sprof
from live import start_ready
from profiles import page_data

EXAMPLES = [line.partition("#")[0].strip() for line in
            re.findall(r"^sprof .*#.*", (SOURCE / "README.md").read_text(), re.M)]
SCRIPT = """import asyncio
async def fetch(): await asyncio.sleep(SECONDS)
print("ready", flush=True)
asyncio.run(fetch())
"""
# What the output must name, by a part of the command; the first that fits counts.
CULPRITS = {"--metric tasks": "fetch", "--waits": "await_request", "--memory": "remember",
            "--mode heap": "remember", "dump": r"#\d+ +\S", "--source": r"spin_on\(",
            "--longest": "rebuild_index", "--diff": "^Before: ./prog", "": "load"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("readme")
    (folder / "prog").write_text(f"#!/bin/sh\nexec {build_target('troubled.c')} 150\n")
    (folder / "prog").chmod(0o755)
    (folder / "app.py").write_text(SCRIPT.replace("SECONDS", "0.3"))
    sprof("--raw", "-o", "app.jsonl.gz", "--", "./prog", cwd=folder)
    sprof("convert", "-o", "old.jsonl", "app.jsonl.gz", cwd=folder)
    return folder


def with_own_target(example, spawn, tmp_path):
    name = f"troubled{os.getpid()}"
    example = re.sub(r"-d \d+", "-d 0.5", example).replace("postgres", f"^{name}$")
    if os.geteuid() != 0:
        example = example.replace(" --kernel", "")
    if "--pid" not in example and "--name" not in example:
        return example
    command = (["python3", "-c", SCRIPT.replace("SECONDS", "99")] if "tasks" in example
               else [shutil.copy(build_target("troubled.c"), tmp_path / name)])
    return example.replace("1234", str(start_ready(spawn, *command).pid))


@pytest.mark.parametrize("example", [each for each in EXAMPLES if " top " not in each])
def test_an_example(example, folder, spawn, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    words = shlex.split(with_own_target(example, spawn, tmp_path))[1:]
    output = sprof(*words, cwd=tmp_path).stdout
    if "-o" not in words:
        assert re.search(next(CULPRITS[part] for part in CULPRITS if part in example), output)
    elif (written := tmp_path / words[words.index("-o") + 1]).suffix == ".html":
        assert page_data(written.read_bytes())
    else:
        assert b"rebuild_index" in subprocess.check_output(["gzip", "-dc", written])


@pytest.mark.parametrize("example", [each for each in EXAMPLES if " top " in each])
def test_an_example_of_top(example, spawn, tmp_path, terminal):
    terminal.enter(with_own_target(example, spawn, tmp_path).replace("sprof", str(SPROF), 1))
    terminal.expect(r"% .* (spin_on|load) ")
    terminal.press("q")
    terminal.expect_prompt(0)
