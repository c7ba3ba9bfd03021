"""Leaks small objects beside a function that frees all that it makes. usage: SCENARIO [ROUNDS]

It waits for a line before its work, and without ROUNDS works until the next.
"""

import json
import select
import sys

SESSIONS = {}
RECORDS = []


def render(count):
    return len(json.dumps([{"k": str(i), "v": [i, i]} for i in range(count)]))


def remember():
    for _ in range(300):
        SESSIONS[len(SESSIONS)] = {"user": f"u{len(SESSIONS)}"}


def handle(number):
    return len([{"a": str(number), "b": (number, number + 1)} for _ in range(5)])


def keep():
    """Allocates nothing: its dict and that one's keys come from the free lists."""
    RECORDS.append({"id": 1})


def sessions():
    """A free list keeps 80 dicts, so this is enough to fill it."""
    render(100)
    remember()


def busy_sessions():
    render(3000)
    remember()


def records():
    for number in range(300):
        handle(number)
        keep()


def main(scenario, rounds=None):
    print("ready", flush=True)
    sys.stdin.readline()
    if rounds:
        for _ in range(int(rounds)):
            globals()[scenario]()
    while not rounds and not select.select([sys.stdin], [], [], 0)[0]:
        globals()[scenario]()


main(*sys.argv[1:])
