"""An interactive bash in a private tmux server, to type into and to read the screen of."""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import tempfile
from pathlib import Path

from harness import SPROF, tool, wait_for


class Terminal:
    def __init__(self, folder):
        # A socket's path must be short.
        self.home = tempfile.TemporaryDirectory()
        self.client = [tool("tmux"), "-u", "-f", os.devnull, "-S", f"{self.home.name}/socket"]
        # Without SHELL, tmux takes the account's, which may be nologin.
        self.environment = {**os.environ, "LC_ALL": "C.UTF-8", "HISTFILE": "", "SHELL": "/bin/sh",
                            "INPUTRC": os.devnull, "PATH": f"{SPROF.parent}:{os.environ['PATH']}"}
        self.tmux("new-session", "-d", "-x", 100, "-y", 30, "-c", folder,
                  "env", "TERM=screen", "PS1=[$?] ", "bash", "--norc")
        self.session = int(self.ask("pane_pid"))
        self.expect(r"^\[0\]")

    def tmux(self, *arguments, check=True):
        return subprocess.run([*self.client, *map(str, arguments)], env=self.environment,
                              check=check, capture_output=True, encoding="utf-8").stdout

    def ask(self, variable):
        return self.tmux("display-message", "-p", f"#{{{variable}}}").strip()

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def type(self, text):
        self.press("-l", text)

    def enter(self, line):
        self.type(line + "\n")

    def top(self, *arguments, then=""):
        """Starts sprof top on a cleared screen."""
        self.enter(rf"printf '\33[H\33[J'; sprof top {shlex.join(map(str, arguments))} {then}")

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def expect(self, pattern, absent=None):
        """Waits for a screen that matches one pattern and not the other, and returns the match."""
        def look():
            screen = self.screen()
            return not (absent and re.search(absent, screen)) and re.search(pattern, screen, re.M)

        try:
            return wait_for(look, timeout=30)
        except AssertionError:
            raise AssertionError(f"no {pattern!r} on this screen:\n{self.screen()}") from None

    def expect_prompt(self, status):
        """Also checks that the terminal is as it was, and returns the screen."""
        screen = self.expect(rf"\[{status}\]\s*\Z").string
        assert (self.ask("alternate_on"), self.ask("cursor_flag")) == ("0", "1")
        return screen

    def processes(self, name=None):
        """The live ones of the shell's session, as a state by pid."""
        found = {}
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                start, _, rest = stat.read_text(errors="replace").rpartition(") ")
                state, _, _, session = rest.split()[:4]
                if int(session) == self.session and state != "Z":
                    if name in (None, start.partition("(")[2]):
                        found[int(stat.parent.name)] = state
        return found

    def close(self):
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.tmux("kill-server", check=False)
        self.home.cleanup()
