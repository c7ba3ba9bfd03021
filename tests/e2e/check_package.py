"""The package of `make deb`, unpacked and not installed."""

import gzip
import os
import re
import subprocess
import sys

import pytest

from harness import BUILD, SOURCE, TARGETS, tool


def output_of(*command, **options):
    return subprocess.check_output(command, text=True, **options)


@pytest.fixture(scope="module")
def package():
    [found] = BUILD.glob("sprof-profiler_*.deb")
    return found


@pytest.fixture(scope="module")
def root(package, tmp_path_factory):
    """The program finds its libraries through a link, as they are not where it was told."""
    root = tmp_path_factory.mktemp("package")
    output_of("dpkg-deb", "-x", package, root)
    (root / "usr/lib/sprof").symlink_to(next(root.glob("usr/lib/*/sprof")))
    return root


def test_lintian_accepts_it(package):
    assert output_of(tool("lintian"), "--allow-root", "--fail-on", "error,warning", package) == ""


def test_nothing_has_the_name_of_glibcs_program(root):
    assert os.listdir(root / "usr/bin") == ["sprof-profiler"]
    assert not list(root.rglob("sprof.1*"))
    assert output_of(root / "usr/bin/sprof-profiler", "--help").startswith("usage: sprof-profiler ")


def test_the_manuals_the_completion_and_the_unit(root):
    assert len(list(root.glob("usr/share/man/*/*.gz"))) == len(list(SOURCE.glob("man/*.[0-9]")))
    page = gzip.decompress((root / "usr/share/man/man1/sprof-profiler-report.1.gz").read_bytes())
    assert b".B sprof\\-profiler report\n" in page
    assert output_of("bash", "-c", '. "$0"; complete -p', root / "usr/share/bash-completion"
                     / "completions/sprof-profiler") == "complete -F _sprof sprof-profiler\n"
    unit = (root / "lib/systemd/system/sprof-profiler@.service").read_text()
    assert re.search(r"^ExecStart=.*exec /usr/bin/sprof-profiler ", unit, re.M)


def test_a_client_of_the_library(root):
    library = next(root.glob("usr/lib/*/libsprof.so")).parent
    flags = output_of("pkg-config", "--cflags", "--libs", "sprof", env={
        **os.environ, "PKG_CONFIG_SYSROOT_DIR": root, "PKG_CONFIG_PATH": library / "pkgconfig"})
    output_of("cc", TARGETS / "list_events.c", *flags.split(), f"-Wl,-rpath,{library}", "-o",
              root / "client")
    with open(SOURCE / "tests/streams/v1-wall.jsonl") as stream:
        assert '"load"' in output_of(root / "client", stdin=stream)


def test_every_command_and_the_readme(root):
    subprocess.run([sys.executable, "-m", "pytest", "test_every_command.py", "test_readme.py"],
                   env={**os.environ, "SPROF": root / "usr/bin/sprof-profiler"}, check=True,
                   cwd=SOURCE / "tests/e2e")
