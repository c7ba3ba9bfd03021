"""Threads that wait for each kind of lock. It prints their ids by name, then waits for input."""

import concurrent.futures
import json
import logging
import queue
import sys
import threading
import time

db_lock, first, second = threading.RLock(), threading.RLock(), threading.RLock()
orphan, plain, guarded = threading.RLock(), threading.Lock(), threading.Condition()
done, jobs, simple = threading.Event(), queue.Queue(), queue.SimpleQueue()
handler = logging.StreamHandler()
threads = {}


def start(name, function, *arguments):
    threads[name] = threading.Thread(target=function, args=arguments, name=name, daemon=True)
    threads[name].start()


def enter(lock):
    with lock:
        pass


def hold(ready, *locks):
    for lock in locks:
        lock.acquire()
    ready.set()
    time.sleep(1000)


def cross(barrier, mine, other):
    with mine:
        barrier.wait()
        enter(other)


def at_rest():
    class Derived(type(db_lock)):
        pass

    ready, barrier = threading.Event(), threading.Barrier(2)
    unnamed, derived = threading.Lock(), Derived()
    start("holder", hold, ready, db_lock, plain, unnamed, derived, guarded, handler)
    ready.wait()
    start("with", enter, db_lock)
    start("acquire", lambda: db_lock.acquire())
    start("timed", lambda: db_lock.acquire(timeout=1000))
    start("derived", enter, derived)
    start("guarded", enter, guarded)
    start("logging", handler.handle, logging.makeLogRecord({}))
    start("plain", enter, plain)
    for name in "unnamed_1", "unnamed_2":
        start(name, enter, unnamed)
    for name in "event_1", "event_2":
        start(name, lambda: done.wait())
    start("queue", lambda: jobs.get())
    start("simple", lambda: simple.get())
    start("future", concurrent.futures.Future().result)
    start("join", threads["holder"].join)
    start("join_main", threading.main_thread().join)
    start("left", cross, barrier, first, second)
    start("right", cross, barrier, second, first)
    abandon = threading.Event()
    start("orphan", lambda: (abandon.wait(), orphan.acquire()))
    ended = threading.Thread(target=orphan.acquire)
    ended.start()
    ended.join()
    abandon.set()


def spin(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def hold_long():
    time.sleep(0.016)


def hold_briefly():
    time.sleep(0.001)


def take_turns(function):
    while True:
        with db_lock:
            function()
        time.sleep(0.001)


def contend():
    start("long", take_turns, hold_long)
    start("brief", take_turns, hold_briefly)


def renew():
    """A new lock often gets the semaphore of one that was freed, and not its address."""
    kept = []
    while True:
        lock = threading.Lock()
        lock.acquire()
        lock.acquire(timeout=0.002)
        del lock
        done.wait(0.002)
        kept.append(threading.Lock() if len(kept) % 2 else None)


def reuse():
    start("renew", renew)


def share_gil():
    start("one", spin, 1000)
    start("two", spin, 1000)


def own_gil():
    """Two threads share the GIL of a new interpreter, while a third has the main one."""
    import _interpreters
    code = ("import threading\n"
            "def guest():\n"
            "    while True: pass\n"
            "threading.Thread(target=guest).start()\n"
            "guest()\n")
    start("host", _interpreters.run_string, _interpreters.create(), code)
    start("main", spin, 1000)


globals()[sys.argv[1]]()
print(json.dumps({name: thread.native_id for name, thread in threads.items()}), flush=True)
sys.stdin.read()
