"""Too many requests, and requests that take too long to arrive."""

import asyncio
import json
import resource
import socket
import time
from contextlib import ExitStack, suppress
from typing import Any, cast

import numpy as np
import uvloop

from loadtest.drills.audit import Audit, audit, prepare
from loadtest.drills.crowd import QUERIES, Crowd
from loadtest.load import offer, search
from loadtest.servers import Server
from rankvane.server.http.connection import REQUEST_DEADLINE_S
from rankvane.server.http.worker import MAX_CONNECTIONS

# Long lists, so that a generator on the same machine can offer several times what one worker can answer.
_CANDIDATES = 1000
_MOST_CONNECTIONS = 4000
_SECONDS = 10


def _allow_files() -> None:
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, 20_000), hard))


class _Caller(asyncio.Protocol):
    def __init__(self, idle: list["_Caller"], crowd: Crowd, waits_s: list[float]) -> None:
        self._idle, self._crowd, self._waits_s = idle, crowd, waits_s
        self._received, self._due = b"", 0.0

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.Transport", transport)
        self._idle.append(self)

    def send(self, request: bytes, due: float) -> None:
        self._received, self._due = b"", due
        self._transport.write(request)

    def data_received(self, data: bytes) -> None:
        self._received += data
        if self._received.endswith(b"}"):
            self._waits_s.append(time.monotonic() - self._due)
            answer: Any = json.loads(self._received.partition(b"\r\n\r\n")[2])
            self._crowd.note_search(int(self._received[9:12]), answer, self._waits_s[-1])
            self._idle.append(self)


async def _flood(port: int, bodies: list[bytes], rate: float, crowd: Crowd) -> list[float]:
    """Each search is sent when it is due, whatever became of the others, and is timed from then."""
    loop, idle, waits_s = asyncio.get_running_loop(), list[_Caller](), list[float]()
    requests = [b"POST /select HTTP/1.1\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body) for body in bodies]
    for _ in range(_MOST_CONNECTIONS):
        await loop.create_connection(lambda: _Caller(idle, crowd, waits_s), "127.0.0.1", port)
    started, total = time.monotonic(), round(rate * _SECONDS)
    for number in range(total):
        while not idle or time.monotonic() < started + number / rate:
            await asyncio.sleep(0.001)
        idle.pop(0).send(requests[number % len(requests)], started + number / rate)
    async with asyncio.timeout(30):
        while len(waits_s) < total:
            await asyncio.sleep(0.05)
    return waits_s


def overload() -> Audit:
    _allow_files()
    bodies = [json.dumps(search(query, _CANDIDATES), separators=(",", ":")).encode() for query in range(QUERIES)]
    with Server("--workers", "1") as server:
        prepare(server)
        capacity = offer(server.url, bodies, 5).rate
    with Server("--workers", "1") as server:
        prepare(server)
        with Crowd(server) as crowd:
            waits_s = uvloop.run(_flood(server.port, bodies, 3 * capacity, crowd))
            crowd.await_health()
        median, p99 = 1000 * np.quantile(waits_s, [0.5, 0.99])
        offered = f"{3 * capacity:,.0f} a second of {_CANDIDATES:,} candidates to one worker"
        return audit(server, crowd, f"{offered}: median {median:.0f} ms, p99 {p99:.0f} ms")


def trickle() -> Audit:
    """More connections than a worker takes send a byte a second, half of them in the head and half in the body."""
    _allow_files()
    starts = b"POST /select HTTP/1.1\r\nx: ", b"POST /select HTTP/1.1\r\ncontent-length: 999\r\n\r\n"
    with Server("--workers", "1") as server, ExitStack() as stack:
        prepare(server)
        with Crowd(server) as crowd:
            slow = set()
            for number in range(MAX_CONNECTIONS + 1000):
                slow.add(connection := stack.enter_context(socket.create_connection(("127.0.0.1", server.port))))
                with suppress(OSError):
                    connection.send(starts[number % 2])
            opened, started = len(slow), time.monotonic()
            while slow and time.monotonic() < started + 3 * REQUEST_DEADLINE_S:
                time.sleep(1)
                slow = set(filter(_takes_a_byte, slow))
        crowd.mishaps["wrong"] += len(slow)
        return audit(server, crowd, f"{opened - len(slow):,} were cut off within {time.monotonic() - started:.0f} s")


def _takes_a_byte(connection: socket.socket) -> bool:
    with suppress(OSError):
        return bool(connection.send(b" "))
    return False
