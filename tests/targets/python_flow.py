"""Python under unusual control flow. usage: python_flow.py SCENARIO"""

import asyncio
import ctypes
import os
import sys
import time


def compute(seconds=0.3):
    end = time.process_time() + seconds
    while time.process_time() < end:
        total = 0
        for i in range(20000):
            total += i & 3


def key(_):
    time.sleep(0.2)
    compute()


def sort():
    sorted([1], key=key)


def in_child():
    key(None)
    os._exit(0)


def fork():
    """The C library's, so CPython does not know."""
    if ctypes.PyDLL(None).fork() == 0:
        in_child()
    os.wait()


async def inner():
    try:
        await asyncio.sleep(60)
    except asyncio.CancelledError:
        key(None)


async def middle():
    await inner()


async def outer():
    await middle()


async def cancel():
    task = asyncio.create_task(outer())
    await asyncio.sleep(0)
    task.cancel()
    await task


def throw():
    asyncio.run(cancel())


def sorting_generator():
    yield sorted([1], key=key)


def delegating_generator():
    yield from sorting_generator()


def generators():
    for _ in delegating_generator():
        pass


def greenlets():
    import greenlet

    def start_another():
        greenlet.greenlet(sort).switch()

    greenlet.greenlet(start_another).switch()


def compiled():
    import numba

    @numba.njit
    def kernel(count):
        total = 0.0
        for i in range(count):
            total += (i * 0.5) ** 0.3
        return total

    def call_kernel():
        end = time.process_time() + 0.4
        while time.process_time() < end:
            kernel(100000)

    kernel(1)
    print("ready", flush=True)
    sys.stdin.read()
    call_kernel()


globals()[sys.argv[1]]()
