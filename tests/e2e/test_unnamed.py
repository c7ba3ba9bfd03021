"""Code without names: what the summary says of it, and naming it later."""

import os
import re
import shutil
import struct

import pytest

from builder import Builder
from consumers import pprof
from harness import TARGETS, TOOLS, build_target, missing, sprof, tool
from naming import build_id, build_with, copy_of_target, output, sections, split_off_debug_info
from recipes import run_recipe
from stream import record


def summary(*arguments, seconds=0.4):
    """On one line."""
    result = sprof("-f", "text", "-d", seconds, *arguments)
    return " ".join(result.stdout.split())


def test_a_stripped_program_gets_its_remedies(tmp_path):
    stripped, _ = split_off_debug_info(build_target("inlines.c"), tmp_path)
    text = summary("--", stripped)
    [remark] = re.findall(rf"No names for [\d.]+%, in {stripped}: (.*?\))\. ", text)
    assert re.search(f"stripped.*-dbgsym.*--debuginfod.*{build_id(stripped)}", remark)


def test_a_stripped_program_that_only_waits():
    assert f"in {os.path.realpath(tool('sleep'))}: it is stripped" in summary("--", "sleep", 5)


def test_a_program_with_names_gets_no_remark():
    text = summary("--", build_target("inlines.c"))
    assert "outer" in text and "No names" not in text and "passed over" not in text


def test_the_runtimes_flag():
    assert re.search(r"No names for [\d.]+%[^,]*, in \[jit\]: .* run node with --perf-basic-prof",
                     summary("--frames=native", "--", tool("node"), TARGETS / "hot.js", 1000,
                             seconds=100))


def test_a_debug_file_of_another_build(tmp_path):
    stripped, debug = split_off_debug_info(build_target("inlines.c"), tmp_path, link=True)
    output("objcopy", "--only-keep-debug", build_target("inlines.c", "-O1"), debug)
    text = summary("--", stripped)
    assert f"in {stripped}: {debug} was passed over: it does not match" in text
    assert "Files of debug info that were passed over: 1" in text


def lose_split_file(folder):
    program = build_with("gcc -gsplit-dwarf", "inlines.c", folder)
    next(folder.glob("*.dwo")).unlink()
    return program, r"inlines\.dwo was passed over: it is missing"


def keep_old_package(folder):
    build_with("clang -O1 -gsplit-dwarf", "inlines.c", folder)
    output(tool("llvm-dwp"), "inlines.dwo", "-o", "program.dwp", cwd=folder)
    program = build_with("clang -gsplit-dwarf", "inlines.c", folder)
    (folder / "inlines.dwo").unlink()
    return program, r"program\.dwp was passed over: it does not match"


def lose_dwz_file(folder):
    program = copy_of_target(folder, "names.cc")
    output(tool("dwz"), "-m", "shared", program, shutil.copy(program, folder / "other"), cwd=folder)
    (folder / "shared").unlink()
    return program, "shared was passed over: it is missing"


def damage(section, flags):
    def build(folder):
        program = copy_of_target(folder, "inlines.c", *flags)
        contents = bytearray(program.read_bytes())
        struct.pack_into("<28x", contents, sections(program)[section].offset + 4)
        program.write_bytes(contents)
        return program, "was passed over: it is damaged"
    return build


@pytest.mark.parametrize("build", [
    lose_split_file, keep_old_package, lose_dwz_file, damage(".debug_line", []),
    damage(".debug_info", []), damage(".debug_info", ["-gz"])])
def test_debug_info_that_is_refused_is_told_and_counted(build, tmp_path):
    program, message = build(tmp_path)
    run = record("-d", "0.4", "--", program)
    [notice] = run.errors
    assert notice["code"] == "debug_info_refused" and re.search(message, notice["message"])
    assert re.search(message, run.stderr) and run.stats["debug_info_refused"] == 1


def with_unnamed(shares, idle=0):
    """A stream in which each module has so many of 100 samples, and no names."""
    run = Builder()
    run.sample(["main"], 100 - sum(shares.values()))
    for module, count in shares.items():
        run.sample([{"func": "f", "module": module, "unnamed": module}, "main"], count)
    if idle:
        run.sample(["poll", "main"], idle, "waiting", tid=101)
    return run.text()


def remarks_on(text):
    return re.findall(r"No names for (.*)\.", sprof("report", "-", input=text).stdout)


@pytest.mark.parametrize("shares, expected", [
    ({"a": 9}, []),
    ({"a": 10}, ["10.0%, in a: a"]),
    ({"a": 4, "b": 6}, ["6.0%, in b: b", "4.0%, in a: a"]),
    (dict.fromkeys("abcdefg", 2),
     [*(f"2.0%, in {name}: {name}" for name in "abcde"), "4.0%, in 2 more modules"])])
def test_a_tenth_is_enough(shares, expected):
    assert remarks_on(with_unnamed(shares)) == expected


def test_idle_threads_do_not_hide_it():
    assert remarks_on(with_unnamed({"a": 50}, idle=900)) == ["50.0% of the time on CPU, in a: a"]


@pytest.mark.parametrize("files, rows", [(["a.c"], 1), (["a.c", "b.c"], 3)])
def test_an_instruction_without_a_line_stays_with_its_function(files, rows):
    run = Builder()
    for path, line in [("/bin/prog", 0), *((path, 5) for path in files)]:
        run.sample([{"func": "hot", "module": "/bin/prog", "path": path, "line": line}], 10)
    assert len(re.findall(r"ms +hot ", sprof("report", "-", input=run.text()).stdout)) == rows


def test_a_function_is_one_frame_and_its_stacks_have_addresses(tmp_path):
    program = build_target("inlines.c")
    stripped, _ = split_off_debug_info(program, tmp_path)
    code = output("objdump", "--disassemble=outer", "--no-show-raw-insn", program)
    entry, *body = (int(address, 16) for address in re.findall(r"(?m)^ +(\w+):\t", code))
    run = record("-d", "0.4", "--", stripped)
    name = f"inlines+{entry:#x}"
    assert [frame["func"] for frame in run.frames.values()].count(name) == 1
    addresses = {sample.addresses[0] for sample in run.samples if sample.names[0] == name}
    assert addresses & set(body) and addresses <= {entry, *body}


@pytest.mark.parametrize("flags", [[], ["-no-pie"], ["-fuse-ld=lld"], ["-Wl,-z,noseparate-code"]])
@pytest.mark.parametrize("folder, hot", [("standalone", "inner"), ("bin", "outer")],
                         ids=["google", "go"])
def test_pprof_names_a_profile_from_a_stripped_server(flags, folder, hot, tmp_path):
    if "-fuse-ld=lld" in flags:
        tool("ld.lld")
    if not (TOOLS / "programs" / folder / "pprof").exists():
        missing("pprof from tests/install-tools")
    tool("llvm-symbolizer")
    (tmp_path / "build").mkdir()
    shutil.copy(build_target("inlines.c", *flags), tmp_path / "build/server")
    output("strip", "build/server", "-o", "server", cwd=tmp_path)
    sprof("-d", "0.4", "-o", "profile.jsonl", "--", "./server", cwd=tmp_path)
    (tmp_path / "server").unlink()

    text = run_recipe("Naming a profile from a stripped server", tmp_path,
                      TOOLS / "programs" / folder)
    flat = {name: float(share) for share, name in
            re.findall(r"(?m)^ *\S+ +([\d.]+)% +\S+% +\S+ +\S+% +(\S+)", text)}
    assert flat.get(hot, 0) > 50 and (hot == "outer" or {"middle", "main"} <= flat.keys()), text
    assert "__libc_start_main" in flat, "a frame that had a name keeps it"
    assert build_id(tmp_path / "build/server") in pprof(tmp_path / "profile.pb.gz", "-raw")


@pytest.mark.parametrize("addresses", ['[]', '["0x1","0x2"]', '["high"]', '[1]', '"0x1"'])
def test_addresses_that_do_not_fit_their_stack_are_refused(addresses):
    run = Builder()
    run.sample([{"func": "f", "unnamed": "stripped"}, "main"])
    text = run.text().replace('"frame_ids"', f'"addresses":{addresses},"frame_ids"')
    assert '"addresses"' in sprof("report", "-", input=text, status=1).stderr
