"""Suspends greenlets and prints "ready". After a line of input, it prints their frames.

Asking for gr_frame relinks a greenlet's frames, so that must come after the first dump.
"""

import gc
import json
import sys

import greenlet

home = greenlet.getcurrent()


def pause(*_):
    home.switch()


def recurse(depth):
    recurse(depth - 1) if depth else pause()


def through_c():
    sorted([1], key=lambda _: list(map(pause, [1])))


def generate():
    yield pause()


def in_generator():
    next(generate())


class Subclass(greenlet.greenlet):
    def run(self):
        recurse(1)


def frames_of(frame):
    return [[frame.f_code.co_name, frame.f_lineno], *frames_of(frame.f_back)] if frame else []


def report():
    print("ready", flush=True)
    sys.stdin.readline()
    print(json.dumps({id(one): frames_of(one.gr_frame) for one in kept if one.gr_frame}),
          flush=True)
    sys.stdin.readline()


kept = [greenlet.greenlet(run) for run in (lambda: recurse(300), through_c, in_generator, int)]
gc.freeze()
kept.append(Subclass())
for one in kept:
    one.switch()
kept += [home, greenlet.greenlet(pause)]
if "gevent" in sys.argv:
    import gevent
    kept += [gevent.spawn(gevent.sleep, 1000), gevent.spawn(lambda: gevent.sleep(1000)),
             gevent.get_hub()]
    kept[-2].name = "sleeper"
    gevent.sleep(0)
greenlet.greenlet(report).switch()
