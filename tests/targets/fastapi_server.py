"""fastapi_server.py LOOP REQUESTS: serves its own client on loopback, and prints the query time."""

import asyncio
import socket
import sys
import threading
import time
from http.client import HTTPConnection

import fastapi
import uvicorn

app, durations = fastapi.FastAPI(), []


@app.middleware("http")
async def middleware(request, call_next):
    return await call_next(request)


async def query():
    start = time.monotonic()
    await asyncio.sleep(0.3)
    durations.append(time.monotonic() - start)


@app.get("/")
async def endpoint():
    await asyncio.wait_for(query(), 100)


def client():
    try:
        connection = HTTPConnection(*listener.getsockname())
        for _ in range(int(sys.argv[2])):
            connection.request("GET", "/")
            connection.getresponse().read()
    finally:
        server.should_exit = True


listener = socket.create_server(("127.0.0.1", 0))
server = uvicorn.Server(uvicorn.Config(app, loop=sys.argv[1], log_level="error"))
threading.Thread(target=client).start()
server.run([listener])
print(f"seconds={sum(durations)}")
