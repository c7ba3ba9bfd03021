"""A PHP-FPM server of the tests' own, on a socket in a folder, and a FastCGI client for it."""

import contextlib
import os
import signal
import socket
import struct
import subprocess
import threading

from conftest import allow_any_tracer
from harness import tool, wait_for

BEGIN_REQUEST, PARAMS, STDIN, STDOUT, RESPONDER = 1, 4, 5, 6, 1
HEADER = struct.Struct(">BBHHBx")


def record_of(kind, content=b""):
    return HEADER.pack(1, kind, 1, len(content), 0) + content


class Fpm:
    """A master with two workers. It reads no php.ini, only the settings given."""

    def __init__(self, folder, *settings):
        self.address = folder / "fpm.sock"
        (folder / "fpm.conf").write_text(
            f"error_log = {folder}/fpm.log\n[www]\nlisten = {self.address}\n"
            "pm = static\npm.max_children = 2\n")
        self.process = subprocess.Popen(
            [tool("php-fpm8.2"), "-n", "--nodaemonize", "--allow-to-run-as-root", "--fpm-config",
             folder / "fpm.conf", *(f"-d{setting}" for setting in settings)],
            start_new_session=True, preexec_fn=allow_any_tracer)
        self.pid = self.process.pid

    def __enter__(self):
        wait_for(lambda: self.process.poll() is not None or self.address.exists())
        return self

    def __exit__(self, *_):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.process.wait()

    def get(self, script, query=""):
        """The headers and the body."""
        params = {"SCRIPT_FILENAME": str(script), "SCRIPT_NAME": f"/{script.name}",
                  "REQUEST_URI": f"/{script.name}?{query}", "QUERY_STRING": query,
                  "REQUEST_METHOD": "GET", "HTTP_HOST": "localhost", "SERVER_PORT": "80",
                  "REMOTE_ADDR": "127.0.0.1"}
        pairs = b"".join(struct.pack(">II", 1 << 31 | len(name), 1 << 31 | len(value.encode()))
                         + (name + value).encode() for name, value in params.items())
        with socket.socket(socket.AF_UNIX) as connection:
            wait_for(lambda: connection.connect_ex(str(self.address)) == 0, timeout=10)
            connection.sendall(record_of(BEGIN_REQUEST, struct.pack(">H6x", RESPONDER))
                               + record_of(PARAMS, pairs) + record_of(PARAMS) + record_of(STDIN))
            page = b""
            with connection.makefile("rb") as reply:
                while header := reply.read(HEADER.size):
                    _, kind, _, size, padding = HEADER.unpack(header)
                    content = reply.read(size + padding)[:size]
                    page += content if kind == STDOUT else b""
        return page.decode()

    @contextlib.contextmanager
    def serving(self, *requests):
        """Meanwhile, makes these requests in turn. Each is the arguments of `get`."""
        done = threading.Event()

        def browse():
            while not done.is_set():
                for request in requests:
                    self.get(*request)

        browser = threading.Thread(target=browse)
        browser.start()
        try:
            yield
        finally:
            done.set()
            browser.join()
