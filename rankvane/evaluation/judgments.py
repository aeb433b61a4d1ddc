"""Relevance judgments from clicks: each document's clicks over the looks that its positions gave it."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from rankvane.core.hashing import normal_query
from rankvane.evaluation.search_weights import SearchWeights
from rankvane.evaluation.slates import Log, in_order
from rankvane.policies.counters.positions import BAND_COUNT, band_of
from rankvane.policies.counters.prior import Prior

# The default curve of position bias counts as this many clicks in each band, and the mean rate as one for a document.
_BIAS_STRENGTH, _RATE_STRENGTH = 10, 1
_GRADE_STEPS = 0.5, 1, 2, 4


class Judgment(NamedTuple):
    """How relevant a document is to a query, and the counts behind that."""

    query: str
    document: str
    grade: int
    relevance: float
    """The rate at the first position."""
    impressions: int
    rewards: float
    looks: float


def judge(log: Log, metric: str, advance: Callable[[int], None]) -> Iterator[Judgment]:
    """Grade each document for each query. Pinned results say nothing, and searches count by `SearchWeights`."""
    rows: dict[tuple[str, str], int] = {}
    counts, search_weights = np.zeros((2, 1024, BAND_COUNT)), SearchWeights()
    for slates in log.batches(in_order):
        weights = np.broadcast_to(search_weights.of(slates)[:, None], slates.shown.shape)
        real, queries = slates.organic() & (weights > 0), list(map(normal_query, slates.queries))
        pairs = (slates.query[:, None].astype(np.int64) << 32 | slates.at_shown(slates.candidates))[real]
        distinct, which = np.unique(pairs, return_inverse=True)
        keys = [(queries[pair >> 32], slates.names[pair & 0xFFFF_FFFF]) for pair in distinct.tolist()]
        at = np.array([rows.setdefault(key, len(rows)) for key in keys], int)[which], band_of(slates.positions[real])
        if len(rows) > counts.shape[1]:
            counts = np.pad(counts, ((0, 0), (0, len(rows)), (0, 0)))
        np.add.at(counts[0], at, weights[real])
        np.add.at(counts[1], at, (weights * slates.reward(metric))[real])
        advance(len(slates))
    shown, rewards = counts[0, : len(rows)], np.maximum(counts[1, : len(rows)], 0)
    earned, usual = rewards.sum(axis=1), np.array(Prior().bias)
    # Alternating ratios. Where no document moves between positions, the default curve stays.
    bias = usual
    for _ in range(100):
        expected = (earned / (shown @ bias)) @ shown * usual
        bias = usual * (rewards.sum(axis=0) + _BIAS_STRENGTH) / (expected + _BIAS_STRENGTH)
        bias /= bias[0]
    looks = shown @ bias
    mean = earned.sum() / looks.sum() if earned.any() else 1e-9
    relevance = (earned + _RATE_STRENGTH) / (looks + _RATE_STRENGTH / mean)
    grades = np.searchsorted(_GRADE_STEPS, relevance / mean)
    columns = (
        grades.tolist(),
        relevance.round(5).tolist(),
        np.ceil(shown.sum(axis=1).round(2)).astype(int).tolist(),
        earned.round(4).tolist(),
        looks.round(2).tolist(),
    )
    found = [Judgment(*key, *(column[row] for column in columns)) for key, row in rows.items()]
    return iter(sorted(found, key=lambda each: (each.query, -each.relevance)))
