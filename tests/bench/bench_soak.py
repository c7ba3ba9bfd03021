"""Ten minutes of rotation (or $SOAK_SECONDS) on a target that keeps making new things."""

import gzip
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from common import Row
from harness import SPROF, TARGETS

SECONDS = int(os.environ.get("SOAK_SECONDS", 600))


def usage(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmRSS:")[2].split()[0]) / 1024, len(os.listdir(f"/proc/{pid}/fd"))


def samples_of(path, tid):
    return sum(entry["count"] for record in map(json.loads, gzip.open(path))
               if record.get("scope") == "window"
               for entry in record["entries"] if entry["tid"] == tid)


def run():
    with tempfile.TemporaryDirectory() as folder, \
            subprocess.Popen(["/usr/bin/python3", TARGETS / "restless.py"],
                             stdin=subprocess.PIPE) as target:
        profiler = subprocess.Popen([SPROF, "--children", "--rotate", "10", "-d", str(SECONDS),
                                     "-o", f"{folder}/prof-%Y%m%d-%H%M%S.jsonl.gz",
                                     "--pid", str(target.pid)])
        readings = []
        for _ in range(SECONDS - 2):
            time.sleep(1)
            readings.append(usage(profiler.pid))
        assert profiler.wait() == 0
        files = list(Path(folder).iterdir())
        counted = sum(samples_of(path, target.pid) for path in files)

    fifth = len(readings) // 5
    early, early_fds = map(statistics.median, zip(*readings[fifth:2 * fifth]))
    late, late_fds = map(statistics.median, zip(*readings[-fifth:]))
    yield Row(f"{SECONDS} s rotating every 10 s: second fifth against last",
              f"{early:.1f} and {late:.1f} MB, {early_fds:.0f} and {late_fds:.0f} descriptors",
              "flat", late <= 1.1 * early and late_fds <= early_fds + 8)
    yield Row(f"The main thread's samples over {len(files)} files",
              f"{counted:,} of {SECONDS * 1000:,}", "none lost", counted == SECONDS * 1000)
