"""The ASGI application: /select and /click are answered on the event loop, all else by Flask in threads."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import msgspec
from a2wsgi import WSGIMiddleware

from rankvane.engine.catalog import REFRESH_S, Catalog
from rankvane.errors import Refusal
from rankvane.policies.draws import normal_quantiles
from rankvane.server.asgi import BodyReader, Headers, Message, Receive, Send, linger, respond
from rankvane.server.config import WorkerConfig
from rankvane.server.hot import HotRoutes, RequestHeaders
from rankvane.server.metrics import Metrics
from rankvane.server.routes import create_flask_app
from rankvane.store.breaker import BreakerLink
from rankvane.store.link import StoreUnavailable

_HOT_ROUTES = {"/select": "select", "/click": "click"}
_FLASK_THREADS = 4
_encode = msgspec.json.Encoder().encode


class App:
    """Create it in the worker, on its event loop."""

    def __init__(self, config: WorkerConfig, ready: Callable[[], bool]) -> None:
        normal_quantiles()  # Built now, not during the first search.
        self._metrics = Metrics()
        self._catalog = Catalog(BreakerLink(config.redis_url))
        self._hot = HotRoutes(self._catalog, self._metrics, config.api_key)
        flask_app: Any = create_flask_app(config, self._metrics, ready)
        self._flask: Any = WSGIMiddleware(flask_app, workers=_FLASK_THREADS)
        self._bodies = BodyReader()
        self._refresh()

    def _refresh(self) -> None:
        asyncio.get_running_loop().call_later(REFRESH_S, self._refresh)
        self._catalog.link.begin_batch()
        with suppress(StoreUnavailable):  # The link has said so, and is looking for Redis.
            self._catalog.refresh()

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await send({"type": "websocket.close"})
            return
        started = time.perf_counter()
        route = _HOT_ROUTES.get(scope["path"], "other")
        headers: RequestHeaders = dict(scope["headers"])
        extra = _cross_origin(headers[b"origin"]) if route == "click" and b"origin" in headers else ()
        body = None
        answer: object
        try:
            body = await self._bodies.read(headers, receive)
            if route == "other":
                await self._call_flask(scope, body, send)
                return
            if scope["method"] == "POST":
                status, answer = await (self._hot.select if route == "select" else self._hot.click)(body, headers)
            elif scope["method"] == "OPTIONS" and extra:
                status, answer = 200, {}
            else:
                extra = [(b"allow", b"POST")]
                raise Refusal(405, "method_not_allowed", f"/{route} takes only POST")
        except Refusal as refusal:
            answer = refusal
        if isinstance(answer, Refusal):
            self._metrics.refused(route, answer.code)
            status, answer = answer.status, answer.body()
        await respond(send, status, _encode(answer), extra)
        self._metrics.answered(route, status, time.perf_counter() - started)
        if body is None:
            await linger(receive)

    async def _call_flask(self, scope: Message, body: bytes, send: Send) -> None:
        async def replay() -> Message:
            return {"type": "http.request", "body": body}

        framing = b"content-length", b"transfer-encoding"
        headers = [header for header in scope["headers"] if header[0] not in framing]
        await self._flask({**scope, "headers": [*headers, (b"content-length", b"%d" % len(body))]}, replay, send)


def _cross_origin(origin: bytes) -> Headers:
    """`sendBeacon` always sends credentials, so a wildcard would not do. No cookie is ever read."""
    return [
        (b"access-control-allow-origin", origin),
        (b"access-control-allow-credentials", b"true"),
        (b"access-control-allow-methods", b"POST"),
        (b"access-control-allow-headers", b"content-type"),
        (b"access-control-max-age", b"86400"),
        (b"vary", b"origin"),
    ]
