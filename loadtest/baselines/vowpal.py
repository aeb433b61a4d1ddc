"""Vowpal Wabbit behind gunicorn's ASGI worker. It only predicts: it logs nothing, so it gets no clicks."""

import msgspec
from vowpalwabbit import Workspace

from rankvane.contract.messages import SelectRequest
from rankvane.server.asgi import Message, Receive, Send, respond

# The query is crossed with the document, without which no order could depend on the query.
_model = Workspace("--cb_explore_adf --squarecb -q qd --quiet")
_decode = msgspec.json.Decoder(SelectRequest).decode


async def app(scope: Message, receive: Receive, send: Send) -> None:
    body, more = b"", True
    while more:
        message = await receive()
        body, more = body + message.get("body", b""), message.get("more_body", False)
    search = _decode(body)
    chances = _model.predict([f"shared |q {search.query}", *[f"|d {each}" for each in search.candidates]])
    order = sorted(range(len(chances)), key=chances.__getitem__, reverse=True)[: search.k]
    results = [search.candidates[index] for index in order]
    await respond(send, 200, msgspec.json.encode({"decision_id": None, "results": results, "degraded": False}))
