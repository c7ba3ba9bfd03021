"""Runs compilers for a guest, at the request of its host-tool."""

import marshal
import os
import re
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

TOOLS = Path(os.environ.get("SPROF_TEST_TOOLS", "/var/tmp/sprof-tools"))
DEBIAN_ARCHES = {"x86_64": "amd64", "aarch64": "arm64"}
NAMES = ["cc", "gcc", "g++", "musl-gcc", "go", "strip", "ld.gold", "ld.lld"]


class HostTools:
    """`files` is the host's copy of the guest's /sprof, and `root` that of its system."""

    def __init__(self, arch: str, root: Path, files: Path) -> None:
        self.arch, self.root, self.files = arch, root, files

    def command(self, name: str, scratch: Path) -> list[str]:
        prefix = f"{self.arch}-linux-gnu-"
        if name == "go":
            return ["env", f"GOARCH={DEBIAN_ARCHES[self.arch]}", "CGO_ENABLED=0",
                    "GOTOOLCHAIN=local", f"GOPATH={scratch}",
                    f"GOCACHE={tempfile.gettempdir()}/sprof-go-cache-{os.getuid()}",
                    str(TOOLS / "programs/bin/go")]
        if name == "musl-gcc":
            specs = (self.root / f"usr/lib/{self.arch}-linux-musl/musl-gcc.specs").read_text()
            (scratch / "specs").write_text(specs.replace("/usr/", f"{self.root}/usr/"))
            return [prefix + "gcc", f"-specs={scratch}/specs"]
        if name == "strip":
            return [prefix + name]
        # A cross compiler does not look for lld on the PATH.
        (scratch / "ld.lld").symlink_to(shutil.which("ld.lld") or "missing")
        return [prefix + ("g++" if name == "g++" else "gcc"), f"-B{scratch}",
                f"-ffile-prefix-map={self.files}=/sprof"]

    def run(self, name: str, arguments: list[str],
            inputs: dict[str, bytes]) -> tuple[int, bytes, bytes]:
        """Returns the exit status, the messages, and the file that -o names."""
        if "-o" not in arguments[:-1]:
            return 2, f"{name}: in a guest, it needs -o FILE\n".encode(), b""
        with tempfile.TemporaryDirectory() as folder:
            scratch, words = Path(folder), []
            for before, word in zip(["", *arguments], arguments):
                if before == "-o":
                    words.append(f"{scratch}/product")
                elif word in inputs and not word.startswith(("/sprof/src/", "/sprof/tests/")):
                    words.append(f"{scratch}/{Path(word).name}")
                    Path(words[-1]).write_bytes(inputs[word])
                else:
                    word = re.sub("^-I/opt/", f"-I{self.root}/opt/", word)
                    words.append(re.sub("^(-I)?/sprof/", rf"\1{self.files}/", word))
            result = subprocess.run([*self.command(name, scratch), *words], cwd=self.files,
                                    stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
            product = b"" if result.returncode else (scratch / "product").read_bytes()
            return result.returncode, result.stdout, product

    def serve(self, connection: socket.socket) -> None:
        """Until the guest is turned off."""
        with connection, connection.makefile("rb") as requests:
            while requests.peek(1):
                connection.sendall(marshal.dumps(self.run(*marshal.load(requests))))
