"""Answer a batch of /select requests: one read, one pass and one append for each shard."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from random import Random

from rankvane.contract.decoding import Body
from rankvane.contract.intake import Intake
from rankvane.contract.messages import SelectAnswer
from rankvane.contract.page import Page
from rankvane.engine.catalog import Catalog, Family, Served, unknown_surface
from rankvane.engine.deciding import Decided, decide, log_records, open_decision, pick
from rankvane.engine.enrolling import Part, enrol
from rankvane.engine.explaining import explain
from rankvane.engine.interleaved import decide_interleaved
from rankvane.errors import Refusal
from rankvane.policies.incoming import Incoming
from rankvane.store.node import StoreFull, StoreUnavailable
from rankvane.store.records import INTERLEAVED, MISSING_RANKING, Decision, Trial
from rankvane.store.surface import Surface

log = logging.getLogger(__name__)

# In one pass. Each may be padded to the 512 features of another.
_MOST_CANDIDATES = 8192


class Selector:
    """Create it after the fork, so that no two workers share their nonces."""

    def __init__(
        self, catalog: Catalog, on_logged: Callable[[str, int], None], on_degraded: Callable[[str, int], None]
    ) -> None:
        self._catalog = catalog
        self._on_logged = on_logged
        self._on_degraded = on_degraded
        self._intake = Intake()
        self._nonces = Random()

    def answer(self, bodies: Sequence[Body]) -> list[SelectAnswer | Refusal]:
        self._catalog.link.begin_batch()
        answers: dict[int, SelectAnswer | Refusal] = {}
        groups: defaultdict[tuple[str, bool, int], dict[int, Page]] = defaultdict(dict)
        for index, body in enumerate(bodies):
            try:
                page = self._intake.page(body, self._catalog.ranking_by_numbers)
            except Refusal as refusal:
                answers[index] = refusal
            else:
                # Lists are padded to the longest in their group, so very unequal ones are kept apart.
                groups[page.request.surface, page.request.learn, (len(page.ids) >> 5).bit_length()][index] = page
        for (surface, learn, size_class), pages in groups.items():
            indexes, step = list(pages), _MOST_CANDIDATES >> (5 + size_class)
            for some in (indexes[at : at + step] for at in range(0, len(indexes), step)):
                answered = self._answer_or_degrade(surface, learn, [pages[index] for index in some])
                answers.update(zip(some, answered, strict=True))
        return [answers[index] for index in range(len(bodies))]

    def shed(self, bodies: Sequence[Body]) -> list[SelectAnswer | Refusal]:
        answers: list[SelectAnswer | Refusal] = []
        for body in bodies:
            try:
                answers.append(self._intake.page(body, self._catalog.ranking_by_numbers).degraded_answer())
            except Refusal as refusal:
                answers.append(refusal)
        self._on_degraded("overloaded", sum(isinstance(each, SelectAnswer) for each in answers))
        return answers

    def _answer_or_degrade(self, name: str, learn: bool, pages: list[Page]) -> list[SelectAnswer | Refusal]:
        done: dict[int, SelectAnswer | Refusal] = {}
        cause = ""
        try:
            if not (shards := self._catalog.find(name)):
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
        self, family: Family, decisions: list[Decision], pages: list[Page], learn: bool
    ) -> Iterator[tuple[Sequence[int], list[SelectAnswer]]]:
        if learn:
            self._catalog.check_room(family[0].surface)
        for (surface, keyring, shard, cache), rows, decided in _decide(family, decisions, pages, learn):
            # Everything that can fail comes before the append, after which the answer must be the logged one.
            answers = [
                SelectAnswer(
                    None, page.results(order), False, explain(decided, place, cache) if page.request.explain else None
                )
                for place, (page, order) in enumerate(zip(decided.pages, decided.orders, strict=True))
            ]
            if learn:
                records = log_records(decided, surface)
                entry = shard.append(*records, self._catalog.give_up_ms(surface))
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
    family: Family, decisions: list[Decision], pages: list[Page], learn: bool
) -> Iterator[tuple[Served, Sequence[int], Decided]]:
    """Each with the surface or lane that logs it."""
    served = family[0]
    experiment = served.surface.running if learn else None
    parts = enrol(decisions, pages, experiment, served.keyring) if experiment else [Part(None, range(len(pages)))]
    for arm, rows in parts:
        served, own, own_pages = family[0], pick(decisions, rows), pick(pages, rows)
        policy = trial = None
        if experiment and arm == INTERLEAVED:
            yield served, rows, decide_interleaved(own, own_pages, served.surface, experiment, served.cache)
            continue
        if experiment and arm is not None:
            trial = Trial(experiment.number, arm)
            policy = Incoming() if arm == MISSING_RANKING else experiment.policies[arm]
            if experiment.lanes and arm != MISSING_RANKING:
                served = next(each for each in family if each.surface.name.partition("#")[0] == experiment.lanes[arm])
        for among, decided in decide(own, own_pages, served.surface, served.cache, learn, policy, trial):
            yield served, _within(rows, among), decided
