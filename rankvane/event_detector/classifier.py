"""The safe classifier: it dismisses an alarm only if false alarms have been at least as strong, give or take a margin.

Each hull leaves out a different third of the false alarms, and an alarm must be inside all of them. So no single
wrong verdict can hide an event. A hull is kept as its extent along 286 directions, none of which points downwards.
"""

from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np

from rankvane.arrays import Floats
from rankvane.event_detector.episodes import FEATURES
from rankvane.event_detector.events import MEMORY_BUCKETS, Event

MARGIN = 0.3
_HULLS = 3
_MOST_EXAMPLES = 100
_DIRECTIONS = np.array([each for each in product(range(11), repeat=len(FEATURES)) if sum(each) == 10]).T / 10


class Classifier:
    """Tells new alarms from those like earlier false ones."""

    def __init__(self, events: Iterable[Event], now_ms: int, bucket_ms: int) -> None:
        alarms = sorted((each for each in events if each.cause == "signal"), key=lambda each: each.judged_ms)
        recent = [each for each in alarms if now_ms - each.judged_ms < MEMORY_BUCKETS * bucket_ms]
        false = [each for each in recent if _is_false(each)][-_MOST_EXAMPLES:]
        extents = _points([each.features for each in false]) @ _DIRECTIONS
        # An operator's label is trusted, so it is in every hull.
        sure = np.array([each.label is not None for each in false], bool)
        left_out_of = np.arange(len(false)) % _HULLS
        self._extent = np.min([extents[sure | (left_out_of != hull)].max(0, initial=0) for hull in range(_HULLS)], 0)
        self._real = _points([each.features for each in recent if each.label == "real"][-_MOST_EXAMPLES:])

    def distances(self, features: Sequence[Sequence[float]]) -> Floats:
        """Return each alarm's distance from the boundary. Below zero is inside, where it is dismissed."""
        points = _points(features)
        outside = (points @ _DIRECTIONS - self._extent).max(axis=1) - MARGIN
        # Whatever is about as strong as an event that an operator called real is outside too.
        above_real = (points[:, None] - self._real).min(axis=2).max(axis=1, initial=-np.inf) + MARGIN
        distances: Floats = np.maximum(outside, above_real)
        return distances


def _is_false(event: Event) -> bool:
    return event.label == "false" if event.label else event.state == "false_alarm" and event.conclusive


def _points(features: Sequence[Sequence[float]]) -> Floats:
    points: Floats = np.log2(1 + np.array(features, float).reshape(-1, len(FEATURES)))
    return points
