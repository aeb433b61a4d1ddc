"""Answer a batch of /select requests: one read, one pass and one append for each shard."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from random import Random

from rankvane.contract.decoding import Body
from rankvane.contract.messages import SelectAnswer
from rankvane.contract.page import Page
from rankvane.contract.request_decoder import RequestDecoder
from rankvane.core.decide import Decided, decide, log_records, open_decision, pick
from rankvane.core.rules import apply_rules
from rankvane.errors import ApiError, unknown_surface
from rankvane.policies.incoming import Incoming
from rankvane.records.log import INTERLEAVED, MISSING_RANKING, Decision, Trial
from rankvane.records.surface import Surface
from rankvane.serving.assignment import enrol
from rankvane.serving.explain import explain
from rankvane.serving.interleaved import decide_interleaved
from rankvane.serving.surfaces import Served, ServedSurfaces, WithArms
from rankvane.store.redis.connection import StoreFull, StoreUnavailable

log = logging.getLogger(__name__)

# In one pass. Each may be padded to the 512 features of another.
_MOST_CANDIDATES = 8192


class Selector:
    """Orders and logs searches. Create it after the fork, so that no two workers share their nonces."""

    def __init__(
        self, surfaces: ServedSurfaces, on_logged: Callable[[str, int], None], on_degraded: Callable[[str, int], None]
    ) -> None:
        self._surfaces = surfaces
        self._on_logged = on_logged
        self._on_degraded = on_degraded
        self._decoder = RequestDecoder()
        self._nonces = Random()

    def answer(self, bodies: Sequence[Body]) -> list[SelectAnswer | ApiError]:
        self._surfaces.client.begin_batch()
        answers: dict[int, SelectAnswer | ApiError] = {}
        groups: defaultdict[tuple[str, bool, int], dict[int, Page]] = defaultdict(dict)
        for index, page in enumerate(map(self._page, bodies)):
            if isinstance(page, ApiError):
                answers[index] = page
            else:
                # Lists are padded to the longest in their group, so very unequal ones are kept apart.
                groups[page.request.surface, page.request.learn, (len(page.ids) >> 5).bit_length()][index] = page
        for (surface, learn, size_class), pages in groups.items():
            indexes, step = list(pages), _MOST_CANDIDATES >> (5 + size_class)
            for some in (indexes[at : at + step] for at in range(0, len(indexes), step)):
                answered = self._answer_or_degrade(surface, learn, [pages[index] for index in some])
                answers.update(zip(some, answered, strict=True))
        return [answers[index] for index in range(len(bodies))]

    def shed(self, bodies: Sequence[Body]) -> list[SelectAnswer | ApiError]:
        """Answer in the caller's order without Redis, as an overloaded worker does."""
        answers = [page if isinstance(page, ApiError) else page.degraded_answer() for page in map(self._page, bodies)]
        self._on_degraded("overloaded", sum(isinstance(each, SelectAnswer) for each in answers))
        return answers

    def _page(self, body: Body) -> Page | ApiError:
        try:
            return apply_rules(self._decoder.page(body, self._surfaces.ranking_by_numbers))
        except ApiError as error:
            return error

    def _answer_or_degrade(self, name: str, learn: bool, pages: list[Page]) -> list[SelectAnswer | ApiError]:
        done: dict[int, SelectAnswer | ApiError] = {}
        cause = ""
        try:
            if not (shards := self._surfaces.find(name)):
                return [unknown_surface(name)] * len(pages)
            surface, keyring, _, _ = shards[0][0]
            decisions = [open_decision(page, surface, keyring, self._nonces) for page in pages]
            for shard, rows in _by_shard(surface, decisions).items():
                try:
                    for among, answers in self._answer(shards[shard], pick(decisions, rows), pick(pages, rows), learn):
                        done.update(zip(_within(rows, among), answers, strict=True))
                except StoreUnavailable as error:
                    cause = "redis_full" if isinstance(error, StoreFull) else "redis_unavailable"
        except StoreUnavailable:
            cause = "redis_unavailable"
        except Exception:
            log.exception("Deciding failed, so the answers are degraded")
            cause = "internal_error"
        if cause:
            self._on_degraded(cause, len(pages) - len(done))
        return [done.get(row) or page.degraded_answer() for row, page in enumerate(pages)]

    def _answer(
        self, with_arms: WithArms, decisions: list[Decision], pages: list[Page], learn: bool
    ) -> Iterator[tuple[Sequence[int], list[SelectAnswer]]]:
        if learn:
            self._surfaces.check_room(with_arms[0].surface)
        for (surface, keyring, shard, cache), rows, decided in _decide(with_arms, decisions, pages, learn):
            # Everything that can fail comes before the append, after which the answer must be the logged one.
            answers = [
                SelectAnswer(
                    None, page.results(order), False, *(explain(decided, place, cache) if page.request.explain else ())
                )
                for place, (page, order) in enumerate(zip(decided.pages, decided.orders, strict=True))
            ]
            if learn:
                records = log_records(decided, surface)
                entry = shard.append(*records, self._surfaces.give_up_ms(surface))
                for answer, decision_id in zip(answers, keyring.decision_ids(entry, len(rows)), strict=True):
                    answer.decision_id = decision_id
                self._on_logged(surface.owner, len(rows))
            yield rows, answers


def _by_shard(surface: Surface, decisions: list[Decision]) -> Mapping[int, Sequence[int]]:
    if surface.shard_count == 1:
        return {0: range(len(decisions))}
    rows_of = defaultdict(list)
    for row, decision in enumerate(decisions):
        rows_of[surface.shard_of(decision.query_key)].append(row)
    return rows_of


def _within(rows: Sequence[int], among: Sequence[int]) -> Sequence[int]:
    return rows if len(among) == len(rows) else [rows[at] for at in among]


def _decide(
    with_arms: WithArms, decisions: list[Decision], pages: list[Page], learn: bool
) -> Iterator[tuple[Served, Sequence[int], Decided]]:
    """Decide the searches, and yield each group with the surface or arm state that logs it."""
    served = with_arms[0]
    experiment = served.surface.running if learn else None
    parts = enrol(decisions, pages, experiment, served.keyring) if experiment else {None: range(len(pages))}
    for arm, rows in parts.items():
        served, own, own_pages = with_arms[0], pick(decisions, rows), pick(pages, rows)
        policy = trial = None
        if experiment and arm == INTERLEAVED:
            yield served, rows, decide_interleaved(own, own_pages, served.surface, experiment, served.cache)
            continue
        if experiment and arm is not None:
            trial = Trial(experiment.number, arm)
            policy = Incoming() if arm == MISSING_RANKING else experiment.policies[arm]
            if experiment.arm_states and arm != MISSING_RANKING:
                served = next(each for each in with_arms if each.surface.unsharded_name == experiment.arm_states[arm])
        for among, decided in decide(own, own_pages, served.surface, served.cache, learn, policy, trial):
            yield served, _within(rows, among), decided
