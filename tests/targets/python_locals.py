"""Threads that wait in frames with variables. It prints what repr() says of those, by function."""
# flake8: noqa: F841

import json
import math
import random
import struct
import sys
import threading
import time
import types

expected = {}
arrived = threading.Semaphore(0)


class Point:
    def __repr__(self):
        return f"<Point at {id(self):#x}>"


class list_(list):
    __repr__ = lambda self: f"<list at {id(self):#x}>"  # noqa: E731


list_.__name__ = "list"


def rest():
    frame = sys._getframe(1)
    expected[frame.f_code.co_name] = {name: repr(value) for name, value in frame.f_locals.items()
                                      if not name.startswith("huge")}
    arrived.release()
    time.sleep(1000)


def numbers(none=None, yes=True, no=False):
    small = [0, 1, -1, 255, 2**30 - 1, 2**30, -2**31, 10**9, 10**18, 2**64]
    big, long, huge = -7**200, 10**1000 + 1, 1 << 100_000
    floats = [0.0, -0.0, 1.0, 0.1, 1e-4, 1e-5, 1e15, 1e16, 123456.789, 1 / 3, 5e-324, 1e22, 1e23]
    special = [math.inf, -math.inf, math.nan, sys.float_info.max, 2.0**53, 100.0, 2.0**-44]
    complexes = [0j, 1j, -1j, 1 + 2j, 1.5 - 0.25j, complex(math.inf, math.nan), 1e20 + 1e-7j]
    drawn = struct.unpack("7d", random.Random(1).randbytes(56))
    rest()


def strings():
    empty, quotes = "", ["it's", 'a "b"', "'\"", "back\\slash"]
    controls = "a\nb\tc\r\0\x1b[31m\x7f\x85\xa0\xad\u2028\u202e\udc80\U000e0001"
    wide = ["é", "Ελλάς", "日本語", "🙂"]
    long, long_wide = "x" * 1_000_000, "語" * 300
    data, buffer = [b"", b"a\0\xff\n", b"it's"], [bytearray(), bytearray(b"abc\x80")]
    del buffer[1][0]
    größe = 1
    rest()


def containers():
    empty = [[], (), {}, set(), frozenset()]
    nested = {"a": [1, (2,), (3, 4)], 5: {6: {7}}, (8, 9): frozenset({"b"})}
    holes, sparse = {key: key for key in "abcdef"}, set(range(20))
    del holes["a"], holes["d"]
    sparse -= {3, 7}
    loop, ring = [1], {}
    loop.append(loop)
    ring["me"] = ring, loop
    long, long_dict, long_set = list(range(10**5)), dict.fromkeys(range(10**4)), set(range(10**4))
    huge_depth = [[[[[[[[1]]]]]]]]
    point, other, impostor = Point(), Point(), list_([1])
    point.x, point.y, other.y, other.x = 1, 2, 3, 4
    shared_keys = [vars(point), vars(other)]
    cells = [types.CellType(1), types.CellType()]
    rest()


def signature(first, /, second, *others, only, **options):
    deleted = local = 1
    del deleted
    if not local:
        never = 2
    rest()


def closure(captured, plain):
    def inner(own):
        rest()
        return captured, shared, later

    shared = [captured]
    huge_inner = inner
    del inner
    threading.Thread(target=huge_inner, args=[3], daemon=True).start()
    rest()
    later = 1


def generator(count):
    for index in range(count):
        yield index
        rest()


def busy(count):
    arrived.release()
    while True:
        count += 1


exec("def many():\n" + "".join(f"    v{i} = {i}\n" for i in range(100)) + "    rest()")
calls = [numbers, strings, containers, lambda: signature(1, 2, 3, 4, only=5, more=6),
         lambda: closure("a", "b"), lambda: list(generator(2)), globals()["many"]]
for call in calls:
    threading.Thread(target=call, daemon=True).start()
for _ in range(len(calls) + 1):
    arrived.acquire()
if sys.argv[1:] == ["busy"]:
    threading.Thread(target=busy, args=[0], daemon=True).start()
    arrived.acquire()
print(json.dumps(expected), flush=True)
sys.stdin.read()
