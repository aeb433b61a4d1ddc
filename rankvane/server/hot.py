"""The two routes in the path of every search."""

from collections.abc import Sequence

from rankvane.contract.decoding import split_array
from rankvane.engine.catalog import Catalog
from rankvane.engine.rewarder import Rewarder
from rankvane.engine.selector import Selector
from rankvane.errors import Refusal
from rankvane.server.batching import Batcher
from rankvane.server.config import bears
from rankvane.server.metrics import Metrics

RequestHeaders = dict[bytes, bytes]

_NO_KEY = Refusal(401, "unauthorized", "/select needs the API key as `Authorization: Bearer`")
_OUTSIDE_MARKS = {b"origin", b"forwarded", b"x-forwarded-for", b"x-real-ip", b"via"}


class HotRoutes:
    """Each route returns a status and an answer, which may be a refusal."""

    def __init__(self, catalog: Catalog, metrics: Metrics, api_key: str | None) -> None:
        self._metrics = metrics
        self._api_key = api_key.encode() if api_key else None
        self._selects = Batcher(Selector(catalog, metrics.logged, metrics.degraded).answer)
        self._clicks = Batcher(Rewarder(catalog, metrics.accepted).answer)

    async def select(self, body: bytes, headers: RequestHeaders) -> tuple[int, object]:
        if self._api_key and not bears(headers.get(b"authorization", b""), self._api_key):
            return 401, _NO_KEY
        items = split_array(body)
        if items is None:
            return 200, await self._selects.submit(body, len(body))
        return 200, self._listed("select", await self._selects.submit_all(items, list(map(len, items))))

    async def click(self, body: bytes, headers: RequestHeaders) -> tuple[int, object]:
        if self._api_key:
            trusted = bears(headers.get(b"authorization", b""), self._api_key)
        else:
            # With no key the server is on loopback, but /click may well have been published through a proxy.
            trusted = _OUTSIDE_MARKS.isdisjoint(headers)
        items = split_array(body)
        if items is None:
            return 202, await self._clicks.submit((body, trusted), len(body))
        answers = await self._clicks.submit_all([(item, trusted) for item in items], list(map(len, items)))
        for answer in answers:
            if isinstance(answer, Refusal) and answer.status == 503:
                return 503, answer
        return 200, self._listed("click", answers)

    def _listed(self, route: str, answers: Sequence[object]) -> list[object]:
        for answer in answers:
            if isinstance(answer, Refusal):
                self._metrics.refused(route, answer.code)
        return [answer.body() if isinstance(answer, Refusal) else answer for answer in answers]
