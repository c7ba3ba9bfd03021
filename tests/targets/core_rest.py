"""Comes to rest in named threads and in tasks. With an argument, it crashes instead."""

import asyncio
import sys
import threading


def hold(label, count):
    sorted([1], key=lambda _: threading.Event().wait())


def crash(address):
    import ctypes
    ctypes.string_at(address)


async def query():
    await asyncio.sleep(3600)


async def serve():
    task = asyncio.create_task(query(), name="request")
    await asyncio.sleep(0)
    print("ready", flush=True)
    await task


threading.Thread(target=hold, args=("größe", 42), name="wörker", daemon=True).start()
if sys.argv[1:]:
    print("ready", flush=True)
    crash(len(input()) + 16)
asyncio.run(serve())
