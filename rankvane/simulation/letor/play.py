"""Let a linear ranker learn from simulated users of judged queries, by the protocol of Oosterhuis and de Rijke 2018."""

from collections import deque
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Flags, Floats, Ints, text_keys
from rankvane.draws import Draws
from rankvane.policies.base import RankerScores
from rankvane.policies.rankers.base import Ranker
from rankvane.policies.rankers.table import FeatureTable
from rankvane.policies.rankers.trace import RankerInput
from rankvane.policies.rankers.training import Feedback, train
from rankvane.policies.rankers.weights import LinearWeights, RankerMemory
from rankvane.simulation.letor.files import Judged, JudgedQuery

SHOWN = 10
ONLINE_DISCOUNT = 0.9995
_DISCOUNTS = 1 / np.log2(np.arange(2, SHOWN + 2))
_CHECKS = 100


class GradedUser(NamedTuple):
    """A user who reads from the top. The chances are for grades 0, 1 and 2."""

    click: tuple[float, float, float]
    stop: tuple[float, float, float]


GRADED_USERS = {
    "perfect": GradedUser((0, 0.5, 1), (0, 0, 0)),
    "navigational": GradedUser((0.05, 0.5, 0.95), (0.2, 0.5, 0.9)),
    "informational": GradedUser((0.4, 0.7, 0.9), (0.1, 0.3, 0.5)),
}


class LetorProtocol(NamedTuple):
    """The conditions of one run."""

    user: GradedUser
    impressions: int = 10_000
    delay: int = 0
    """In impressions."""
    stop_after_click: bool = False
    """Otherwise a user may stop at any result, as in the published figures."""
    scaled: bool = True
    """To [0, 1] within each query."""


class Curves(NamedTuple):
    """How well a ranker did as it learned."""

    checks: Ints
    offline: Floats
    """NDCG@10 on the test queries that have a relevant document, after each number of impressions in `checks`."""
    shown: Floats
    """NDCG@10 of each page."""

    @property
    def online(self) -> float:
        return float(self.shown @ ONLINE_DISCOUNT ** np.arange(len(self.shown)))


class _Query(NamedTuple):
    table: FeatureTable
    grades: Ints
    gains: Floats
    """As shares of the ideal page's DCG."""

    def ndcg(self, order: Ints) -> float:
        return float(self.gains[order] @ _DISCOUNTS[: len(order)])


def learn_to_rank(
    ranker: Ranker,
    training: Judged,
    test: Judged,
    protocol: LetorProtocol,
    seed: int,
    advance: Callable[[int], None] = lambda impressions: None,
) -> Curves:
    """Train a ranker on simulated clicks, and measure it on the test queries as it goes."""
    rng, count = np.random.default_rng(seed), protocol.impressions
    queries = [_prepared(each, training.names, protocol.scaled, rng) for each in training.queries]
    tests = [_prepared(each, test.names, protocol.scaled, rng) for each in test.queries if each.grades.any()]
    documents = text_keys(map(str, range(max(len(each.grades) for each in queries + tests))))[None, :]
    # With more than three grades, the chances are spread over them.
    top = max(2, *(int(each.grades.max()) for each in queries))
    click, stop = (np.interp(np.arange(top + 1), (0, top / 2, top), chances) for chances in protocol.user)
    checks = np.unique(np.append(np.geomspace(1, count, _CHECKS).round().astype(int), count))
    model, memory, waiting = ranker.start(), RankerMemory(), deque[Feedback | None]()
    offline, shown = list[float](), list[float]()

    def input_of(query: _Query, model: LinearWeights, seed: int) -> RankerInput:
        size = len(query.grades)
        draws = Draws(np.array([[seed]], np.uint64), documents[:, :size])
        return RankerInput(model, query.table, np.ones((1, size), bool), [min(size, SHOWN)], draws)

    picks, seeds = rng.integers(len(queries), size=count), rng.integers(2**64, size=count, dtype=np.uint64)
    for impression, (pick, draw) in enumerate(zip(picks.tolist(), seeds.tolist(), strict=True), 1):
        query = queries[pick]
        ranked: RankerScores = ranker.rank(input_of(query, model, draw))
        order = _top(ranked.explored)
        clicked = _clicks(click[query.grades[order]], stop[query.grades[order]], protocol.stop_after_click, rng)
        shown.append(query.ndcg(order))
        waiting.append(Feedback(ranked.trace, 0, len(query.grades), order, clicked) if clicked.any() else None)
        if len(waiting) > protocol.delay and (feedback := waiting.popleft()) and ranker.learns:
            model = train(ranker, model, memory, [feedback])
        if impression == checks[len(offline)]:
            offline.append(fmean(each.ndcg(_top(input_of(each, model, 0).scores())) for each in tests))
        advance(1)
    return Curves(checks, np.array(offline), np.array(shown))


def joined(parts: Sequence[Judged]) -> Judged:
    return Judged(parts[0].names, [query for part in parts for query in part.queries])


def _prepared(query: JudgedQuery, names: list[str], scaled: bool, rng: np.random.Generator) -> _Query:
    """Shuffle and scale a query's documents, since a file may list the relevant ones first."""
    order = rng.permutation(len(query.grades))
    features, grades = query.features[order], query.grades[order]
    if scaled:
        features = (features - features.min(axis=0)) / np.maximum(np.ptp(features, axis=0), 1e-300)
    gains = 2.0**grades - 1
    ideal = np.sort(gains)[::-1][:SHOWN] @ _DISCOUNTS[: len(gains)]
    return _Query(FeatureTable(names, features[None]), grades, gains / (ideal or 1))


def _top(scores: Floats) -> Ints:
    order: Ints = (-scores[0]).argsort(kind="stable")[:SHOWN]
    return order


def _clicks(click: Floats, stop: Floats, stop_after_click: bool, rng: np.random.Generator) -> Flags:
    clicked: Flags = rng.random(len(click)) < click
    stopped = (rng.random(len(stop)) < stop) & (clicked | (not stop_after_click))
    if stopped.any():
        clicked[stopped.argmax() + 1 :] = False
    return clicked
