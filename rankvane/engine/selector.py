"""Answer a batch of /select requests: one read, one pass and one append for each surface."""

import logging
from collections import defaultdict
from collections.abc import Callable, Sequence
from random import Random

import msgspec

from rankvane.contract.decoding import Body, decode
from rankvane.contract.messages import SelectAnswer, SelectRequest
from rankvane.contract.page import Page, lay_out
from rankvane.engine.catalog import Catalog, unknown_surface
from rankvane.engine.deciding import decide, log_records, open_decision
from rankvane.engine.explaining import explain
from rankvane.errors import Refusal
from rankvane.store.link import StoreFull, StoreUnavailable

log = logging.getLogger(__name__)

_REQUEST = msgspec.json.Decoder(SelectRequest)


class Selector:
    """Create it after the fork, so that no two workers share their nonces."""

    def __init__(
        self, catalog: Catalog, on_logged: Callable[[str, int], None], on_degraded: Callable[[str, int], None]
    ) -> None:
        self._catalog = catalog
        self._on_logged = on_logged
        self._on_degraded = on_degraded
        self._nonces = Random()

    def answer(self, bodies: Sequence[Body]) -> list[SelectAnswer | Refusal]:
        self._catalog.link.begin_batch()
        answers: dict[int, SelectAnswer | Refusal] = {}
        groups: defaultdict[tuple[str, bool, int], dict[int, Page]] = defaultdict(dict)
        for index, body in enumerate(bodies):
            try:
                page = lay_out(decode(_REQUEST, body))
            except Refusal as refusal:
                answers[index] = refusal
            else:
                # Lists are padded to the longest in their group, so very unequal ones are kept apart.
                groups[page.request.surface, page.request.learn, (len(page.ids) >> 5).bit_length()][index] = page
        for (surface, learn, _), pages in groups.items():
            answers.update(zip(pages, self._answer_or_degrade(surface, learn, list(pages.values())), strict=True))
        return [answers[index] for index in range(len(bodies))]

    def _answer_or_degrade(self, name: str, learn: bool, pages: list[Page]) -> Sequence[SelectAnswer | Refusal]:
        try:
            return self._answer_group(name, learn, pages)
        except StoreFull:
            cause = "redis_full"
        except StoreUnavailable:
            cause = "redis_unavailable"
        except Exception:
            log.exception("Deciding failed, so the answers are degraded")
            cause = "internal_error"
        self._on_degraded(cause, len(pages))
        return [page.degraded_answer() for page in pages]

    def _answer_group(self, name: str, learn: bool, pages: list[Page]) -> Sequence[SelectAnswer | Refusal]:
        catalog = self._catalog
        served = catalog.find(name)
        if served is None:
            return [unknown_surface(name)] * len(pages)
        if learn and not catalog.logging:
            raise StoreFull
        surface, keyring, shard, cache = served
        policy = surface.settings.policy
        decisions = [open_decision(page, surface, keyring, self._nonces) for page in pages]
        decided = decide(decisions, cache.beliefs([decision.listing for decision in decisions]), policy, explore=learn)
        ids: Sequence[str | None] = [None] * len(pages)
        if learn:
            entry, tickets = log_records(decided, surface)
            give_up_ms = catalog.redis_time_ms() + int(catalog.link.patience_s * 1000)
            ids = keyring.decision_ids(shard.append(entry, tickets, surface.click_window_ms, give_up_ms), len(pages))
            self._on_logged(name, len(pages))
        answers = [
            SelectAnswer(decision_id, page.results(order), False)
            for decision_id, page, order in zip(ids, pages, decided.orders, strict=True)
        ]
        for row, page in enumerate(pages):
            if page.request.explain:
                knowledge = cache.knowledge({decisions[row].query_key})
                answers[row].explain = explain(page, decided, row, policy, knowledge)
        return answers
