"""Names from debug info that is split or partly discarded, and one name for each function."""

import os
import platform
import re
import shutil
import struct

import pytest

from harness import TARGETS, tool
from naming import (assert_inlines_are_placed, build_go, build_with, chains, code_of, describe,
                    marked, output, sections)


def all_code(program):
    text = sections(program)[".text"]
    return range(text.address, text.address + text.size)


def names_in(program):
    return {name for chain in chains(program, all_code(program)) for name in chain}


def build_split(command, folder):
    """From two units, so that the second lies at an offset in each table."""
    (folder / "first.c").write_text(
        "static inline int twice(int n) { return n ? 2 * n : 1 / n; }\n"
        "int first(int n) { return twice(n) + twice(n - 1); }")
    compiler, *flags = command.split()
    output(tool(compiler), "-O2", "-g", "-gsplit-dwarf", *flags, "-c", "first.c",
           TARGETS / "inlines.c", cwd=folder)
    output(tool(compiler), "first.o", "inlines.o", "-o", "program", cwd=folder)
    return folder / "program"


@pytest.mark.parametrize("command, packer", [
    ("gcc -gdwarf-4", "dwp"), ("gcc -gdwarf-4", "llvm-dwp"), ("clang -gdwarf-4", "llvm-dwp"),
    ("gcc -gdwarf-5", "llvm-dwp"), ("clang -gdwarf-5 -ffunction-sections", "llvm-dwp")])
def test_a_package_of_split_debug_info(command, packer, tmp_path):
    program = build_split(command, tmp_path)
    before = describe(program, all_code(program))
    output(tool(packer), "first.dwo", "inlines.dwo", "-o", "program.dwp", cwd=tmp_path)
    for split in tmp_path.glob("*.dwo"):
        split.unlink()
    assert describe(program, all_code(program)) == before
    assert_inlines_are_placed(program, code_of(program, "outer.*"))


@pytest.mark.parametrize("command", ["gcc", "clang -gsplit-dwarf=single"])
def test_split_files_that_moved_with_the_program(command, tmp_path):
    (tmp_path / "built").mkdir()
    build_split(command, tmp_path / "built")
    program = (tmp_path / "built").rename(tmp_path / "moved") / "program"
    assert_inlines_are_placed(program, code_of(program, "outer.*"))


def test_skeletons_in_a_separate_debug_file(tmp_path):
    program = build_split("clang", tmp_path)
    addresses = code_of(program, "outer")
    output(tool("llvm-dwp"), "-e", "program", "-o", "program.dwp", cwd=tmp_path)
    (tmp_path / "inlines.dwo").unlink()
    output("objcopy", "--only-keep-debug", "program", "program.debug", cwd=tmp_path)
    output("objcopy", "--strip-all", "--add-gnu-debuglink=program.debug", program, cwd=tmp_path)
    assert_inlines_are_placed(program, addresses)


@pytest.mark.parametrize("kind", ["packed", "unpacked"])
def test_rusts_split_debug_info(kind, tmp_path):
    output(tool("rustc"), "-O", "-g", f"-Csplit-debuginfo={kind}", TARGETS / "names.rs",
           "-Zunstable-options", cwd=tmp_path,  # as it was before 1.65
           env={**os.environ, "RUSTC_BOOTSTRAP": "1"})
    found = chains(tmp_path / "names", code_of(tmp_path / "names", ".*4shop4open.*"))
    assert any(re.search("Till>?::ring names::shop::open$", " ".join(chain)) for chain in found)


@pytest.mark.parametrize("flags", ["-fdebug-types-section", "-fdebug-types-section -gsplit-dwarf"])
def test_types_in_units_of_their_own(flags, tmp_path):
    program = build_with(f"g++ {flags}", "names.cc", tmp_path)
    assert any(len(chain) == 2 and chain[0].endswith("ring") and chain[1].endswith("total")
               for chain in chains(program, code_of(program, ".*shop.*")))


def test_a_supplementary_file_of_dwarf_5(tmp_path):
    program = build_with("g++", "names.cc", tmp_path)
    before = describe(program, all_code(program))
    other = shutil.copy(program, tmp_path / "other")
    output(tool("dwz"), "--dwarf-5", "-m", "shared", "-M", "shared", program, other, cwd=tmp_path)
    assert ".debug_sup" in sections(program)
    assert describe(program, all_code(program)) == before


@pytest.mark.parametrize("compiler", ["gcc", "gcc -gdwarf-4", "clang"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_discarded_code_leaves_no_lines(compiler, linker, tmp_path):
    tool(f"ld.{linker}")
    program = build_with(f"{compiler} -ffunction-sections -Wl,--gc-sections -fuse-ld={linker}",
                         "discarded.c", tmp_path)
    first = (TARGETS / "discarded.c").read_text().split("\n").index("int main(void)") + 1
    answers = describe(program, code_of(program, "main"))
    assert all(place[0] == "main" and place.line not in range(1, first) for [place] in answers)
    assert any(place.line for [place] in answers)
    assert "never_called" not in names_in(program)


@pytest.mark.parametrize("compiler", ["g++", "g++ -flto", "clang++"])
def test_each_lambda_makes_an_instance_with_one_name(compiler, tmp_path):
    program = build_with(compiler, "lambdas.cc", tmp_path)
    names = names_in(program)
    counts = [sum(bool(re.match(pattern, name)) for name in names)
              for pattern in ["called<", "inlined<", "both<", r"main::.*::operator\(\)"]]
    assert counts == [2, 2, 1, 5], names
    output("strip", "--strip-debug", program)
    assert {name for name in names if re.match("called|both", name)} <= names_in(program)


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]], ids=["default", "v0"])
def test_rusts_closures_and_letters(flags, tmp_path):
    output(tool("rustc"), "-O", "-g", *flags, TARGETS / "closures.rs", cwd=tmp_path)
    program = tmp_path / "closures"
    addresses = code_of(program, "_(ZN|R.*)8closures.*")
    names = {chain[-1] for chain in chains(program, addresses)}
    assert len([name for name in names if re.match(r"closures::main::\{+closure", name)]) == 2
    output("strip", "--strip-debug", program)
    assert ("closures::größe",) in chains(program, addresses)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names processors of x86-64")
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_copies_for_each_processor_have_one_name(compiler, tmp_path):
    output(tool(compiler), "-O2", "-xc", "-", cwd=tmp_path, input="""
        __attribute__((target_clones("default", "avx2"))) int sum(int n) { return n * 3; }
        int main(int count, char **words) { return sum(count); }""")
    program = tmp_path / "a.out"
    assert chains(program, code_of(program, r"sum\.(avx2|default).*")) == {("sum",)}


@pytest.mark.parametrize("flags", [[], ["--update-debug-sections"]], ids=["symbols", "dwarf"])
def test_pieces_that_bolt_makes(flags, tmp_path):
    program = build_with("gcc -Wl,--emit-relocs", "inlines.c", tmp_path)
    output(tool("llvm-bolt-19"), program, "-o", "bolted", "--split-functions",
           "--split-strategy=all", *flags, cwd=tmp_path)
    bolted = tmp_path / "bolted"
    assert {chain[-1] for chain in chains(bolted, code_of(bolted, r"outer\..*"))} == {"outer"}


def move_function_data(program, distance):
    """Moves the words of the runtime's moduledata from `types` on, as new versions of Go do."""
    contents = bytearray(program.read_bytes())
    start = sections(program)[".go.module"].offset + 8 * 37
    moved = contents[start:start + 8 * 12]
    contents[start:start + 8 * 12] = struct.pack("<12Q", *[0] * 12)
    if distance is not None:
        contents[start + 8 * distance:start + 8 * distance + len(moved)] = moved
    program.write_bytes(contents)


@pytest.mark.parametrize("distance", [-2, 3, 8, None])
def test_gos_inlined_calls_are_found_wherever_they_are(distance, tmp_path):
    program, stripped = build_go(tmp_path)
    addresses = code_of(program, r"main\.open")
    expected = describe(stripped, addresses)
    move_function_data(stripped, distance)
    if distance is None:
        expected = [places if len(places) == 1 else [("main.open", "", 0, 0)]
                    for places in expected]
    else:
        assert marked("names.go", "ring")[1] in {places[0].line for places in expected}
    assert describe(stripped, addresses) == expected
