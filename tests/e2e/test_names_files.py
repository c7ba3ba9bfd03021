"""Names for chosen addresses of files, from each kind of compiler, debug info and damage."""

import lzma
import os
import platform
import random
import re
import shutil
import struct
import zlib
from pathlib import Path

import pytest

from harness import TARGETS, build_target, missing, tool
from naming import (INLINED, assert_inlines_are_placed, build_go, build_id, build_rust, build_with,
                    chains, code_of, copy_of_target, describe, describe_in_each, mapped_file,
                    marked, output, sections, split_off_debug_info)

RING = "shop::(anonymous namespace)::Till::ring"
TOTAL = "shop::Basket<int>::total"


@pytest.mark.parametrize("command", [
    "gcc -gdwarf-4", "gcc -gdwarf-5 -no-pie", "gcc -gz=zlib-gnu", "gcc -flto -gz",
    "gcc -gsplit-dwarf", "gcc -gdwarf-4 -gsplit-dwarf", "gcc -gdwarf64 -gz",
    "gcc -Wl,--compress-debug-sections=zstd",
    "clang -gdwarf-4", "clang -gdwarf-5 -gz", "clang -gsplit-dwarf"])
def test_inlined_calls_have_their_lines_and_columns(command, tmp_path):
    program = build_with(command, "inlines.c", tmp_path)
    assert_inlines_are_placed(program, code_of(program, "outer.*"))


def test_units_that_the_address_table_leaves_out(tmp_path):
    output(tool("clang"), "-O2", "-g", "-c", TARGETS / "inlines.c", cwd=tmp_path)
    output("gcc", "-g", "-xc", "-", "-xnone", "inlines.o", input="void f(void) {}", cwd=tmp_path)
    assert ".debug_aranges" in sections(tmp_path / "a.out")
    assert_inlines_are_placed(tmp_path / "a.out", code_of(tmp_path / "a.out", "outer"))


@pytest.mark.parametrize("command", ["g++", "g++ -flto", "clang++"])
def test_a_cxx_function_has_one_name_inlined_or_not(command, tmp_path):
    program = build_with(command, "names.cc", tmp_path)
    addresses = code_of(program, ".*shop.*")
    found = chains(program, addresses)
    assert found >= {(RING,), (RING, TOTAL), (TOTAL,)}
    assert any(re.fullmatch(r"shop::open.*::operator\(\) shop::open", " ".join(chain))
               for chain in found)
    output("strip", "--strip-debug", program)
    assert chains(program, addresses) == {(RING,), (TOTAL,), ("shop::open",)}


def test_debug_info_shared_by_dwz(tmp_path):
    program = copy_of_target(tmp_path, "names.cc")
    addresses = code_of(program, ".*shop.*")
    before = describe(program, addresses)
    other = shutil.copy(program, tmp_path / "other")
    output(tool("dwz"), "-m", "shared", "-M", "shared", program, other, cwd=tmp_path)
    for file in program, tmp_path / "shared":
        output("objcopy", "--compress-debug-sections", file)
    assert ".gnu_debugaltlink" in sections(program)
    assert describe(program, addresses) == before

    (tmp_path / "shared").unlink()
    os.mkfifo(tmp_path / "shared")
    assert {chain[-1] for chain in chains(program, addresses)} == {RING, TOTAL, "shop::open"}


def test_a_split_file_that_is_a_pipe_costs_only_inlines(tmp_path):
    program = build_with("gcc -gsplit-dwarf", "inlines.c", tmp_path)
    [split] = tmp_path.glob("*.dwo")
    split.unlink()
    os.mkfifo(split)
    assert chains(program, code_of(program, "outer")) == {("outer",)}


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]], ids=["default", "v0"])
def test_rust(flags, tmp_path):
    program = build_rust(tmp_path, *flags)
    callers = {places[-1] for places in describe(program, code_of(program, ".*4shop4open.*"))
               if len(places) > 1 and re.fullmatch("<?names::shop::Till>?::ring", places[-2][0])}
    assert [place[:3] for place in callers] == [
        ("names::shop::open", *marked("names.rs", "open")[:2])]


@pytest.mark.parametrize("cgo", [False, True], ids=["plain", "cgo-pie"])
def test_go_needs_no_symbols(cgo, tmp_path):
    flags = ["-buildmode=pie", "-ldflags=-linkmode=external"] if cgo else []
    program, stripped = build_go(tmp_path, *flags, cgo=cgo)
    addresses = code_of(program, r"main\.open")
    answers = describe(stripped, addresses)
    source = str(tmp_path / "names.go")
    assert [("main.(*till).ring", source, marked("names.go", "ring")[1], 0),
            ("main.open", source, marked("names.go", "open")[1], 0)] in answers
    assert describe(program, addresses) == answers


@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["pie", "static"])
def test_a_function_without_a_symbol_is_named_after_its_start(flags, tmp_path):
    program = copy_of_target(tmp_path, "inlines.c", *flags)
    addresses = code_of(program, "outer")
    output("strip", "--strip-debug", "--strip-symbol=outer", program)
    assert {tuple(places) for places in describe(program, addresses)} == {
        ((f"inlines+{addresses[0]:#x}", "", 0, 0),)}


def test_a_file_without_section_headers(tmp_path):
    program = copy_of_target(tmp_path, "inlines.c", "-rdynamic")
    main, outer = code_of(program, "main"), code_of(program, "outer")
    contents = bytearray(program.read_bytes())
    contents[40:48], contents[60:64] = bytes(8), bytes(4)  # e_shoff; e_shnum and e_shstrndx
    program.write_bytes(contents)
    assert chains(program, main + outer) == {("main",), (f"inlines+{outer[0]:#x}",)}


@pytest.mark.parametrize("debug_info", [True, False])
def test_libc_functions_have_their_public_names(debug_info, tmp_path):
    libc = mapped_file(r"libc\.so\.6")
    if not debug_info:
        contents = Path(libc).read_bytes().replace(bytes.fromhex(build_id(libc)), bytes(20))
        libc = tmp_path / "libc.so.6"
        libc.write_bytes(contents)
    elif not Path("/usr/lib/debug/.build-id", build_id(libc)[:2],
                  f"{build_id(libc)[2:]}.debug").exists():
        missing("libc6-dbg")
    names = ["malloc", "free", "read", "open", "clock_nanosleep", "pthread_mutex_lock", "strtol",
             "__libc_start_main", "_exit", "fopen"]
    starts = {name: int(start, 16) for start, name in
              re.findall(r"(\w+) [TW] (\w+)@@", output("nm", "-D", libc))}
    answers = describe(libc, [starts[name] for name in names])
    assert [places[-1].function for places in answers] == names
    assert {places[-1].line > 0 for places in answers} == {debug_info}


@pytest.mark.parametrize("flags", ["-Wl,-z,lazy", "-Wl,-z,now", "-Wl,-z,ibtplt", "-fuse-ld=gold"])
def test_plt_stubs_are_named_as_objdump_does(flags):
    if "ibt" in flags and platform.machine() != "x86_64":
        pytest.skip("an option for x86-64")
    program = build_target("inlines.c", flags)
    stubs = re.findall(r"(?m)^(\w+) <(\w+@plt)>:", output("objdump", "-d", program))
    assert "clock@plt" in dict(stubs).values()
    for start, name in stubs:
        assert chains(program, range(int(start, 16), int(start, 16) + 8)) == {(name,)}


def test_a_static_program_has_stubs_for_functions_chosen_at_load_time():
    program = build_target("inlines.c", "-static")
    plt = sections(program)[".plt"]
    names = {name for [name] in chains(program, range(plt.address, plt.address + plt.size))}
    assert {"memcpy@plt", "strlen@plt"} <= names
    assert all(name.endswith("@plt") for name in names)


def test_a_vdso_function_is_named_after_the_symbol_that_jumps_to_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output("gcc", "-O2", "-shared", "-nostdlib", "-xc", "-", "-o", "[vdso]", input="""
        __attribute__((noipa)) static int work(int *now) { return *now * 3; }
        int __vdso_time(int *now) { return work(now); }
        int time(int *now) __attribute__((weak, alias("__vdso_time")));""")
    addresses = code_of("[vdso]", "work")
    output("strip", "[vdso]")
    assert chains("[vdso]", addresses) == {("__vdso_time",)}


@pytest.mark.parametrize("identity", ["-Wl,--build-id", "-Wl,--build-id=none"])
@pytest.mark.parametrize("folder", [".", ".debug"])
def test_a_debug_link_is_followed_and_verified(identity, folder, tmp_path):
    program = build_target("inlines.c", identity)
    addresses = code_of(program, "outer")
    stripped, debug = split_off_debug_info(program, tmp_path, link=True)
    (tmp_path / folder).mkdir(exist_ok=True)
    debug = debug.rename(tmp_path / folder / debug.name)
    assert_inlines_are_placed(stripped, addresses)

    nameless = {(f"inlines+{addresses[0]:#x}",)}
    output("objcopy", "--only-keep-debug", build_target("inlines.c", identity, "-O1"), debug)
    assert chains(stripped, addresses) == nameless
    debug.unlink()
    os.mkfifo(debug)
    assert chains(stripped, addresses) == nameless


def with_section(program, name, contents, result, *options):
    data = result.with_suffix(".section")
    data.write_bytes(contents)
    output("objcopy", *options, "--add-section", f"{name}={data}", program, result)
    return result


def with_mini_debug_info(program, folder):
    stripped, debug = split_off_debug_info(program, folder)
    output("strip", "--strip-debug", debug)
    return with_section(stripped, ".gnu_debugdata", lzma.compress(debug.read_bytes(), preset=0),
                        folder / "mini")


def test_mini_debug_info(tmp_path):
    program = build_target("inlines.c")
    assert chains(with_mini_debug_info(program, tmp_path), code_of(program, "outer")) == {
        ("outer",)}


@pytest.mark.parametrize("megabytes, inflated", [(17, True), (40, False)])
def test_a_large_section_is_inflated_but_not_a_bomb(megabytes, inflated, tmp_path):
    program = build_target("inlines.c")
    _, offset, size = sections(program)[".debug_str"]
    padded = program.read_bytes()[offset:offset + size].ljust(megabytes << 20, b"\0")
    packed = b"ZLIB" + struct.pack(">Q", len(padded)) + zlib.compress(padded)
    result = with_section(program, ".zdebug_str", packed, tmp_path / "padded",
                          "--remove-section=.debug_str")
    assert (INLINED in chains(result, code_of(program, "outer"))) == inflated


def test_positions_agree_with_llvm_on_libc():
    libc = mapped_file(r"libc\.so\.6")
    text = sections(libc)[".text"]
    addresses = random.Random(1).sample(range(text.address, text.address + text.size), 1000)
    theirs = output(tool("llvm-symbolizer"), "-e", libc, *map(hex, addresses), env={})
    expected = [re.findall(r"([^/\n]+):([1-9]\d*):(\d+)", answer)
                for answer in theirs.split("\n\n")[:-1]]
    if not any(expected):
        missing("libc6-dbg")
    assert expected == [[(Path(place.path).name, str(place.line), str(place.column))
                         for place in places if place.line] for places in describe(libc, addresses)]


def assert_survives_mutation(program, addresses, folder, regions, rounds):
    """Each copy has a few bytes of one region changed, or ends there."""
    original = program.read_bytes()
    generator = random.Random(os.environ.get("SPROF_SEED", "1"))
    files = [folder / f"mutant{number}" for number in range(rounds)]
    for file in files:
        contents = bytearray(original)
        offset, size = generator.choice(regions)
        for _ in range(generator.choice([1, 2, 8, 64])):
            at = offset + generator.randrange(size)
            contents[at:at + 4] = generator.choice([
                generator.randbytes(1) + contents[at + 1:at + 4], bytes(4), b"\xff" * 4])
        file.write_bytes(contents[:at] if generator.random() < 0.05 else contents)
    answers = describe_in_each(files, addresses)
    assert len(answers) == rounds * len(addresses)
    assert all(place.function for places in answers for place in places)
    assert answers != describe(program, addresses) * rounds, "no mutation had any effect"
    for file in files:
        file.unlink()


@pytest.mark.parametrize("command", ["g++", "g++ -gdwarf-4 -flto -gz", "clang++", "mini"])
def test_corrupt_files_cost_only_names(command, tmp_path):
    if command == "mini":
        program = with_mini_debug_info(build_target("inlines.c"), tmp_path)
    else:
        program = build_with(command, "names.cc", tmp_path)
    found = sections(program)
    [headers] = struct.unpack_from("<Q", program.read_bytes(), 40)
    regions = [(0, 1024), (headers, 64 * len(found))] * 3 + [
        section[1:] for name, section in found.items()
        if section.size and re.search(r"debug|sym|str|eh_frame|plt|dynamic|note", name)]
    addresses = range(found[".plt"].address, found[".fini"].address, 7)
    assert_survives_mutation(program, addresses, tmp_path, regions, 400)


def test_a_corrupt_go_table_costs_only_names(tmp_path):
    _, program = build_go(tmp_path)
    found = sections(program)
    table, text = found[".gopclntab"], found[".text"]
    regions = [(table.offset, 72), table[1:], table[1:]]
    addresses = range(text.address, text.address + text.size, 997)
    assert_survives_mutation(program, addresses, tmp_path, regions, 40)
