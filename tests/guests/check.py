"""make check-guests: runs the tests in a guest of each architecture, side by side.

With --prepare, it only installs and builds. With --quick, it leaves out the runtimes other than
Python and Go.
"""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from guest import BUILD, MACHINES, SOURCE, Guest

IS_QUICK = sys.argv[1:] == ["--quick"]
TIMEOUT_SECONDS = 900 if IS_QUICK else 2400


def prepare_job(arch: str) -> str:
    if IS_QUICK or arch != "aarch64":
        return "tests/guests/suite"
    subprocess.run([sys.executable, "-B", "-c", "import runtimes as r; "
                    "r.java_classes(r.Runtime('java', 'system').script)"],
                   cwd=SOURCE / "tests/e2e", check=True)
    return "tests/guests/suite && tests/guests/runtimes"


def check(arch: str) -> bool:
    guest = Guest(arch)
    guest.prepare()
    log = BUILD / f"guest-{arch}.log"
    print(f"Testing on {arch}; the console is in {log}", flush=True)
    with open(log, "wb") as console:
        try:
            passed = guest.run(prepare_job(arch), TIMEOUT_SECONDS, console) == 0
        except subprocess.TimeoutExpired:
            console.write(f"\nThe guest was ended after {TIMEOUT_SECONDS} s.\n".encode())
            passed = False
    print(f"\n{log.read_text(errors='replace')}{arch}: {'passed' if passed else 'FAILED'}")
    return passed


if __name__ == "__main__":
    with ThreadPoolExecutor() as pool:
        if sys.argv[1:] == ["--prepare"]:
            list(pool.map(Guest.prepare, map(Guest, MACHINES)))
            sys.exit()
        sys.exit(not all(list(pool.map(check, MACHINES))))
