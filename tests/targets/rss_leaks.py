"""One function leaks, one takes memory and gives it back, and one only computes."""

import mmap
import sys

kept = []


def leak():
    kept.append(b"x" * 32000)


def churn():
    with mmap.mmap(-1, 1 << 17, mmap.MAP_PRIVATE) as block:
        block.write(filling)


def compute():
    return sum(i * i for i in range(5000))


filling = b"y" * (1 << 17)
print("ready", flush=True)
sys.stdin.readline()
for _ in range(int(sys.argv[1])):
    leak()
    churn()
    compute()
print("done", flush=True)
sys.stdin.readline()
