"""2,000 calls of 1 ms, of which two sleep and two compute for 100 ms; or one native call."""

import sys
import time
import zlib


def compute(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


def fetch():
    time.sleep(0.1)


def rebuild():
    compute(0.1)


def handle(number):
    if number in (300, 1100):
        fetch()
    elif number in (700, 1500):
        rebuild()
    else:
        compute(0.001)


def pack(data):
    packed = zlib.compress(data, 9)
    compute(0.2)
    return packed


def main():
    if sys.argv[1] == "pack":
        pack(repr([number * number for number in range(200_000)]).encode())
        return
    for number in range(2000):
        handle(number)
        if sys.argv[1] == "pause":
            time.sleep(0.001)


main()
