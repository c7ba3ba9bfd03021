"""Parks a thread in each of many kinds of call chain, and prints what Python says of them.

The one line of output maps each thread's name to its tid and its frames, leaf first, each as
[function, path, line, end_line, col, end_col]. It runs until its standard input ends.
"""

import asyncio
import ctypes
import functools
import gc
import itertools
import json
import operator
import os
import queue
import sys
import threading
import traceback

arrivals = queue.SimpleQueue()
gate = threading.Lock()
STEPS = (functools.partial(arrivals.put, None), gate.acquire)
CALL = operator.methodcaller("__call__")


def park():
    """Both steps run from C, so the frame no longer moves once it has announced itself."""
    list(map(CALL, STEPS))


class Outer:
    class Inner:
        def __init__(self, last=False):
            if last:
                self.attribute

        @property
        def attribute(self):
            return (lambda: [park() for _ in "x"])()


def methods():
    for turn in range(100):  # enough for the call to be specialised
        Outer.Inner(turn == 99)


def café():
    функция()


def функция():
    名前 = 𠮷野家
    名前()


def 𠮷野家():
    park()


def scripts():
    exec(compile("café()", "/tmp/ünï/目录/🐍.py", "exec"))


def generators():
    def inner():
        yield park()

    def outer():
        yield from inner()

    for _ in (sum(outer()) for _ in "x"):
        pass


def coroutines():
    async def items():
        await asyncio.sleep(0)
        yield park()

    async def main():
        async for _ in items():
            pass

    asyncio.run(main())


def callback():
    sorted([1],
           key=lambda _: park())


def recursion(depth=900):
    return recursion(depth - 1) if depth else park()


def large():
    source = "x = 1\n" * 5000 + "\n" * 70000 + "(" + " " * 300 + "park\n(\n))"
    exec(compile(source, "large", "exec"))


def altered(**changes):
    def function():
        park()

    function.__code__ = function.__code__.replace(**changes)
    function()


def renamed(name):
    fields = ["co_name", "co_qualname"] if sys.version_info >= (3, 11) else ["co_name"]
    altered(**dict.fromkeys(fields, name))


def long_name():
    renamed("é" * 30000)


def subclass_name():
    renamed(type("Name", (str,), {})("not a plain ştring"))


def invalid_name():
    altered(co_filename="nul\0 and \udc80")


def no_lines():
    altered(co_linetable=b"")


def finalizer():
    class Cycle:
        def __del__(self):
            park()

    cycle = Cycle()
    cycle.itself = cycle
    del cycle
    gc.collect()


def own_dict():
    """Moves the attributes of the thread object out of its class's shared layout."""
    vars(threading.current_thread()).update({f"extra{n}": n for n in range(50)})
    threading.current_thread().name = "a long näme, and ☃"
    park()


def describe(frame, line):
    code = frame.f_code
    place = (line, None, None, None)
    if hasattr(code, "co_positions"):
        place = next(itertools.islice(code.co_positions(), frame.f_lasti // 2, None), [None] * 4)
    return [getattr(code, "co_qualname", code.co_name), code.co_filename, *place]


def start_c_thread():
    libc = ctypes.CDLL(None)
    libc.pthread_create(ctypes.byref(ctypes.c_ulong()), None, libc.pause, None)


def main():
    gc.disable()
    gate.acquire()
    start_c_thread()
    threads = []
    for chain in (methods, scripts, generators, coroutines, callback, recursion, large, long_name,
                  subclass_name, invalid_name, no_lines, own_dict, finalizer):
        threads.append(threading.Thread(target=chain, name=chain.__name__, daemon=True))
        threads[-1].start()
        arrivals.get()
    tops = sys._current_frames()
    print(json.dumps({thread.name: {
        "tid": thread.native_id,
        "frames": [describe(*step) for step in traceback.walk_stack(tops[thread.ident])],
    } for thread in threads}), flush=True)
    os.read(0, 1)
    os._exit(0)


main()
