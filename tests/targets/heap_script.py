"""Two call chains take turns to allocate: one 3 MiB at a time, the other 5 MiB."""

MIB = 1 << 20


def allocate(size):
    return bytes(size)


def three():
    return allocate(3 * MIB)


def five():
    yield allocate(5 * MIB)


for _ in range(200):
    three()
    next(five())
