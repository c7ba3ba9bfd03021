"""--source, and what a stream may not make sprof show."""

import json
import os
import re
import sys
import zlib

import pytest

from builder import Builder
from harness import TARGETS, build_target, sprof
from jobs import libc, python
from profiles import convert, page_data, report
from stream import Stream

SCRIPT = """import zlib


@cache
def pack(rows):
\ttext = join(rows)  # \x1b[2J
\treturn zlib.compress(text)


def other():
    return "not shown"
"""
SECRET = 'KEY = "hunter2"\n' * 20
INTERPRETER = {"func": "list_join", "module": "/usr/bin/python3.12"}


def run_of(path, func="pack", digest=True):
    run = Builder()
    run.sample([python(func, str(path), 6)], 30)
    run.sample([INTERPRETER, python(func, str(path), 6)], 10)
    run.sample([libc("deflate"), INTERPRETER, python(func, str(path), 7)], 60)
    if digest:
        run.file(path)
    return run


@pytest.fixture
def script(tmp_path):
    path = tmp_path / "app.py"
    path.write_text(SCRIPT)
    return path


def rows(text):
    """The cells of each row under the titles."""
    lines = re.split(r".* Line +Source\n", text)[1].split("\n\n")[0].splitlines()
    return [re.split(r"  +", line.strip()) for line in lines]


def embedded(run, *options):
    return json.dumps(page_data(convert(run.text(), "html", *options).stdout)[0]["sources"])


@pytest.mark.parametrize("start, newline", [("", "\n"), ("\ufeff", "\r\n")])
def test_each_line_has_its_cost(script, start, newline):
    script.write_bytes((start + SCRIPT.replace("\n", newline)).encode())
    text = report(run_of(script), "--source", "pack")
    assert rows(text) == [
        ["5", "def pack(rows):"],
        ["40.0%", "40 ms", "30 ms", "-", "25.0%", "6", "text = join(rows)", "# ?[2J"],
        ["60.0%", "60 ms", "-", "100.0%", "-", "7", "return zlib.compress(text)"]]
    assert "has changed" not in text


def test_a_changed_file_is_said(script):
    run = run_of(script)
    before = script.stat()
    script.write_text(SCRIPT.replace("join", "JOIN"))
    os.utime(script, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert f"{script} has changed since the recording, so" in report(run, "--source", "pack")
    script.write_text(SCRIPT)
    assert "has changed" not in report(run, "--source", "pack"), "it is only newer"
    assert "to judge by its time" in report(run_of(script, digest=False), "--source", "pack")


def test_a_file_that_changed_before_the_recording_began_is_said(script):
    script.write_text("import os\n" * 8 + SCRIPT)
    assert "has changed since the program was built or started" in \
        report(run_of(script), "--source", "pack")


def test_a_sample_on_a_decorator(script):
    script.write_text("import os\n" * 5 + "@route(\n    '/')\ndef pack():\n    work()\n")
    for digest in True, False:
        text = report(run_of(script, digest=digest), "--source", "pack")
        assert "work()" in text and "built or started" not in text


def test_a_missing_file_is_said_and_a_copy_is_found(script, tmp_path):
    run = run_of(script)
    copy = tmp_path / "checkout"
    copy.mkdir()
    script.rename(copy / "app.py")
    text = report(run, "--source", "pack")
    assert f"{script} is missing" in text
    assert [(row[0], row[-1]) for row in rows(text)] == [("40.0%", "6"), ("60.0%", "7")]
    text = report(run, "--source", "pack", "--source-root", copy)
    assert "zlib.compress" in text and "has changed" not in text


def plant(folder, kind):
    """Returns the path and the function that a forged stream gives."""
    path = folder / {"no extension": "id_rsa", "data": "keys.json", "shell": "deploy"}.get(
        kind, "settings.py")
    text = ("#!/bin/sh\n" if kind == "shell" else "") + "def pack():\n" + SECRET
    if kind == "link":
        (folder / "id_rsa").write_text(text)
        path.symlink_to(folder / "id_rsa")
    elif kind == "device":
        path.symlink_to("/dev/zero")
    elif kind == "fifo":
        os.mkfifo(path)
    else:
        path.write_text({"other code": SECRET, "module": SECRET, "variable": SECRET,
                         "binary": text + "\0"}.get(kind, text))
    return path, {"module": "<module>", "variable": "KEY"}.get(kind, "pack")


@pytest.mark.parametrize("kind", ["no extension", "data", "shell", "link", "device", "fifo",
                                  "binary", "other code", "module", "variable"])
def test_a_stream_cannot_show_other_files(tmp_path, kind):
    path, func = plant(tmp_path, kind)
    run = run_of(path, func, digest=False)
    text = report(run, "--source", func)
    assert "not shown" in text and "hunter2" not in text
    page = embedded(run, "--embed-source")
    assert "not shown" in page and "hunter2" not in page


@pytest.mark.parametrize("body", ["    pass\n", "    pass\n" * 5])
def test_without_a_digest_only_the_function_is_shown(script, body):
    script.write_text("def pack():\n" + body + SECRET)
    assert "hunter2" not in report(run_of(script, digest=False), "--source", "pack")


def test_a_module_is_shown_by_its_digest(script):
    assert "zlib.compress" in report(run_of(script, "<module>"), "--source", "<module>")


def test_the_page_holds_source_only_on_request(script):
    assert embedded(run_of(script)) == "[]"
    for options in ["--embed-source"], ["--source", "pack"]:
        page = embedded(run_of(script), *options)
        assert "zlib.compress" in page and "not shown" not in page


def test_no_such_function(script):
    assert "no function matches --source nope" in report(run_of(script), "--source", "nope",
                                                         status=1)


def test_a_real_script(tmp_path):
    target, stream = TARGETS / "spikes.py", tmp_path / "p.jsonl"
    sprof("--frames", "mixed", "-o", stream, "--", sys.executable, target, "pack")
    content = target.read_bytes()
    assert Stream.load(stream).files == {str(target): (len(content), zlib.crc32(content))}
    text = sprof("report", "--source", "pack", "--state", "running", stream).stdout
    [native] = [row[3] for row in rows(text) if "zlib.compress" in row[-1]]
    assert float(native.strip("%")) > 80
    assert "has changed" not in text


def test_a_real_program_while_recording():
    program = build_target("top_scenes.c")
    text = sprof("-d", "1", "--source", "often", "--", program, "work").stdout
    assert "void often(" in rows(text)[0][-1]
    assert any("spin" in row[-1] and "%" in row[0] for row in rows(text))
