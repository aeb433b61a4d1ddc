"""Vowpal Wabbit as a ranking service. It only predicts: it logs nothing, so it gets no clicks."""

from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from vowpalwabbit import Workspace

from rankvane.contract.messages import SelectRequest
from rankvane.server.connection import Request

Message = dict[str, Any]

# The query is crossed with the document, without which no order could depend on the query.
_model = Workspace("--cb_explore_adf --squarecb -q qd --quiet")
_decode = msgspec.json.Decoder(SelectRequest).decode


def _select(body: bytes) -> bytes:
    search = _decode(body)
    chances = _model.predict([f"shared |q {search.query}", *[f"|d {each}" for each in search.candidates]])
    order = sorted(range(len(chances)), key=chances.__getitem__, reverse=True)[: search.k]
    results = [search.candidates[index] for index in order]
    return msgspec.json.encode({"decision_id": None, "results": results, "degraded": False})


def same_worker(ready: Callable[[], bool]) -> Callable[[Request], None]:
    """For Rankvane's own gunicorn worker."""
    return lambda request: request.connection.respond(200, b"content-type: application/json\r\n", _select(request.body))


async def asgi(scope: Message, receive: Callable[[], Awaitable[Message]], send: Callable[..., Awaitable[None]]) -> None:
    """For the ASGI worker that comes with gunicorn."""
    body, more = b"", True
    while more:
        message = await receive()
        body, more = body + message.get("body", b""), message.get("more_body", False)
    answer = _select(body)
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(answer))]
    await send({"type": "http.response.start", "status": 200, "headers": headers})
    await send({"type": "http.response.body", "body": answer})
