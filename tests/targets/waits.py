"""waits.py SCENE: prints "ready", and waits in some way."""

import fcntl
import os
import socket
import subprocess
import sys
import threading


def locked(name, mode=fcntl.LOCK_EX):
    descriptor = os.open(name, os.O_RDWR | os.O_CREAT)
    fcntl.flock(descriptor, mode)
    return descriptor


def ready():
    print("ready", flush=True)


def in_child(function):
    """The function calls `done` to let the parent go on."""
    reader, writer = os.pipe()
    pid = os.fork()
    if pid == 0:
        function(lambda: os.write(writer, b"."))
        sys.stdin.read()
        os._exit(0)
    os.read(reader, 1)
    return pid


def timed_cycle():
    first, second, both_hold = threading.RLock(), threading.RLock(), threading.Barrier(2)

    def take(own, other, timeout):
        with own:
            both_hold.wait()
            other.acquire(timeout=timeout)
    threading.Thread(target=take, args=(first, second, -1)).start()
    ready()
    take(second, first, 1000)


def inherited_lock():
    """The child has the open file too, and could unlock it."""
    locked("a")
    in_child(lambda done: done())
    ready()
    locked("a")


def shared_lock():
    """Of two holders of a shared lock, the second is in a cycle with this process."""
    def idle(done):
        locked("a", fcntl.LOCK_SH)
        done()

    def stuck(done):
        os.close(own)
        idle(done)
        locked("b")
    in_child(idle)
    own = locked("b")
    in_child(stuck)
    ready()
    locked("a")


def udp():
    """One socket waits for an answer from each port on its input in turn."""
    ready()
    own = socket.socket(type=socket.SOCK_DGRAM)
    for line in sys.stdin:
        own.connect(("127.0.0.1", int(line)))
        own.send(b".")
        own.recv(1)


def many_sockets():
    """Each of 1,000 threads waits at one end of a connection."""
    server = socket.create_server(("127.0.0.1", 0))
    for _ in range(500):
        for end in socket.create_connection(server.getsockname()), server.accept()[0]:
            threading.Thread(target=end.recv, args=(1,), daemon=True).start()
    ready()
    sys.stdin.read()


def many_children():
    ready()
    for _ in range(60):
        subprocess.run(["sleep", "0.02"], check=True)


globals()[sys.argv[1]]()
