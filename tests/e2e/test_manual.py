"""The manual pages and --help, against the program and each other."""

import re
import subprocess

import pytest

from harness import BUILD, SOURCE, sprof
from recipes import RECIPES

PAGES = {path.name: path.read_text().replace("\\-", "-") for path in SOURCE.glob("man/*.[0-9]")}
COMMANDS = ["", "report", "convert", "dump", "top"]


def options_in(text):
    return set(re.findall(r"(?<![\w-])(?:--[a-z][a-z-]+|-[a-zA-Z]\b)", text))


def help_of(command, option="--help"):
    return sprof(*command.split(), option).stdout


@pytest.mark.parametrize("command", COMMANDS)
def test_the_manual_has_every_option(command):
    """An option needs a paragraph of its own; a mention in another's does not count."""
    names = {"sprof.1", "sprof-report.1", f"sprof {command}".strip().replace(" ", "-") + ".1"}
    manual = "".join(PAGES[name] for name in names)
    headings = re.sub(r"\\f[A-Z]", "", " ".join(re.findall(r"^\.T[PQ]\n(.*)", manual, re.M)))
    options = options_in(help_of(command, "--help=all"))
    assert {"-h", "--help", "--output"} < options
    assert options - options_in(headings) == set()


def test_the_help_fits_a_screen_and_names_every_option():
    lines = help_of("").splitlines()
    assert len(lines) <= 30 and max(map(len, lines)) <= 80
    for command in "", "top":
        brief, full = (options_in(help_of(command, each)) for each in ["--help", "--help=all"])
        assert {option for option in full - brief if option.startswith("--")} == set()
    assert "--help=all" in sprof("--help=some", status=2).stderr


def references(text):
    return {f"{name}.{section}"
            for name, section in re.findall(r"^\.BR (\S*sprof\S*) \((\d)\)", text, re.M)}


def test_the_first_page_leads_to_every_other_and_no_reference_dangles():
    assert references(PAGES["sprof.1"]) | {"sprof.1"} == set(PAGES)
    assert references("".join(PAGES.values())) == set(PAGES)


def make(folder, *goals, name):
    subprocess.run(["make", "-s", "-C", BUILD, "-o", "Makefile", *goals, f"DESTDIR={folder}",
                    "bindir=/usr/local/bin", f"PROGRAM_NAME={name}"], check=True)
    return {path.name: path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_under_another_name_the_pages_lead_to_that_program(tmp_path):
    pages = {name: text.replace("\\-", "-") for name, text in
             make(tmp_path, "install-manuals", name="sprof-profiler").items()}
    assert len(pages) == len(PAGES) and references("".join(pages.values())) == set(pages)
    assert "\nsprof-profiler top --pid 1234\n" in pages["sprof-profiler-top.1"]
    assert make(tmp_path, "uninstall-manuals", name="sprof-profiler") == {}


def test_the_installed_unit_is_that_of_the_recipe(tmp_path):
    assert make(tmp_path, "install-unit", name="sprof") == {
        "sprof@.service": RECIPES["Recording under systemd"]["ini"]}
