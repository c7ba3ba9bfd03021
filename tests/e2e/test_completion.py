"""The bash completion: what it offers against --help, in a real shell, and once installed."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, SOURCE, missing, sprof

SCRIPT = SOURCE / "src" / "cli" / "completion.bash"
PACKAGE = Path("/usr/share/bash-completion/bash_completion")
COMMANDS = [[], ["report"], ["convert"], ["dump"], ["top"]]


def offers(*words):
    """For the last of the words that follow sprof."""
    program = ('source "$0"; COMP_WORDS=(sprof "$@"); COMP_CWORD=$#; _sprof;'
               'printf "%s\\n" "${COMPREPLY[@]}"')
    result = subprocess.run(["bash", "-uc", program, SCRIPT, *words], capture_output=True,
                            text=True)
    assert not result.stderr
    return set(result.stdout.split())


def documented_options(command):
    """Each spelling of each option in --help, and the name of its value or ''."""
    rows = re.findall(r"^  (?:(-\w), |    )(--[\w-]+)(?: ([A-Z]\S*))?",
                      sprof(*command, "--help=all").stdout, re.M)
    return {name: value for *names, value in rows for name in names if name}


@pytest.mark.parametrize("command", COMMANDS, ids=str)
def test_options_are_those_of_the_help(command):
    options = documented_options(command)
    assert "--help" in options and offers(*command, "-") - {"--"} == set(options)
    for option, value in options.items():
        assert ("--help" in offers(*command, option, "--h")) == (not value), option


def test_commands_are_those_of_the_help():
    commands = set(re.findall(r"^ +sprof ([a-z]+) ", sprof("--help").stdout, re.M))
    assert offers("") - {"--", "--pid"} == commands == {name for name, in COMMANDS[1:]}


@pytest.mark.parametrize("option", ["--mode", "--format", "--frames", "--state", "--metric"])
def test_values_are_those_that_sprof_lists(option):
    listed = re.search(r"; (?:use|choose) (.*)", sprof(option, "?", status=2).stderr)[1]
    assert offers(option, "") == offers("top", option, "=") == set(re.split(", | or ", listed))


def test_pids():
    assert str(os.getpid()) in offers("dump", "-p", str(os.getpid())[:-1])


@pytest.mark.parametrize("with_package", [False, True])
def test_tab_in_a_shell(terminal, tmp_path, with_package):
    if with_package and not PACKAGE.exists():
        missing("bash-completion")
    (tmp_path / "my run.jsonl").touch()
    (tmp_path / "folder").mkdir()
    scripts = [PACKAGE] * with_package + [SCRIPT]
    terminal.enter("".join(f". {shlex.quote(str(path))}; " for path in scripts) + "(exit 4)")
    terminal.expect_prompt(4)
    for typed, completed in [
        ("to\t--mode=c\t-o fo\t", "top --mode=cpu -o folder/"),
        ("rep\t--tre\tmy\t", r"report --tree my\ run.jsonl"),
        ("-f coll\t-- sha256s\tmy\t", r"-f collapsed -- sha256sum my\ run.jsonl"),
    ]:
        terminal.type(f"sprof {typed}")
        terminal.expect(re.escape(f"] sprof {completed}"))
        terminal.press("C-u")


def test_it_is_installed_under_the_programs_name(tmp_path):
    def make(target):
        subprocess.run(["make", "-C", BUILD, "-o", "Makefile", target, "DESTDIR=",
                        f"datadir={tmp_path}", "PROGRAM_NAME=my-sprof"], check=True)

    make("install-completion")
    installed = tmp_path / "bash-completion" / "completions" / "my-sprof"
    registered = subprocess.check_output(["bash", "-c", '. "$0"; complete -p', installed])
    assert registered == b"complete -F _sprof my-sprof\n"
    make("uninstall-completion")
    assert not installed.exists()
