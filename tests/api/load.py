"""Sends load from plain sockets, which leaves most of the cores to the server."""

import asyncio
import time
from dataclasses import dataclass

import uvloop


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    head: bytes
    body: bytes
    seconds: float


def post(body, path="/v1/classify", **headers):
    """The bytes of a request. `content_length` may promise more than `body` holds."""
    fields = {"host": "localhost", "content_length": len(body)} | headers
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in fields.items())
    return f"POST {path} HTTP/1.1\r\n{lines}\r\n".encode() + body


async def exchange(connection, request):
    reader, writer = connection
    started = time.perf_counter()
    writer.write(request)
    head = await reader.readuntil(b"\r\n\r\n")
    length = int(head.partition(b"content-length: ")[2].partition(b"\r")[0])
    body = await reader.readexactly(length)
    return Reply(int(head[9:12]), head, body, time.perf_counter() - started)


def send(port, requests, clients, on_reply=None):
    """Each client sends its next request on getting a reply, until none is left or the server
    is gone. Returns the replies."""
    requests, replies = iter(requests), []

    async def client():
        try:
            connection = await asyncio.open_connection("127.0.0.1", port)
        except OSError:
            return
        try:
            for request in requests:
                replies.append(await asyncio.wait_for(exchange(connection, request), 120))
                if on_reply:
                    on_reply(replies)
        except (ConnectionError, asyncio.IncompleteReadError):
            pass
        finally:
            connection[1].close()

    async def run():
        await asyncio.gather(*(client() for _ in range(clients)))

    uvloop.run(run())
    return replies


def offer(port, request, per_second, seconds):
    """Sends at a fixed rate, however slowly the server replies. Returns the replies."""
    idle = []

    async def one():
        connection = idle.pop() if idle else await asyncio.open_connection("127.0.0.1", port)
        reply = await exchange(connection, request)
        idle.append(connection)
        return reply

    async def run():
        started, tasks = time.perf_counter(), []
        while (elapsed := time.perf_counter() - started) < seconds:
            due = int(elapsed * per_second) - len(tasks)
            tasks += [asyncio.create_task(one()) for _ in range(due)]
            await asyncio.sleep(0.005)
        replies = await asyncio.wait_for(asyncio.gather(*tasks), 120)
        for _, writer in idle:
            writer.close()
        return replies

    return uvloop.run(run())
