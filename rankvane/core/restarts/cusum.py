"""A change test on the clicks themselves, for shifts that come with no signal.

Each watched query has a mark: its counters at the last time when nothing spoke for a change. What was counted
since is compared with the mark. This is a CUSUM test (Page 1954) that needs no guess at the new rates.
"""

from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Floats
from rankvane.event_detector.evidence import Comparison, compare
from rankvane.models.counters.codec import unpack_table, unpacked_size
from rankvane.policies.counters.arithmetic import since
from rankvane.policies.counters.dilution import least_share
from rankvane.policies.counters.prior import Prior

# Log odds that sound the alarm: as a rule, and while a signal is up or an event may fade.
ALARM, ALARM_WHEN_SUSPECTED = 6.0, 3.0
# Charged for each expected click, so that a mark is not held back for ever by a trace of evidence.
_DRIFT = 0.01
_MOST_BYTES = 16 << 20
_PAGE_QUERIES = 100
_LEVEL_TOLERANCE = 1.1
_LATENESS_CLICKS = 500
_LATENESS_MARGIN = 3
# No query has a greater say in the surface's level of clicks than this many expected clicks.
_MOST_SAY = 5


class Mark(NamedTuple):
    """A query's counters when its evidence for a change last stood at zero."""

    counters: bytes
    time_ms: int


class Cusum:
    """It is not stored: a new learner sets new marks."""

    def __init__(self, window_ms: int) -> None:
        self.marks: dict[int, Mark] = {}
        self._first_seen_ms: dict[int, int] = {}
        self._surface_level = 1.0
        self._lateness_ms, self._clicks = window_ms / 2, 1

    def note_lateness(self, lateness_ms: Floats) -> None:
        """Record how long after their impressions were counted some clicks came."""
        self._clicks = min(self._clicks, _LATENESS_CLICKS) + len(lateness_ms)
        self._lateness_ms += float((lateness_ms - self._lateness_ms).sum()) / self._clicks

    def levels(self, age_ms: int, window_ms: int) -> tuple[float, float]:
        """Return how far the clicks of so young a phase may be scaled, if every open window could still bring some."""
        least, most = _levels(np.array(window_ms / max(age_ms, 1)), np.array(self._surface_level))
        return float(least), float(most)

    def run(
        self,
        prior: Prior,
        keys: Sequence[int],
        counted_ms: int,
        read_queries: Callable[[Sequence[int]], Sequence[bytes | None]],
    ) -> dict[int, float]:
        """Return the evidence for a change in each of these queries for which there is any."""
        # Counters that are younger than clicks are late lack most of theirs.
        ripe_ms = counted_ms - _LATENESS_MARGIN * self._lateness_ms
        keys = [key for key in keys if self._first_seen_ms.setdefault(key, counted_ms) <= ripe_ms]
        stored, size = dict[int, bytes](), 0
        for start in range(0, len(keys), _PAGE_QUERIES):
            if size < _MOST_BYTES:
                page = keys[start : start + _PAGE_QUERIES]
                found = {key: each for key, each in zip(page, read_queries(page), strict=True) if each}
                stored, size = stored | found, size + sum(map(unpacked_size, found.values()))
        marked = [key for key in stored if key in self.marks]
        former = unpack_table([self.marks[key].counters for key in marked])
        recent = since(unpack_table([stored[key] for key in marked]), former)
        seen = compare(prior, former, recent)
        ages_ms = np.array([max(counted_ms - self.marks[key].time_ms, 1) for key in marked], float)
        late = _LATENESS_MARGIN * self._lateness_ms / ages_ms
        least, most = _levels(late, self._level_of_others(seen))
        # Robots may have diluted the clicks, and clicks on impressions from before the mark are still coming in.
        evidence = seen.evidence(least * least_share(recent.queries), most * (1 + late))
        evidence -= _DRIFT * seen.by_query(seen.expected)
        suspects = {key: odds for key, odds in zip(marked, evidence.tolist(), strict=True) if odds > 0}
        self.marks.update({key: Mark(each, counted_ms) for key, each in stored.items() if key not in suspects})
        return suspects

    def forget(self, key: int) -> None:
        self.marks.pop(key, None)
        self._first_seen_ms.pop(key, None)

    def keep_only(self, keys: Collection[int]) -> None:
        self.marks = {key: mark for key, mark in self.marks.items() if key in keys}
        self._first_seen_ms = {key: time_ms for key, time_ms in self._first_seen_ms.items() if key in keys}
        if sum(len(mark.counters) for mark in self.marks.values()) > _MOST_BYTES:
            self.marks.clear()

    def _level_of_others(self, seen: Comparison) -> Floats:
        """When click tracking breaks or the page is redesigned, all queries change together, and none has shifted."""
        expected = seen.by_query(seen.expected)
        say = _MOST_SAY / (_MOST_SAY + expected)
        clicks, expected = say * seen.by_query(seen.clicks), say * expected
        # The last item leaves no query out.
        others = [np.maximum(each.sum() - np.append(each, 0), 0) for each in (clicks, expected)]
        clear = abs(np.sqrt(others[0]) - np.sqrt(others[1])) > 1.5
        levels: Floats = np.where(clear, (others[0] + 0.1) / (others[1] + 0.1), 1)
        self._surface_level = float(levels[-1])
        return levels[:-1]


def _levels(missing: Floats, surface: Floats) -> tuple[Floats, Floats]:
    """`missing` is the share of clicks that may not have come yet."""
    least = np.maximum(1 - missing, 0.01) * np.minimum(surface, 1) / _LEVEL_TOLERANCE
    return least, np.maximum(surface, 1) * _LEVEL_TOLERANCE
