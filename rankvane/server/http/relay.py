"""Pass a request to the Flask worker. In a thread of a search worker, Flask would hold the interpreter's lock."""

import asyncio

from rankvane.errors import ApiError
from rankvane.server.http.connection import Request
from rankvane.server.http.errors import refuse
from rankvane.server.http.tasks import run_in_background
from rankvane.server.metrics.workers import Metrics

# Relative to the data folder, because a socket's path is limited to about 100 bytes.
FLASK_SOCKET = "flask.sock"
RELAYED_HEADERS = b"authorization", b"if-none-match"
_MOST_AT_ONCE = 32
_TIMEOUT_S = 60
_UNANSWERED = ApiError("busy", "the worker for this route did not answer; send it again")


class Relay:
    """A search worker's handler for the routes that Flask serves."""

    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._slots = asyncio.Semaphore(_MOST_AT_ONCE)

    def handle(self, request: Request) -> None:
        if request.fault:
            return refuse(request, request.fault, "other", self._metrics)
        run_in_background(self._answer(request))

    async def _answer(self, request: Request) -> None:
        try:
            async with asyncio.timeout(_TIMEOUT_S), self._slots:
                answer = await _exchange(request)
        except (OSError, EOFError):
            refuse(request, _UNANSWERED, "other", self._metrics)
        else:
            request.connection.respond(*answer)


async def _exchange(request: Request) -> tuple[int, bytes, bytes]:
    # The connection leaves out the body of an answer to HEAD, but needs its length.
    method = b"GET" if request.method == b"HEAD" else request.method
    lines = [
        b"%b %b HTTP/1.0" % (method, request.target or b"/"),
        *(b"%b: %b" % (name, request.headers[name]) for name in RELAYED_HEADERS if name in request.headers),
        b"content-length: %d\r\n\r\n" % len(request.body),
    ]
    reader, writer = await asyncio.open_unix_connection(FLASK_SOCKET)
    try:
        writer.writelines([b"\r\n".join(lines), request.body])
        status_line, _, head = (await reader.readuntil(b"\r\n\r\n")).partition(b"\r\n")
        # From the length on, the lines are the connection's own.
        headers, _, own = head.rpartition(b"content-length:")
        return int(status_line.split()[1]), headers, await reader.readexactly(int(own.split()[0]))
    finally:
        writer.close()
