"""Leaves tasks in every kind of wait, prints what asyncio says of them, and stays at rest.

The name of a task that has a parent starts with that parent's and a slash. A name ends in "+" if
the task waits only for its children. The argument is "asyncio", "uvloop" or "python", which uses
the tasks and futures that are written in Python.
"""

import asyncio
import contextlib
import gc
import json
import sys
import threading
import types

FLAVOUR = sys.argv[1]
kept, loops = [], []
if FLAVOUR == "python" and sys.version_info >= (3, 14):  # which keeps track of the two kinds apart
    for home in asyncio, asyncio.tasks:
        home.current_task = asyncio.tasks._py_current_task
    asyncio.all_tasks = lambda loop: (asyncio.tasks._py_all_tasks(loop)
                                      | asyncio.tasks._c_all_tasks(loop))


def new_loop():
    loop = __import__("uvloop" if FLAVOUR == "uvloop" else "asyncio").new_event_loop()
    if FLAVOUR == "python":
        loop.set_task_factory(lambda loop, coro, **options:
                              asyncio.tasks._PyTask(coro, loop=loop, **options))
        loop.create_future = lambda: asyncio.futures._PyFuture(loop=loop)
    loops.append(loop)
    return loop


def start(name, coroutine, group=asyncio):
    kept.append(group.create_task(coroutine))
    kept[-1].set_name(name)
    return kept[-1]


async def query():
    await asyncio.sleep(1000)


def child(name, group=asyncio):
    return start(f"{asyncio.current_task().get_name()}/{name}", query(), group)


async def recurse(depth):
    await (recurse(depth - 1) if depth else query())


class Delegating:
    def __await__(self):
        yield from query().__await__()


class Yielding:
    def __await__(self):
        future = asyncio.get_running_loop().create_future()
        future._asyncio_future_blocking = True
        for _ in (number for number in range(2)):  # a generator that is not awaited
            yield future


@types.coroutine
def legacy():
    yield from query()


async def rows():
    yield 1
    await query()


async def slow_to_close():
    try:
        yield 1
    finally:
        await query()


@contextlib.asynccontextmanager
async def connection():
    await query()
    yield


async def iterates():
    async for _ in rows():
        pass


async def advances():
    generator = rows()
    while True:
        await anext(generator, None)


async def closes():
    generator = slow_to_close()
    await generator.asend(None)
    await generator.aclose()


async def enters():
    async with connection():
        pass


async def calls(function):
    await function()


async def completes():
    for result in asyncio.as_completed([child("a"), child("b")]):
        await result


async def grouped(stays_in_body):
    async with asyncio.TaskGroup() as group:
        child("a", group)
        child("b", group)
        if stays_in_body:
            await query()


async def leaves_child_behind():
    task = start("abandoned", query())
    await asyncio.wait([task], timeout=0)
    await query()


class Subclass(asyncio.Task):
    def __hash__(self):
        return 7


def start_tasks(loop):
    kept.append(loop.create_task(query()))
    start("né 任务", recurse(40))
    start("done", asyncio.sleep(0))
    for function in Delegating, Yielding, legacy:
        start(function.__name__, calls(function))
    for function in iterates, advances, closes, enters, leaves_child_behind:
        start(function.__name__, function())
    kept.append(Subclass(query(), name="subclass"))
    if sys.version_info >= (3, 12):
        kept.append(asyncio.Task(query(), loop=loop, name="eager", eager_start=True))
    if sys.version_info >= (3, 11):
        start("group+", grouped(False))
        start("group body", grouped(True))
    start("as_completed+", completes())
    for name, function in {
        "direct+": lambda: child("a"),
        "nested+": lambda: start("nested+/middle+", calls(lambda: child("a"))),
        "gather+": lambda: asyncio.gather(child("a"), child("b")),
        "gather many+": lambda: asyncio.gather(*map(child, range(100))),
        "gather mixed": lambda: asyncio.gather(child("a"), loop.create_future()),
        "gather futures": lambda: asyncio.gather(loop.create_future()),
        "wait+": lambda: asyncio.wait([child("a"), child("b")], timeout=1000),
        "wait mixed": lambda: asyncio.wait([child("a"), loop.create_future()]),
        "wait_for+": lambda: asyncio.wait_for(child("a"), 1000),
        "wait_for future": lambda: asyncio.wait_for(loop.create_future(), 1000),
        "shield+": lambda: asyncio.shield(child("a")),
        "all+": lambda: asyncio.wait_for(asyncio.shield(asyncio.gather(child("a"))), 1000),
        "second waiter": lambda: next(task for task in kept if task.get_name() == "direct+/a"),
    }.items():
        start(name, calls(function))


def chain_of(awaitable):
    """Leaf first."""
    frames = []
    while awaitable is not None:
        for frame, awaited in ("cr_frame", "cr_await"), ("gi_frame", "gi_yieldfrom"), \
                              ("ag_frame", "ag_await"):
            if hasattr(awaitable, frame):
                frame = getattr(awaitable, frame)
                frames.insert(0, [frame.f_code.co_name, frame.f_code.co_filename, frame.f_lineno])
                awaitable = getattr(awaitable, awaited)
                break
        else:
            is_wrapper = any(word in type(awaitable).__name__
                             for word in ("wrapper", "async_generator_", "anext"))
            awaitable = gc.get_referents(awaitable)[0] if is_wrapper else None
    return frames


async def settle(function):
    function()
    for _ in range(20):
        await asyncio.sleep(0)


def run_in_thread(name, function, stays):
    loop, is_settled = new_loop(), threading.Event()

    def run():
        loop.run_until_complete(settle(function))
        is_settled.set()
        if stays:
            loop.run_forever()
    thread = threading.Thread(target=run, name=name, daemon=True)
    thread.start()
    is_settled.wait() if stays else thread.join()


def block():
    tasks = {task.get_name(): chain_of(task.get_coro())
             for loop in loops for task in asyncio.all_tasks(loop)}
    print(json.dumps(tasks), flush=True)
    sys.stdin.read()


async def blocks():
    start("not started", query())
    block()


async def main():
    await settle(lambda: start_tasks(asyncio.get_running_loop()))
    asyncio.current_task().set_name("running")
    await blocks()


run_in_thread("second", lambda: start("in a thread", query()), stays=True)
run_in_thread("ended", lambda: start("of an ended thread", query()), stays=False)
new_loop().run_until_complete(main())
