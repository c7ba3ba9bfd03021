"""How soon the HTML page draws a large profile, and how fast it answers."""

import functools
import itertools
import random
import tempfile
import time
from contextlib import closing
from pathlib import Path

from common import Row, interleaved  # first: it puts tests/e2e on the path

from browser import Browser
from builder import Builder
from harness import sprof

SAMPLES, STACKS, THREADS, FUNCTIONS = 1_000_000, 50_000, 8, 5_000
SAMPLES_PER_WINDOW = 1000 * THREADS


class QuickBuilder(Builder):
    """Looks each frame and stack up only once; a stack must be a tuple of names."""

    _frame = functools.cache(Builder._frame)
    _place = functools.cache(Builder._place)


def distinct_stacks(dice):
    """Each branches off an earlier one, which makes a bushy tree about 30 frames deep."""
    names = [f"package::Component::function_{number}" for number in range(FUNCTIONS)]
    stacks = [tuple(dice.choices(names, k=30))]
    known = set(stacks)
    while len(stacks) < STACKS:
        trunk = dice.choice(stacks)[-dice.randint(1, 35):]
        stack = (*dice.choices(names, k=max(1, dice.randint(20, 40) - len(trunk))), *trunk)
        if stack not in known:
            known.add(stack)
            stacks.append(stack)
    return stacks


def write_stream(path):
    """Every sample has a time and a record of its own, which is the most that a page can hold."""
    dice = random.Random(1)
    stacks = distinct_stacks(dice)
    chosen = stacks + dice.choices(stacks, [1 / (rank + 10) for rank in range(STACKS)],
                                   k=SAMPLES - STACKS)
    dice.shuffle(chosen)
    with open(path, "w") as output:
        run = QuickBuilder(raw=True, output=output)
        for number, stack in enumerate(chosen, 1):
            run.sample(stack, state="waiting" if len(stack) % 3 == 0 else "running",
                       tid=100 + number % THREADS)
            if number % SAMPLES_PER_WINDOW == 0:
                run.window()
        run.end()


def seconds_of(action, *arguments):
    start = time.monotonic()
    action(*arguments)
    return time.monotonic() - start


def measures(browser, page):
    """Each time runs until the next frame is drawn, and includes the driver's own delay."""
    ends = itertools.cycle([0.95, 0.9])

    def drag():
        browser.call("mouse.move", *browser.time_point(0.02))
        browser.call("mouse.down")
        seconds = seconds_of(browser.act, "mouse.move", *browser.time_point(next(ends)))
        browser.act("mouse.up")
        assert "–" in browser.text("#summary")
        return seconds

    def draw():
        browser.open(page, size=(1600, 900))
        assert f"{SAMPLES:,} samples" in browser.text("#summary")
        return browser.call("evaluate", "performance.now()") / 1000

    return {
        "draw": draw,
        "drag": drag,
        "select": lambda: seconds_of(browser.act, "mouse.click", *browser.frame_point(0.01, 2)),
        "invert": lambda: seconds_of(browser.press, "i"),
    }


def run():
    with tempfile.TemporaryDirectory() as folder, closing(Browser()) as browser:
        stream, page = Path(folder, "large.jsonl"), Path(folder, "large.html")
        write_stream(stream)
        sprof("convert", "-o", page, stream)
        size = page.stat().st_size
        took = interleaved(measures(browser, page))
    work = f"Page of {SAMPLES:,} samples and {STACKS:,} stacks"
    yield Row(f"{work}: drawn", f"{took['draw']:.2f} s ({size / 1e6:.1f} MB)", "2 s",
              took["draw"] <= 2)
    yield Row(f"{work}: drag over nine tenths of it", f"{took['drag'] * 1000:.0f} ms", "200 ms",
              took["drag"] <= 0.2)
    yield Row(f"{work}: select a function, invert",
              f"{took['select'] * 1000:.0f} ms, {took['invert'] * 1000:.0f} ms", "", None)
