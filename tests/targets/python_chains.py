"""Alternates between two call chains whose frames lie at the same addresses.

It also compiles the chains anew now and then, so that code objects change places too. No stack
may hold both a `left` and a `right` frame. It prints a line once it is under way.
"""

SOURCE = """
def SIDE_1():
    SIDE_2()
def SIDE_2():
    for _ in SIDE_3():
        pass
def SIDE_3():
    yield SIDE_4()
def SIDE_4():
    any(map(SIDE_5, "x"))
def SIDE_5(_):
    for _ in range(WORK):
        pass
"""


def compiled(side, work):
    """The right side's code starts 100 lines down, in a file of its own."""
    source = "\n" * (100 if side == "right" else 0) + SOURCE.replace("SIDE", side.ljust(5, "_"))
    space = {"WORK": work}
    exec(compile(source, side.ljust(5, "_") + ".py", "exec"), space)
    return space


def brief_calls():
    left, right = compiled("left", 2)["left__1"], compiled("right", 2)["right_1"]
    for _ in range(2000):
        left()
        right()


def fresh_code():
    for side, first in ("left", "left__1"), ("right", "right_1"):
        space = compiled(side, 30000)
        space[first]()
        space.clear()


print("ready", flush=True)
while True:
    brief_calls()
    fresh_code()
    fresh_code()
