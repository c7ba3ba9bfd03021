"""Work for the garbage collector. The argument names the scene."""

import gc
import os
import sys
import threading
import time

began, collecting = 0, 0


def measure(phase, info):
    global began, collecting
    if phase == "start":
        began = time.thread_time()
    else:
        collecting += time.thread_time() - began


def allocate():
    kept = [[] for _ in range(100_000)]
    for item in kept[::2]:
        item.append(item)


def spin():
    while True:
        pass


def share():
    """Prints the collector's share of its time, beside a thread that never collects."""
    threading.Thread(target=threading.Event().wait, daemon=True).start()
    gc.callbacks.append(measure)
    start = time.thread_time()
    while time.thread_time() < start + 0.5:
        allocate()
    print(f"share={collecting / (time.thread_time() - start)}", file=sys.stderr)
    os._exit(0)


def pause():
    print("ready", flush=True)
    sys.stdin.read()
    os._exit(0)


class Cycle:
    def __init__(self):
        self.me = self

    def __del__(self):
        sorted([1], key=lambda _: pause())


def callback(phase, info):
    if phase == "stop":
        pause()


def collect():
    """The other threads have collected before, so their stacks hold what that leaves behind."""
    def after_collecting(function):
        garbage = [[] for _ in range(100)]
        garbage.append(garbage)
        del garbage
        gc.collect()
        collected.release()
        function()

    collected = threading.Semaphore(0)
    for function in spin, threading.Event().wait:
        threading.Thread(target=after_collecting, args=[function], daemon=True).start()
        collected.acquire()
    if sys.argv[1] == "finalizer":
        Cycle()
    else:
        gc.callbacks.append(callback)
    gc.collect()


def fork():
    """The child has no collecting thread, but its interpreter says that it collects."""
    class Stuck(Cycle):
        def __del__(self):
            entered.set()
            threading.Event().wait()

    entered = threading.Event()
    gc.disable()
    Stuck()
    threading.Thread(target=gc.collect, daemon=True).start()
    entered.wait()
    if os.fork() == 0:
        print(os.getpid(), flush=True)
        spin()
    os.wait()


{"share": share, "fork": fork}.get(sys.argv[1], collect)()
