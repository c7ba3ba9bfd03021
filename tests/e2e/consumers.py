"""Loads exports with the programs that they are meant for."""

import base64
import contextlib
import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from browser import Browser
from harness import TOOL_ENV, TOOL_PATH, TOOLS, missing, tool, wait_for

DEBIAN_FLAMEGRAPH = Path("/usr/share/perl5/Devel/NYTProf/flamegraph.pl")


def run(*command, **options):
    options = {"capture_output": True, "text": True, "check": True, "env": TOOL_ENV, **options}
    return subprocess.run(list(map(str, command)), **options)


def pprof(path, *options):
    """The output of pprof, which must find nothing to complain of."""
    built = shutil.which("pprof", path=str(TOOLS / "programs/bin"))
    command = [built] if built else [tool("go"), "tool", "pprof"]
    result = run(*command, "-symbolize=local", *options, path, env={**TOOL_ENV, "CGO_ENABLED": "0"})
    assert not result.stderr.replace("Main binary filename not available.", "").strip()
    return result.stdout


def pprof_top(path, unit, *options):
    """{function: (flat, cumulative)}, in that unit."""
    text = pprof(path, "-top", "-nodefraction=0", f"-unit={unit}", *options)
    rows = re.findall(r"^ *([\d.]+)\S* +\S+% +\S+% +([\d.]+)\S* +\S+% +(.+)$", text, re.M)
    return {name: (float(flat), float(total)) for flat, total, name in rows}


def flamegraph(collapsed):
    """{frame: samples} from the titles in the picture."""
    script = shutil.which("flamegraph.pl", path=TOOL_PATH) or DEBIAN_FLAMEGRAPH
    if not Path(script).exists():
        missing("flamegraph.pl")
    result = run(tool("perl"), script, "--minwidth", "0", input=collapsed)
    assert not result.stderr
    return {name: int(count.replace(",", "")) for name, count
            in re.findall(r"<title>(.*?) \(([\d,]+) samples, [\d.]+%\)</title>", result.stdout)}


def gprof2dot(path):
    """{function: (total, self)}, in percent."""
    result = run(tool("gprof2dot"), "-f", "json", "-n0", "-e0", path)
    nodes = re.findall(r'label="(?:[^"]*\\n)??([^"\\]*)\\n([\d.]+)%\\n\(([\d.]+)%\)', result.stdout)
    return {name: (float(total), float(own)) for name, total, own in nodes}


def speedscope_release():
    release = TOOLS / "npm/node_modules/speedscope/dist/release"
    return release if release.exists() else missing("speedscope")


def speedscope(path):
    """The text of speedscope's table of functions, with | between its cells."""
    script = path.with_suffix(".js")
    script.write_text(f"speedscope.loadFileFromBase64({json.dumps(path.name)}, "
                      f"'{base64.b64encode(path.read_bytes()).decode()}')")
    page = f"file://{speedscope_release()}/index.html#localProfilePath={script}&view=sandwich"
    with contextlib.closing(Browser(self_contained=False)) as browser:
        browser.call("goto", page)
        # The rows come after the table, once it knows its height.
        browser.call("waitForSelector", "tr:has-text('%)')")
        return re.sub(r"(<[^>]*>)+", "|", browser.call("evaluate", "document.body.innerHTML"))


@contextlib.contextmanager
def firefox_profiler(path):
    """Yields a function that asks the Firefox Profiler's command line, and returns its JSON."""
    program = tool("profiler-cli")
    # Not beside the profile: the folder holds a socket, whose path must be short.
    with tempfile.TemporaryDirectory() as folder:
        def call(*arguments):
            return run(program, *arguments, check=False,
                       env={**TOOL_ENV, "PROFILER_CLI_SESSION_DIR": folder})

        def ask(*arguments):
            result = call(*arguments, "--json", "--session", "test")
            assert result.returncode == 0, result.stderr
            return json.loads(result.stdout)

        try:
            loaded = call("load", path, "--session", "test")
            # It waits only half a second for its daemon, which goes on starting.
            if "did not become ready" in loaded.stderr:
                wait_for(lambda: call("status", "--session", "test").returncode == 0)
            else:
                assert loaded.returncode == 0, loaded.stderr
            yield ask
        finally:
            call("stop", "--all")


def firefox_tree(ask, *options):
    """{(root, ..., function): total} from the call tree."""
    def paths(node, above):
        for child in node["children"]:
            path = (*above, child["name"])
            yield path, child["totalSamples"]
            yield from paths(child, path)

    return dict(paths(ask("thread", "samples-top-down", *options)["regularCallTree"], ()))
