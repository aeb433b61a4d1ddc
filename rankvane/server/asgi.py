"""Reading a request and writing an answer, within limits of size and time that gunicorn does not set."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

from rankvane.contract.messages import MAX_BODY_BYTES
from rankvane.errors import Refusal

Message = dict[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Headers = Sequence[tuple[bytes, bytes]]

BODY_DEADLINE_S = 10
_LINGER_S = 2
_MAX_BUFFERED_BYTES = 16 * MAX_BODY_BYTES
_JSON = b"content-type", b"application/json"
STATUS_HEADERS = {401: [(b"www-authenticate", b"Bearer")], 503: [(b"retry-after", b"1")]}


class BodyReader:
    def __init__(self) -> None:
        self._buffered = 0

    async def read(self, headers: dict[bytes, bytes], receive: Receive) -> bytes:
        if int(headers.get(b"content-length", 0)) > MAX_BODY_BYTES:
            raise _too_large()
        # gunicorn itself bounds the wait for this first part, and nearly every body is whole in it.
        message = await receive()
        body: bytes = message.get("body", b"")
        if message["type"] == "http.request" and not message.get("more_body"):
            return body
        return await self._read_rest(message, receive)

    async def _read_rest(self, message: Message, receive: Receive) -> bytes:
        body = bytearray()
        try:
            async with asyncio.timeout(BODY_DEADLINE_S):
                while message["type"] == "http.request":
                    body += message["body"]
                    self._buffered += len(message["body"])
                    if len(body) > MAX_BODY_BYTES:
                        raise _too_large()
                    if self._buffered > _MAX_BUFFERED_BYTES:
                        raise Refusal(503, "busy", "too many large bodies are arriving at once; send it again")
                    if not message.get("more_body"):
                        return bytes(body)
                    message = await receive()
        except TimeoutError:
            pass
        finally:
            self._buffered -= len(body)
        raise Refusal(408, "timeout", f"the body did not arrive within {BODY_DEADLINE_S} seconds")


def _too_large() -> Refusal:
    return Refusal(413, "too_large", f"the body is larger than {MAX_BODY_BYTES >> 20} MiB")


async def respond(send: Send, status: int, body: bytes, headers: Headers = ()) -> None:
    all_headers = [_JSON, (b"content-length", b"%d" % len(body)), *headers, *STATUS_HEADERS.get(status, ())]
    await send({"type": "http.response.start", "status": status, "headers": all_headers})
    await send({"type": "http.response.body", "body": body})


async def linger(receive: Receive) -> None:
    """Discard the rest of a refused body for a moment. Closing on a client that is sending hides the answer."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_LINGER_S):
            while (await receive()).get("more_body"):
                pass
