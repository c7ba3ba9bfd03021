"""asyncio_work.py WORKLOAD LOOP IDLE_TASKS [ROUNDS]: prints "ready", works, and prints figures."""

import asyncio
import contextvars
import os
import runpy
import sys
import time

workload, flavour, idle_count = sys.argv[1], sys.argv[2], int(sys.argv[3])
rounds = int(sys.argv[4]) if len(sys.argv) > 4 else 1 << 60


async def idle():
    await asyncio.sleep(1000)


async def query():
    start = time.monotonic()
    await asyncio.sleep(0.3)
    return time.monotonic() - start


async def endpoint():
    return await asyncio.wait_for(asyncio.ensure_future(query()), 100)


async def planted():
    """Starts after a line of input."""
    await asyncio.to_thread(sys.stdin.readline)
    total = 0
    for _ in range(rounds):
        total += await asyncio.create_task(endpoint())
        await asyncio.sleep(0.02)
    print(f"seconds={total}")


async def nested_query(depth):
    return await (nested_query(depth - 1) if depth else query())


async def connection(queue, answers):
    while True:
        answers.put_nowait(await nested_query(await queue.get()))


async def woken():
    """As `planted`, but each query is made by one of many idle tasks, at a depth of its own."""
    queues, answers = [asyncio.Queue() for _ in range(2000)], asyncio.Queue()
    tasks = [asyncio.create_task(connection(queue, answers)) for queue in queues]
    await asyncio.to_thread(sys.stdin.readline)
    total = 0
    for depth, queue in enumerate(queues[::len(queues) // rounds][:rounds]):
        queue.put_nowait(depth)
        total += await answers.get()
    print(f"seconds={total}")
    for task in tasks:
        task.cancel()


def compute(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def blocking_callback():
    time.sleep(0.2)


async def blocking_handler():
    for _ in range(4):
        asyncio.get_running_loop().call_soon(int)
        if flavour == "asyncio":
            contextvars.copy_context().run(int)
        time.sleep(0.05)


async def short_steps():
    longest = 0
    for _ in range(60):
        start = time.monotonic()
        compute(0.005)
        await asyncio.sleep(0)
        longest = max(longest, time.monotonic() - start)
    return longest


async def blocks():
    await asyncio.sleep(0.2)
    longest = await short_steps()
    await blocking_handler()
    asyncio.get_running_loop().call_later(0.01, blocking_callback)
    await asyncio.sleep(0.4)
    print(f"longest_step={longest}")


def parse():
    end = time.monotonic() + 0.5
    while time.monotonic() < end:
        sum(range(300))
        sum(range(300))
        sum(range(300))
        sum(range(300))


async def varied_block():
    """No one line has half of the block, and its end is spent elsewhere."""
    await asyncio.sleep(0.2)
    parse()
    time.sleep(0.03)
    await asyncio.sleep(0.1)


async def endless_block():
    time.sleep(1000)


def make_chain(letter):
    """Two such chains have objects of the same sizes, so they take each other's addresses."""
    names = {"asyncio": asyncio, "TURNS": rounds}
    exec("""
def X4():
    for _ in range(TURNS): pass
async def X3(): X4(); await asyncio.sleep(0)
async def X2(): await X3()
async def X1(): await X2()
async def X0(): await asyncio.create_task(X1())
""".replace("X", letter), names)
    return names[f"{letter}0"], names[f"{letter}1"]


async def alternate(functions):
    while True:
        for function in functions:
            await function()


async def churn():
    """ROUNDS sets the length of a step."""
    parents, chains = zip(make_chain("a"), make_chain("b"))
    await asyncio.gather(alternate(chains), alternate(parents))


def in_child():
    time.sleep(0.3)
    os._exit(0)


async def forks():
    """The child inherits the idle tasks, and stays in the step that made it."""
    await asyncio.sleep(0.1)
    pid = os.fork()
    if pid == 0:
        in_child()
    await asyncio.to_thread(os.waitpid, pid, 0)


async def requests():
    """A few tasks come and go."""
    async def request():
        await asyncio.sleep(0)
    for _ in range(rounds):
        await asyncio.gather(*(request() for _ in range(4)))


async def stall():
    sys.argv[1:] = ["3"]
    runpy.run_path(os.path.join(os.path.dirname(__file__), "stall.py"))


async def main():
    tasks = [asyncio.create_task(idle()) for _ in range(idle_count)]
    await asyncio.sleep(0)
    print("ready", flush=True)
    await globals()[workload]()
    return tasks


def run():
    loop = __import__(flavour).new_event_loop()
    loop.set_exception_handler(lambda *_: None)
    loop.run_until_complete(main())


# As in a thread from 3.14 on, the loop is within a context even while it is idle.
contextvars.copy_context().run(run)
