"""One HTTP/1.1 connection, parsed by llhttp, within limits of size and time.

Requests are handed over by a plain call. ASGI's task and futures for each one would cost as much as deciding.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterable
from email.utils import formatdate
from http import HTTPStatus
from itertools import chain
from typing import cast

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser
from msgspec import Struct

from rankvane.contract.messages import MAX_BODY_BYTES
from rankvane.errors import ApiError
from rankvane.server.http.compression import inflate

REQUEST_DEADLINE_S = 10
# A load balancer must be the one to close, and Google's waits 600 s.
KEEP_ALIVE_S = 650
# At the limit of connections, one that has been idle this long makes way before a new one does.
_STALE_AFTER_S = 60
# Closing on a client that is still sending would hide the error from it.
_LINGER_S = 2
_ACCEPT_PAUSE_S = 0.0001
_MAX_HEAD_BYTES = 64 * 1024
_MAX_BUFFERED_BYTES = 16 * MAX_BODY_BYTES
_STATUS_LINES = {status.value: f"HTTP/1.1 {status.value} {status.phrase}\r\n".encode() for status in HTTPStatus}
_TOO_LARGE = ApiError("too_large", f"the body is larger than {MAX_BODY_BYTES >> 20} MiB")
_HEAD_TOO_LARGE = ApiError("headers_too_large", f"the headers are larger than {_MAX_HEAD_BYTES >> 10} KiB")
_BUSY = ApiError("busy", "too many large bodies are arriving at once; send it again")


class Request(Struct):
    """One parsed request, which is answered through its `connection`."""

    connection: "HttpConnection"
    method: bytes
    target: bytes
    headers: dict[bytes, bytes]
    """Names are in lower case."""
    body: bytes
    keep_alive: bool
    arrived_at: float
    fault: ApiError | None = None
    """Why the request could not be read whole. The handler answers with it."""


def header_lines(headers: Iterable[tuple[str, str]]) -> bytes:
    return "".join(f"{name}: {value}\r\n" for name, value in headers).encode("latin-1")


class Site:
    """The state that a worker's connections share: the handler, the limits and the clock."""

    def __init__(self, handle: Callable[[Request], None], max_connections: int) -> None:
        self.handle = handle
        self.max_connections = max_connections
        self.connections: dict[HttpConnection, None] = {}
        self.buffered_bytes = 0
        self.draining = False
        self._peak = 0
        self.tick()

    def tick(self) -> None:
        """Advance the clock and expire late connections. One sweep is cheaper than a timer for each request."""
        self.now = time.monotonic()
        self._peak = (self._peak + len(self.connections)) // 2
        self.date = formatdate(usegmt=True).encode()
        for connection in [each for each in self.connections if each.deadline < self.now]:
            connection.expire()

    def admit(self, connection: "HttpConnection") -> None:
        """Register a new connection, and close another if there are too many."""
        self.connections[connection] = None
        if len(self.connections) > self._peak:
            # Without a pause, the first worker to wake takes a client's whole pool and the others stay idle.
            self._peak = len(self.connections)
            time.sleep(_ACCEPT_PAUSE_S)
        if len(self.connections) > self.max_connections:
            # A stale one makes way, or the one nearest its deadline, so silent ones cannot lock out working ones.
            stale = self.now + REQUEST_DEADLINE_S, self.now + KEEP_ALIVE_S - _STALE_AFTER_S
            victim = min(self.connections, key=lambda each: (not stale[0] < each.deadline < stale[1], each.deadline))
            del self.connections[victim]
            victim.close()


class HttpConnection(asyncio.Protocol):
    """One client's connection, whose requests are answered in order."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self.deadline = site.now + REQUEST_DEADLINE_S
        self._parser = HttpRequestParser(self)
        self._unanswered: deque[Request] = deque()
        self._answering = self._blocked = self._paused = self._refused = self._reading = self._in_body = False
        self._target = b""
        self._headers: dict[bytes, bytes] = {}
        self._body = bytearray()
        self._head_bytes = self._inflated_bytes = 0

    @property
    def idle(self) -> bool:
        return not (self._reading or self._unanswered)

    def close(self) -> None:
        self._transport.close()

    def expire(self) -> None:
        """End a connection that is past its deadline, with a 408 if a body was on its way."""
        if self._in_body and not (self._refused or self._unanswered):
            self._refuse(ApiError("timeout", f"the request did not arrive within {REQUEST_DEADLINE_S} seconds"))
        else:
            self._transport.abort()

    def respond(self, status: int, headers: bytes, body: bytes) -> None:
        """Answer the request that was last handed over. `headers` are whole lines."""
        request = self._unanswered.popleft()
        self._answering = False
        if self._inflated_bytes:
            self._site.buffered_bytes -= self._inflated_bytes
            self._inflated_bytes, request.body = 0, b""
        if self._transport.is_closing():
            return
        site = self._site
        keep_alive = request.keep_alive and not site.draining
        self._transport.write(
            b"%b%bcontent-length: %d\r\ndate: %b\r\nconnection: %b\r\n\r\n%b"
            % (
                _STATUS_LINES[status],
                headers,
                len(body),
                site.date,
                b"keep-alive" if keep_alive else b"close",
                b"" if request.method == b"HEAD" else body,
            )
        )
        if keep_alive:
            self.deadline = site.now + (REQUEST_DEADLINE_S if self._reading else KEEP_ALIVE_S)
            if self._paused:
                asyncio.get_running_loop().call_soon(self._advance)
        elif self._refused and not self._unanswered:
            self.deadline = site.now + _LINGER_S
            self._transport.write_eof()
        else:
            self.close()

    def _advance(self) -> None:
        """Requests are answered one at a time, and nothing more is read while any has to wait."""
        if self._transport.is_closing():
            return
        start = bool(self._unanswered) and not (self._answering or self._blocked)
        self._answering |= start
        waiting = len(self._unanswered) > self._answering
        if waiting != self._paused:
            self._paused = waiting
            (self._transport.pause_reading if waiting else self._transport.resume_reading)()
        if start:
            self.deadline = self._site.now + KEEP_ALIVE_S
            request = self._unanswered[0]
            if b"content-encoding" in request.headers and request.body:
                self._inflate(request)
            self._site.handle(request)

    def _inflate(self, request: Request) -> None:
        """A body is inflated only when its turn comes, and counts as buffered until it is answered."""
        encoding = request.headers[b"content-encoding"].strip().lower()
        if encoding in (b"", b"identity"):
            return
        crowded = self._site.buffered_bytes > _MAX_BUFFERED_BYTES
        try:
            body = inflate(request.body, encoding, _MAX_HEAD_BYTES if crowded else MAX_BODY_BYTES)
        except ApiError as error:
            # Its traceback would keep the inflated bytes alive.
            request.fault = error.with_traceback(None)
            return
        if body is None:
            request.fault = _BUSY if crowded else _TOO_LARGE
        else:
            request.body, self._inflated_bytes = body, len(body)
            self._site.buffered_bytes += len(body)

    def _refuse(self, fault: ApiError) -> None:
        if not self._refused:
            self._refused = True
            self._take_body()
            self._unanswered.append(
                Request(self, b"", self._target, self._headers, b"", False, time.monotonic(), fault)
            )
            self._advance()

    def _take_body(self) -> bytes:
        body = bytes(self._body)
        self._site.buffered_bytes -= len(body)
        self._body.clear()
        return body

    # asyncio calls these.

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast("asyncio.Transport", transport)
        self._site.admit(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._site.connections.pop(self, None)
        self._take_body()
        del self._parser

    def eof_received(self) -> bool:
        """A client may close its sending half and still wait for its answers."""
        if self._unanswered:
            self._unanswered[-1].keep_alive = False
        return bool(self._unanswered)

    def pause_writing(self) -> None:
        self._blocked = True

    def resume_writing(self) -> None:
        self._blocked = False
        self._advance()

    def data_received(self, data: bytes) -> None:
        if self._refused:
            return
        # The parser holds on to a header or a trailer until it ends, so what brings no body must be bounded.
        self._head_bytes += len(data)
        try:
            self._parser.feed_data(data)
        except HttpParserUpgrade as upgrade:
            self._decline_upgrade(data[upgrade.args[0] :])
        except HttpParserError as error:
            self._refuse(ApiError("invalid_http", f"the request is not valid HTTP/1.1: {error}"))
        if self._head_bytes > _MAX_HEAD_BYTES:
            self._refuse(_HEAD_TOO_LARGE)
        self._advance()

    def _decline_upgrade(self, rest: bytes) -> None:
        """Java's client offers HTTP/2 by default, and the parser then skips the body. So it starts over."""
        if self._headers.pop(b"upgrade", None) is None or self._parser.get_method() == b"CONNECT":
            self._refuse(ApiError("method_not_allowed", "this server is not a proxy"))
            return
        lines = [b"%b %b HTTP/1.1" % (self._parser.get_method(), self._target), *map(b": ".join, self._headers.items())]
        self._parser = HttpRequestParser(self)
        self.data_received(b"\r\n".join([*lines, b"", rest]))

    # The parser calls these.

    def on_message_begin(self) -> None:
        self._reading = True
        self._target, self._headers = b"", {}
        self.deadline = self._site.now + REQUEST_DEADLINE_S

    def on_url(self, part: bytes) -> None:
        self._target += part

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.lower()] = value

    def on_headers_complete(self) -> None:
        self._in_body = True
        if self._head_bytes > _MAX_HEAD_BYTES < len(self._target) + sum(map(len, chain(*self._headers.items()))):
            self._refuse(_HEAD_TOO_LARGE)
        elif int(self._headers.get(b"content-length", 0)) > MAX_BODY_BYTES:
            self._refuse(_TOO_LARGE)
        elif b"expect" in self._headers and not (self._unanswered or self._parser.should_upgrade()):
            self._transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def on_body(self, chunk: bytes) -> None:
        if self._refused:
            return
        self._body += chunk
        self._head_bytes = 0
        self._site.buffered_bytes += len(chunk)
        if len(self._body) > MAX_BODY_BYTES:
            self._refuse(_TOO_LARGE)
        elif self._site.buffered_bytes > _MAX_BUFFERED_BYTES and len(self._body) > _MAX_HEAD_BYTES:
            self._refuse(_BUSY)

    def on_message_complete(self) -> None:
        parser = self._parser
        if self._refused or parser.should_upgrade():
            return
        self._reading = self._in_body = False
        self._head_bytes = 0
        method, keep_alive = parser.get_method(), parser.should_keep_alive()
        body = self._take_body()
        self._unanswered.append(Request(self, method, self._target, self._headers, body, keep_alive, time.monotonic()))
