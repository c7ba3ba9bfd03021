import time

cdef extern from *:
    """static volatile long counter;"""
    long counter


cdef void spin() noexcept:
    global counter
    cdef int i
    for i in range(100000): counter += i  # in spin


cpdef do_it():
    spin()  # in do_it


def go_on():
    return do_it()  # in go_on


def steps():
    while True:
        yield go_on()  # in steps


cdef class Job:
    def run(self, depth):
        if depth:
            return self.run(depth - 1)
        end = time.process_time() + 0.4
        for _ in steps():  # in run
            if time.process_time() > end:
                break
