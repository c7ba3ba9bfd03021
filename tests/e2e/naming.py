"""What the tests of names share: building and stripping programs, and naming their addresses."""

import os
import re
import shutil
import subprocess
import tempfile
from collections import namedtuple
from pathlib import Path

from harness import BUILD, TARGETS, build_target, tool

Place = namedtuple("Place", "function path line column")
Section = namedtuple("Section", "address offset size")
INLINED = ("inner", "middle", "outer")


def output(*command, **options):
    return subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, check=True,
                          timeout=100, **options).stdout


def describe_in_each(files, addresses):
    """For each file and then each address, its places from the innermost out."""
    text = output(BUILD / "describe", *files, input="".join(f"{at:x}\n" for at in addresses))
    return [[Place(function, path, int(line), int(column))
             for function, path, line, column in (row.split("\t") for row in answer.split("\n"))]
            for answer in text.split("\n\n")[:-1]]


def describe(file, addresses):
    return describe_in_each([file], addresses)


def chains(file, addresses):
    """The distinct lists of function names at these addresses."""
    return {tuple(place.function for place in places) for places in describe(file, addresses)}


def code_of(file, pattern, *options):
    """Every address of the functions whose symbols match."""
    rows = re.findall(r"(?m)^(\w+) (\w+) [TtWi] (.*)$", output("nm", "-S", *options, file))
    addresses = [int(start, 16) + offset for start, size, name in rows
                 if re.fullmatch(pattern, name) for offset in range(int(size, 16))]
    assert addresses, f"no {pattern} in {file}"
    return addresses


def sections(file):
    rows = re.findall(r"\] (\.\S+) +\w+ +(\w{16}) (\w+) (\w+)", output("readelf", "-WS", file))
    return {name: Section(*(int(number, 16) for number in numbers)) for name, *numbers in rows}


def build_id(file):
    return re.search(r"Build ID: (\w+)", output("readelf", "-n", file)).group(1)


def marked(source, function):
    """The path, line and column of the statement with the comment "in FUNCTION"."""
    lines = (TARGETS / source).read_text().split("\n")
    [(number, line)] = [(number, line) for number, line in enumerate(lines, 1)
                        if re.search(rf"/[/*] in {function}\b", line)]
    return str(TARGETS / source), number, len(line) - len(line.lstrip()) + 1


def split_off_debug_info(program, folder, link=False):
    """Returns a stripped copy of the program, and its debug file."""
    stripped, debug = folder / program.name, folder / f"{program.name}.debug"
    output("objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug)
    output("objcopy", "--strip-all", *[f"--add-gnu-debuglink={debug}"] * link, program, stripped)
    return stripped, debug


def copy_of_target(folder, *arguments, **options):
    return folder / os.path.basename(shutil.copy(build_target(*arguments, **options), folder))


def build_go(folder, *flags, cgo=False, source="names.go"):
    """Returns the program as built, and stripped."""
    sources = [shutil.copy(TARGETS / source, folder)]
    if cgo:
        sources.append(folder / "foreign.go")
        sources[-1].write_text('package main\nimport "C"\n')
    program, stripped = folder / "names", folder / "stripped"
    cache = f"{tempfile.gettempdir()}/sprof-go-cache-{os.getuid()}"  # a cold one costs 10 s
    output(tool("go"), "build", "-o", program, *flags, *sources, env={
        **os.environ, "GOCACHE": cache, "GOTOOLCHAIN": "local",
        "GOPATH": str(folder), "CGO_ENABLED": str(int(cgo)), "CC": "cc"})
    output("strip", program, "-o", stripped)
    return program, stripped


def build_rust(folder, *flags):
    output(tool("rustc"), "-O", "-g", *flags, TARGETS / "names.rs", "-o", folder / "names")
    return folder / "names"


def mapped_file(pattern):
    """A file that this process maps."""
    return re.search(rf"(?m)/\S*{pattern}$", Path("/proc/self/maps").read_text()).group()


def build_with(command, source, folder):
    """Built in a folder of its own, for the sake of .dwo files."""
    compiler, *flags = command.split()
    output(tool(compiler), "-O2", "-g", *flags, TARGETS / source, "-o", "program", cwd=folder)
    return folder / "program"


def assert_inlines_are_placed(program, addresses):
    answers = [places for places in describe(program, addresses)
               if places[0][1:3] == marked("inlines.c", "inner")[:2]]
    assert answers
    for inner, *callers in answers:
        assert inner.function == "inner" and inner.column > 0
        assert callers == [(name, *marked("inlines.c", name)) for name in INLINED[1:]]
