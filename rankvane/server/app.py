"""What a search worker answers: /select, /click and the probes. It relays all else to the Flask worker."""

import asyncio
import re
import time
from collections.abc import Callable
from contextlib import suppress

from rankvane.draws import normal_quantiles
from rankvane.errors import ApiError
from rankvane.server.config import WorkerConfig
from rankvane.server.http.connection import Request
from rankvane.server.http.errors import JSON, refuse
from rankvane.server.http.relay import Relay
from rankvane.server.metrics.workers import Metrics
from rankvane.server.routes.search import ClickRoute, SelectRoute
from rankvane.serving.surfaces import REFRESH_S, ServedSurfaces
from rankvane.store.charts import add_latencies
from rankvane.store.redis.breaker import BreakerClient
from rankvane.store.redis.connection import StoreUnavailable

# HTTP lets a client send the whole URL as its target.
_ORIGIN = re.compile(rb"^https?://[^/]*", re.IGNORECASE)
_SHARE_LATENCIES_S = 1


class App:
    """A search worker's router. Create it in the worker, on its event loop."""

    def __init__(self, config: WorkerConfig, ready: Callable[[], bool]) -> None:
        normal_quantiles()  # Built now, not during the first search.
        self._metrics, self._ready = Metrics(), ready
        self._loop = asyncio.get_running_loop()
        self._surfaces = ServedSurfaces(BreakerClient(config.redis_url))
        self._routes: dict[bytes, Callable[[Request], None]] = {
            b"/select": SelectRoute(self._surfaces, self._metrics, config.api_key, config.select_needs_key).handle,
            b"/click": ClickRoute(self._surfaces, self._metrics, config.api_key).handle,
            b"/healthz": lambda request: self._probe(request, "healthz", b"ok"),
            b"/readyz": lambda request: self._probe(request, "readyz", b"ready"),
        }
        self._relay = Relay(self._metrics).handle
        self._shared_at = 0.0
        self._refresh()

    def handle(self, request: Request) -> None:
        if request.target[:1] != b"/":
            request.target = _ORIGIN.sub(b"", request.target)
        self._routes.get(request.target.partition(b"?")[0], self._relay)(request)

    def _probe(self, request: Request, name: str, word: bytes) -> None:
        """Answer a health probe. Redis's state does not count, since a degraded answer beats none."""
        if request.fault:
            refuse(request, request.fault, name, self._metrics)
        elif request.method not in (b"GET", b"HEAD"):
            error = ApiError("method_not_allowed", f"/{name} takes only GET")
            refuse(request, error, name, self._metrics, JSON + b"allow: GET, HEAD\r\n")
        elif name == "readyz" and not self._ready():
            refuse(request, ApiError("draining", "this server is shutting down"), name, self._metrics)
        else:
            request.connection.respond(200, JSON, b'{"status":"%b"}' % word)
            self._metrics.answered(name, 200, [time.monotonic() - request.arrived_at])

    def _refresh(self) -> None:
        self._loop.call_later(REFRESH_S, self._refresh)
        self._surfaces.client.begin_batch()
        with suppress(StoreUnavailable):  # The client has logged it, and is looking for Redis.
            self._surfaces.refresh()
            if time.monotonic() > self._shared_at + _SHARE_LATENCIES_S:
                self._shared_at = time.monotonic()
                add_latencies(self._surfaces.client, self._metrics.take_search_latencies())
