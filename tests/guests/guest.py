"""A Debian guest with this build of sprof, in QEMU, under software emulation and with no network.

In it, /sprof holds src/, tests/, schemas/ and build/. What it writes is lost when it ends.
"""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import IO

from host_tools import DEBIAN_ARCHES, NAMES, TOOLS, HostTools

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parents[1]
BUILD = Path(os.environ.get("SPROF_BUILD", SOURCE / "build")).resolve()
PRODUCTS = ["sprof", ".libs/sprof-heap.so", "sprof-heap-attached.so", "unit-tests",
            "recorder-tests", "describe", "sprof-static"]
TEST_FILES = sorted(set(re.findall(r"\w+\.py", (HERE / "selection").read_text())))
# Each instruction takes 4 ns, whatever the host's load. Two CPUs would then stall each other.
STEADY_CLOCK = ["-icount", "shift=2"]

MACHINES = {
    "x86_64": ("-M q35 -cpu Nehalem", "ttyS0"),
    # The architecture's own algorithm for pointer authentication is slow to emulate.
    "aarch64": ("-M virt -cpu max,pauth-impdef=on,sve=off", "ttyAMA0"),
}


class Guest:
    def __init__(self, arch: str) -> None:
        self.arch = arch
        self.system = TOOLS / f"guest-{arch}"
        self.build = BUILD if arch == "x86_64" else BUILD / arch

    def prepare(self) -> None:
        """Installs the system and builds sprof for it, where they are not up to date."""
        subprocess.run([HERE / "install-system", DEBIAN_ARCHES[self.arch], self.system], check=True)
        command: list[str | Path] = [HERE / "cross-compile", self.system / "root", self.build]
        if self.build == BUILD:
            command = ["make", "--silent", "-C", BUILD, *PRODUCTS]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)

    def _gather(self, files: Path, job: str, extras: Sequence[Path]) -> None:
        for folder in "src", "tests", "schemas", "docs":
            shutil.copytree(SOURCE / folder, files / folder)
        for folder in "bin", "build/.libs", "extra":
            (files / folder).mkdir(parents=True)
        for product in PRODUCTS:
            shutil.copy(self.build / product, files / "build" / product)
        # A guest has no javac.
        for classes in BUILD.glob("test-targets/java-*"):
            shutil.copytree(classes, files / "build/test-targets" / classes.name)
        for extra in extras:
            shutil.copy(extra, files / "extra")
        for name in NAMES:
            (files / "bin" / name).symlink_to("../tests/guests/host-tool")
        (files / "bin/configured").symlink_to("../tests/guests/configured")
        (files / "bin/sprof").symlink_to("../build/sprof")
        (files / "job").write_text(job + "\n")
        # Guests would take seconds to compile the tests, and again for each configuration.
        subprocess.run([sys.executable, "-m", "pytest", "--collect-only", *TEST_FILES],
                       cwd=files / "tests/e2e", check=True, stdout=subprocess.DEVNULL,
                       env={**os.environ, "PYTHONDONTWRITEBYTECODE": ""})
        subprocess.run(["chmod", "-R", "a+rX,u+w", files], check=True)

    def _qemu(self, work: Path, port: int, cpus: int) -> list[str]:
        machine, console = MACHINES[self.arch]
        start = "mount /dev/nvme0n2 /sprof; exec /sprof/tests/guests/init"
        start = "mount -t devtmpfs none /mnt; " + start.replace("/dev/", "/mnt/")
        return [
            f"qemu-system-{self.arch}", *machine.split(), "-smp", str(cpus), "-m", "3G",
            "-accel", "tcg", *(STEADY_CLOCK if cpus == 1 else []),
            "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot", "-serial", "stdio",
            "-kernel", f"{self.system}/kernel",
            "-append", f"console={console} quiet panic=-1 no_timer_check root=/dev/nvme0n1 "
                       f'rootwait rw init=/bin/sh -- -c "{start}"',
            "-drive", f"id=system,if=none,format=raw,snapshot=on,file={self.system}/system.img",
            "-drive", f"id=files,if=none,format=raw,cache=unsafe,file={work}/files.img",
            "-device", "nvme,serial=sprof",
            "-device", "nvme-ns,drive=system", "-device", "nvme-ns,drive=files",
            "-device", "virtio-serial-pci,max_ports=3",
            "-chardev", f"file,id=status,path={work}/status",
            "-chardev", f"socket,id=tools,fd={port}",
            "-device", "virtserialport,nr=1,chardev=status",
            "-device", "virtserialport,nr=2,chardev=tools",
        ]

    def run(self, job: str, timeout: float, output: IO[bytes] | None = None,
            extras: Sequence[Path] = (), cpus: int = 1) -> int:
        """Boots, runs a bash script as root in /sprof, and returns its exit status."""
        with tempfile.TemporaryDirectory(prefix="sprof-guest-") as folder:
            work = Path(folder)
            self._gather(work / "files", job, extras)
            subprocess.run(["/usr/sbin/mke2fs", "-q", "-t", "ext4", "-O", "^has_journal", "-d",
                            work / "files", work / "files.img", "2G"],
                           check=True, stdout=subprocess.DEVNULL)
            ours, theirs = socket.socketpair()
            tools = HostTools(self.arch, self.system / "root", work / "files")
            threading.Thread(target=tools.serve, args=[ours], daemon=True).start()
            with theirs:
                subprocess.run(self._qemu(work, theirs.fileno(), cpus), check=True, timeout=timeout,
                               stdin=subprocess.DEVNULL, stdout=output, pass_fds=[theirs.fileno()])
            return int((work / "status").read_text() or 1)
