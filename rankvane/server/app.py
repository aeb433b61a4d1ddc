"""A worker's requests: /select and /click are answered on the event loop, all else by Flask in threads."""

import asyncio
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from io import BytesIO
from urllib.parse import unquote_to_bytes

from werkzeug import Response

from rankvane.draws import normal_quantiles
from rankvane.engine.catalog import REFRESH_S, Catalog
from rankvane.server.config import WorkerConfig
from rankvane.server.connection import Request, header_lines
from rankvane.server.hot import ClickRoute, SelectRoute
from rankvane.server.metrics import Metrics
from rankvane.server.routes import FAULT, create_flask_app
from rankvane.store.breaker import BreakerLink
from rankvane.store.link import StoreUnavailable

_FLASK_THREADS = 8
# HTTP lets a client send the whole URL as its target.
_ORIGIN = re.compile(rb"^https?://[^/]*", re.IGNORECASE)


class App:
    """Create it in the worker, on its event loop."""

    def __init__(self, config: WorkerConfig, ready: Callable[[], bool]) -> None:
        normal_quantiles()  # Built now, not during the first search.
        metrics = Metrics()
        self._loop = asyncio.get_running_loop()
        self._catalog = Catalog(BreakerLink(config.redis_url))
        self._hot = {
            b"/select": SelectRoute(self._catalog, metrics, config.api_key).handle,
            b"/click": ClickRoute(self._catalog, metrics, config.api_key).handle,
        }
        self._flask = create_flask_app(config, metrics, ready)
        self._threads = ThreadPoolExecutor(_FLASK_THREADS)
        self._refresh()

    def handle(self, request: Request) -> None:
        if request.target[:1] != b"/":
            request.target = _ORIGIN.sub(b"", request.target)
        self._hot.get(request.target.partition(b"?")[0], self._hand_to_flask)(request)

    def _refresh(self) -> None:
        self._loop.call_later(REFRESH_S, self._refresh)
        self._catalog.link.begin_batch()
        with suppress(StoreUnavailable):  # The link has said so, and is looking for Redis.
            self._catalog.refresh()

    def _hand_to_flask(self, request: Request) -> None:
        answer = self._loop.run_in_executor(self._threads, self._call_flask, request)
        answer.add_done_callback(lambda done: request.connection.respond(*done.result()))

    def _call_flask(self, request: Request) -> tuple[int, bytes, bytes]:
        path, _, query = request.target.partition(b"?")
        environ = {
            # The connection leaves out the body of an answer to HEAD, but needs its length.
            "REQUEST_METHOD": "GET" if request.method == b"HEAD" else request.method.decode(),
            "PATH_INFO": unquote_to_bytes(path).decode("latin-1"),
            "QUERY_STRING": query.decode("latin-1"),
            "SERVER_NAME": "rankvane",
            "SERVER_PORT": "80",
            "CONTENT_LENGTH": str(len(request.body)),
            "HTTP_AUTHORIZATION": request.headers.get(b"authorization", b"").decode("latin-1"),
            "wsgi.url_scheme": "http",
            "wsgi.input": BytesIO(request.body),
            FAULT: request.fault,
        }
        response = Response.from_app(self._flask, environ, buffered=True)
        del response.headers["Content-Length"]
        return response.status_code, header_lines(response.headers), response.get_data()
