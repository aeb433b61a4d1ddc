"""Vowpal Wabbit as a ranking service. It only predicts: it logs nothing, so it gets no clicks."""

from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from vowpalwabbit import Workspace

from rankvane.contract.messages import Features, SelectRequest
from rankvane.server.http.connection import Request

Message = dict[str, Any]

# The query is crossed with the document, without which no order could depend on the query.
_plain = Workspace("--cb_explore_adf --squarecb -q qd --quiet")
# The same products as Rankvane's glm: context by document, and context by feature.
_featured = Workspace("--cb_explore_adf --squarecb -q cd -q cf --quiet")
_decode = msgspec.json.Decoder(SelectRequest).decode


def _line(features: Features) -> str:
    return " ".join(
        [f"{name}={value}" if type(value) is str else f"{name}:{value}" for name, value in features.items()]
    )


def _select(body: bytes) -> bytes:
    search = _decode(body)
    ids: list[Any] = search.candidates
    if search.context is None:
        model, lines = _plain, [f"shared |q {search.query}", *[f"|d {each}" for each in ids]]
    else:
        model = _featured
        lines = [f"shared |c {_line(search.context)}", *[f"|d {each.id} |f {_line(each.features)}" for each in ids]]
        ids = [each.id for each in ids]
    chances = model.predict(lines)
    order = sorted(range(len(chances)), key=chances.__getitem__, reverse=True)[: search.k]
    return msgspec.json.encode({"decision_id": None, "results": [ids[index] for index in order], "degraded": False})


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
