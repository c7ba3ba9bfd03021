"""Keeps making threads, children and new code until its input ends."""

import itertools
import select
import subprocess
import sys
import threading

for serial in itertools.count():
    scope = {}
    source = f"def work_{serial}():\n    return sum(i * i for i in range(30000))\n"
    exec(compile(source, f"generated_{serial}.py", "exec"), scope)
    thread = threading.Thread(target=scope[f"work_{serial}"], name=f"worker {serial}")
    thread.start()
    subprocess.run(["sh", "-c", "sleep 0.005; ls /usr/bin"], stdout=subprocess.DEVNULL)
    thread.join()
    if select.select([sys.stdin], [], [], 0.01)[0]:
        break
