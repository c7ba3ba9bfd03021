"""Function, line and inlining of many addresses, against llvm-symbolizer. -rP prints the counts."""

import json
import os
import random
import re
from collections import Counter
from pathlib import Path

import pytest

from harness import SOURCE, TARGETS, missing, tool
from naming import build_id, describe, mapped_file, output, sections

ADDRESSES = int(os.environ.get("SPROF_ADDRESSES", 1500))
LINKERS = ["bfd", "gold", "lld", "mold"]


def functions_of(file):
    """{start: (size, symbols)}"""
    functions = {}
    for start, size, name in re.findall(r"(?m)^(\w+) (\w+) [TtWi] (.*)$", output("nm", "-S", file)):
        functions.setdefault(int(start, 16), (int(size, 16), set()))[1].add(name)
    return functions


def without_brackets(name, opening, closing):
    innermost = re.escape(opening) + f"[^{opening}{closing}]*" + re.escape(closing)
    while (shorter := re.sub(innermost, "", name)) != name:
        name = shorter
    return name


def last_word(name):
    """The tools print scopes and arguments differently, and pieces and versions not at all."""
    name = re.sub(r"\$u(\w+)\$", lambda code: chr(int(code[1], 16)), name.removeprefix("__GI_"))
    name = re.sub(r"\[abi:\w+\]|@.*|::h[0-9a-f]{16}.*| \(\.\S+\)$", "", name)
    if re.search(r"\boperator\b", without_brackets(name, "<", ">")):
        return "operator"
    name = re.sub(r"operator\W+|->", "", name)
    name = without_brackets(without_brackets(name, "<", ">"), "(", ")")
    words = re.findall(r"\w+", re.sub(r"\.\w.*|#\d+|\b(const|volatile)\b", "", name))
    return words[-1] if words else name


def their_places(file, addresses):
    text = output(tool("llvm-symbolizer"), "--output-style=JSON", "--no-demangle", "-e", file,
                  input="".join(f"{address:#x}\n" for address in addresses), env={})
    answers = [json.loads(line)["Symbol"] for line in text.splitlines()]
    symbols = sorted({place["FunctionName"] for places in answers for place in places})
    names = dict(zip(symbols, output("c++filt", "-p", "-i", input="\n".join(symbols) + "\n")
                     .split("\n")))
    return [[(names[place["FunctionName"]], Path(place["FileName"]).name if place["Line"] else "",
              place["Line"], place["Column"] if place["Line"] else 0) for place in places]
            for places in answers]


def difference(ours, theirs, aliases):
    """None, or which part differs. Of several symbols for one function, any is right."""
    if len(ours) != len(theirs):
        return "inlining"
    for our, (function, *position) in zip(ours, theirs):
        if [Path(our.path).name, our.line, our.column] != position:
            return "line"
        words = last_word(our.function), last_word(function)
        if words[0] != words[1] and not aliases.get(words[0], set()) & aliases.get(words[1], set()):
            return "function"
    return None


def compare(file, symbols_file=None):
    functions = functions_of(symbols_file or file)
    aliases = {}
    for start, (_, symbols) in functions.items():
        if len(symbols) > 1:
            for name in output("c++filt", "-p", "-i", *symbols).split("\n") if any(
                    symbol.startswith(("_Z", "_R")) for symbol in symbols) else symbols:
                aliases.setdefault(last_word(name), set()).add(start)
    text = sections(file)[".text"]  # nm takes a weak variable for a function
    code = [address for start, (size, _) in functions.items() if start >= text.address
            for address in range(start, start + size)]
    addresses = random.Random(os.environ.get("SPROF_SEED", "1")).sample(
        code, min(ADDRESSES, len(code)))
    answers = list(zip(addresses, describe(file, addresses),
                       their_places(symbols_file or file, addresses)))
    differences = [(kind, hex(address), ours, theirs) for address, ours, theirs in answers
                   if (kind := difference(ours, theirs, aliases))]
    print(f"\noracle: {len(addresses)} compared, {len(differences)} differ",
          dict(Counter(kind for kind, *_ in differences)), *differences[:4], sep="\n  ")
    assert sum(ours[0].line > 0 for _, ours, _ in answers) > len(addresses) / 3
    assert len(differences) <= len(addresses) / 1000, differences[:5]


@pytest.mark.parametrize("pattern", [r"libc\.so\.6", r"libm\.so\.6", r"ld-linux\S*"])
def test_the_systems_libraries(pattern):
    library = mapped_file(pattern)
    identity = build_id(library)
    debug_file = Path("/usr/lib/debug/.build-id", identity[:2], f"{identity[2:]}.debug")
    if not debug_file.exists():
        missing("libc6-dbg")
    compare(library, debug_file)


def test_a_cxx_library():
    library = output("gcc", "-print-file-name=libasan.so").strip()
    if ".debug_info" not in sections(library):
        missing("a libasan with debug info")
    compare(library)


C_SOURCES = [*sorted((SOURCE / "src/base").glob("*.c")), SOURCE / "src/unwind/x86_decode.c",
             TARGETS / "hazards.c"]


@pytest.fixture(scope="module")
def objects(tmp_path_factory):
    """Compiles once for all the linkers."""
    built = {}

    def compile_with(compiler):
        if compiler not in built:
            folder = tmp_path_factory.mktemp("objects")
            sources = [TARGETS / "containers.cc"] if "++" in compiler else C_SOURCES
            output(tool(compiler), "-O2", "-g", "-w", "-ffunction-sections", "-D_GNU_SOURCE",
                   f"-I{SOURCE / 'src'}", "-c", *sources, cwd=folder)
            built[compiler] = sorted(folder.glob("*.o"))
        return built[compiler]

    return compile_with


@pytest.mark.parametrize("linker", LINKERS)
@pytest.mark.parametrize("compiler", ["gcc", "clang", "g++", "clang++"])
def test_c_and_cxx(compiler, linker, objects, tmp_path):
    tool(f"ld.{linker}")
    output(tool(compiler), f"-fuse-ld={linker}", *objects(compiler), "-pthread", "-lm", "-o",
           tmp_path / "program")
    compare(tmp_path / "program")


@pytest.mark.parametrize("linker", LINKERS)
def test_rust(linker, tmp_path):
    tool(f"ld.{linker}")
    output(tool("rustc"), "-O", "-g", f"-Clink-arg=-fuse-ld={linker}", TARGETS / "closures.rs",
           cwd=tmp_path)
    compare(tmp_path / "closures")
