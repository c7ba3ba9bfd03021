"""Does each kind of work that is named on the command line, for a short while."""

import importlib
import os
import random
import sqlite3
import sys
import threading
import time
import zlib

SECONDS = 0.2
NOISE = random.randbytes(1 << 16)


def repeat(step, seconds=SECONDS):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        step()


def count(_=None):
    for _ in range(3000):
        pass
    return 0


def compress():
    repeat(lambda: zlib.compress(NOISE))


def query():
    database = sqlite3.connect(":memory:")
    database.create_function("callback", 1, count)
    repeat(lambda: database.execute("select callback(1)").fetchall())


def sort():
    repeat(lambda: sorted(range(10), key=count))


def arrays():
    import numpy
    table = numpy.random.default_rng(1).random(1 << 16)
    repeat(lambda: numpy.sort(table))
    repeat(lambda: numpy.frompyfunc(count, 1, 1)(table[:10]))


def in_thread():
    """One thread after another, so that each takes over the memory of the last."""
    for turn in range(3):
        thread = threading.Thread(target=repeat, args=[count], name=f"turn {turn}")
        thread.start()
        thread.join()


def in_child():
    if os.fork() == 0:
        repeat(count)
        os._exit(0)
    os.wait()


def in_subinterpreter():
    module = "_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters"
    interpreters = importlib.import_module(module)
    guest = interpreters.create()
    interpreters.run_string(guest, f"import time\ndef guest(): time.sleep({SECONDS})\nguest()")
    interpreters.destroy(guest)


def contend():
    """One thread needs the GIL all the time, one hardly ever, and the main thread only waits."""
    data = NOISE * 16

    def compress_much():
        zlib.compress(data)

    threads = [threading.Thread(target=repeat, args=[step, 2 * SECONDS], name=step.__name__)
               for step in (count, compress_much)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


for name in sys.argv[1:]:
    globals()[name]()
