"""The two routes in the path of every search."""

import asyncio
import re
import time
from collections.abc import Sequence
from typing import ClassVar

import msgspec

from rankvane.contract.bounds import LARGE_BYTES
from rankvane.contract.decoding import Body, is_array, split_array
from rankvane.errors import ApiError
from rankvane.server.config import bears
from rankvane.server.http.batching import Batcher, batches
from rankvane.server.http.connection import Request
from rankvane.server.http.errors import JSON, STATUS_OF, refuse
from rankvane.server.http.tasks import run_in_background
from rankvane.server.metrics.workers import Metrics
from rankvane.serving.click import ClickHandler
from rankvane.serving.select import Selector
from rankvane.serving.surfaces import ServedSurfaces

_LOOPBACK_HOST = re.compile(rb"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?")
# `sendBeacon` always sends credentials, so a wildcard would not do. No cookie is ever read.
_CROSS_ORIGIN = (
    b"access-control-allow-origin: %b\r\n"
    b"access-control-allow-credentials: true\r\n"
    b"access-control-allow-methods: POST\r\n"
    b"access-control-allow-headers: content-type, content-encoding\r\n"
    b"access-control-max-age: 86400\r\n"
    b"vary: origin\r\n"
)
# For requests that wait behind other batches: first they get the caller's order, then they are not even read.
_HURRY_AFTER_S, _REFUSE_AFTER_S = 0.05, 0.1
_OVERLOADED = ApiError("busy", "the server is overloaded; show your own order, and send clicks again")
_LARGE_REWARD = ApiError("too_large", f"one reward is larger than {LARGE_BYTES:,} bytes")
_encode = msgspec.json.Encoder().encode


class Route:
    """A route that takes one JSON object, which joins the current batch, or an array of them."""

    name: ClassVar[str]
    success: ClassVar[int]
    repeatable: ClassVar[bool]
    """Whether an item that is sent twice counts once."""

    def __init__(self, metrics: Metrics, api_key: str) -> None:
        self._metrics = metrics
        self._api_key = api_key.encode()
        self._batcher = Batcher(self._answer_singles)

    def answer(self, bodies: Sequence[Body], senders: Sequence[Request]) -> Sequence[object]:
        """Return an answer or an `ApiError` for each body."""
        raise NotImplementedError

    def answer_overloaded(self, bodies: Sequence[Body], senders: Sequence[Request]) -> Sequence[object]:
        """Answer as cheaply as possible, because the worker is overloaded."""
        return self.answer(bodies, senders)

    def headers(self, request: Request) -> bytes:
        return JSON

    def handle(self, request: Request) -> None:
        if request.fault:
            self.refuse(request, request.fault)
        elif request.method != b"POST":
            self.refuse(request, ApiError("method_not_allowed", f"/{self.name} takes only POST"))
        elif is_array(request.body):
            run_in_background(self._answer_array(request, time.thread_time()))
        else:
            self._batcher.submit(request)

    def refuse(self, request: Request, error: ApiError) -> None:
        allowed = b"allow: POST\r\n" if error.code == "method_not_allowed" else b""
        refuse(request, error, self.name, self._metrics, self.headers(request) + allowed)

    def _bears_key(self, request: Request) -> bool:
        return bears(request.headers.get(b"authorization", b""), self._api_key)

    def _respond(self, answered: Sequence[tuple[Request, object]], status: int) -> None:
        for request, answer in answered:
            request.connection.respond(status, self.headers(request), _encode(answer))
        now = time.monotonic()
        self._metrics.answered(self.name, status, [now - request.arrived_at for request, _ in answered])

    def _answer_singles(self, requests: list[Request], waited_s: float) -> None:
        bodies, answered = [each.body for each in requests], []
        if waited_s > _REFUSE_AFTER_S:
            answers: Sequence[object] = [_OVERLOADED] * len(requests)
        else:
            answers = (self.answer_overloaded if waited_s > _HURRY_AFTER_S else self.answer)(bodies, requests)
        for request, answer in zip(requests, answers, strict=True):
            if isinstance(answer, ApiError):
                self.refuse(request, answer)
            else:
                answered.append((request, answer))
        self._respond(answered, self.success)

    async def _answer_array(self, request: Request, ready_at: float) -> None:
        """Answer in batches. Waits are in this thread's processor time, so only other requests count as load."""
        answers: list[object] = []
        try:
            if (waited_s := time.thread_time() - ready_at) > _REFUSE_AFTER_S:
                return self.refuse(request, _OVERLOADED)
            items = split_array(request.body)
            for batch in batches(list(map(len, items))):
                # A caller would send searches that are already logged again, so their array is degraded instead.
                if waited_s > _REFUSE_AFTER_S and self.repeatable:
                    return self.refuse(request, _OVERLOADED)
                answer = self.answer_overloaded if waited_s > _HURRY_AFTER_S else self.answer
                answers += answer(items[batch], [request] * len(items[batch]))
                # Other requests get their turn in between.
                ready_at = time.thread_time()
                await asyncio.sleep(0)
                waited_s = time.thread_time() - ready_at
            errors = [answer for answer in answers if isinstance(answer, ApiError)]
            if unstored := [error for error in errors if STATUS_OF[error.code] == 503]:
                return self.refuse(request, unstored[0])
        except ApiError as error:
            return self.refuse(request, error)
        for each in errors:
            self._metrics.refused(self.name, each.code)
        self._respond([(request, [each.body() if isinstance(each, ApiError) else each for each in answers])], 200)


class SelectRoute(Route):
    """POST /select, which orders results."""

    name, success, repeatable = "select", 200, False

    def __init__(self, surfaces: ServedSurfaces, metrics: Metrics, api_key: str, needs_key: bool) -> None:
        super().__init__(metrics, api_key)
        self._needs_key = needs_key
        self._selector = Selector(surfaces, metrics.logged, metrics.degraded)

    def handle(self, request: Request) -> None:
        if (self._needs_key or _from_foreign_page(request)) and not (request.fault or self._bears_key(request)):
            what = "/select" if self._needs_key else "/select from another `Origin`"
            self.refuse(request, ApiError("unauthorized", f"{what} needs the API key as `Authorization: Bearer`"))
        else:
            super().handle(request)

    def answer(self, bodies: Sequence[Body], senders: Sequence[Request]) -> Sequence[object]:
        return self._selector.answer(bodies)

    def answer_overloaded(self, bodies: Sequence[Body], senders: Sequence[Request]) -> Sequence[object]:
        return self._selector.shed(bodies)


class ClickRoute(Route):
    """POST /click, which takes rewards, also from browsers on other origins."""

    name, success, repeatable = "click", 202, True

    def __init__(self, surfaces: ServedSurfaces, metrics: Metrics, api_key: str) -> None:
        super().__init__(metrics, api_key)
        self._handler = ClickHandler(surfaces, metrics.accepted)

    def handle(self, request: Request) -> None:
        if request.method == b"OPTIONS":
            self._respond([(request, {})], 200)
        else:
            super().handle(request)

    def headers(self, request: Request) -> bytes:
        origin = request.headers.get(b"origin")
        return JSON + _CROSS_ORIGIN % origin if origin else JSON

    def answer(self, bodies: Sequence[Body], senders: Sequence[Request]) -> Sequence[object]:
        sent = zip(bodies, map(self._bears_key, senders), strict=True)
        answers = iter(self._handler.answer([each for each in sent if len(each[0]) <= LARGE_BYTES]))
        return [next(answers) if len(body) <= LARGE_BYTES else _LARGE_REWARD for body in bodies]


def _from_foreign_page(request: Request) -> bool:
    """Say whether another site's page sent it. `Host` is checked too, since a name can be pointed at loopback."""
    if (origin := request.headers.get(b"origin")) is None:
        return False
    host = request.headers.get(b"host", b"")
    return not (origin == b"http://" + host and _LOOPBACK_HOST.fullmatch(host))
