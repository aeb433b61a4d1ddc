"""The history of a surface's queries: in detail for the busiest, and in sketches for the long tail."""

from collections.abc import Sequence
from itertools import compress

import msgspec
import numpy as np

from rankvane.arrays import Floats, Records, locate, text_key
from rankvane.event_detector.clusters import MEMBERSHIP
from rankvane.event_detector.crowd import GROUPS, beside_others, group_of
from rankvane.event_detector.episodes import EPISODE, FEATURES
from rankvane.event_detector.rise import WARM_UP_BUCKETS
from rankvane.event_detector.sessions import Search
from rankvane.event_detector.shares import COLUMNS, REFORMULATED, REGION_BINS, REGIONS, SEARCHES, SHARES
from rankvane.event_detector.sketch import Sketch
from rankvane.event_detector.volume import STALE_BUCKETS, VOLUME, start_over

MAX_WATCHED = 2000
WATCHED = np.dtype(
    [
        ("key", "<u8"),
        ("mass", "<f4"),  # searches, fading as those of the sketch do
        ("counts", "<f4", COLUMNS),  # in the open bucket
        ("volume", VOLUME),
        ("shares", SHARES),
        ("membership", MEMBERSHIP),
        ("features", "<f4", len(FEATURES)),  # the latest
        ("episode", EPISODE),
    ]
)

_KEPT = 0.5 ** (1 / 720)
_LEAST_MASS = 3
# With less history than this, a query is new, and has nothing to rise against.
_KNOWN_MASS = 1.5
_MOST_RISING = 4 * MAX_WATCHED
_MOST_REGIONS = 1000
# A gap of more than this many usual ones is an outage for all we know, and no part of the history.
_LONGEST_LULL = 4


class Watchlist(msgspec.Struct):
    """Has a row of history for each of the busiest queries, and sketches that find the next ones."""

    rows: Records = msgspec.field(default_factory=lambda: np.zeros(0, WATCHED))
    queries: list[str] = []
    past: Sketch = msgspec.field(default_factory=Sketch)
    present: Sketch = msgspec.field(default_factory=Sketch)
    """The open bucket."""
    rising: dict[int, str] = {}
    """Queries that will get a row if they outweigh one that has it."""
    age: int = 0
    """Buckets with any traffic."""
    gap: float = 1
    """How many buckets apart those usually are."""
    group_counts: Floats = msgspec.field(default_factory=lambda: np.zeros(GROUPS))
    group_levels: Floats = msgspec.field(default_factory=lambda: np.zeros(GROUPS))
    """Means of the buckets with any traffic."""
    region_bins: dict[str, int] = {}

    def add(self, searches: Sequence[Search], reformulated: Sequence[str]) -> None:
        keys = np.array([search[0] for search in searches], np.uint64)
        rows, counts = locate(self.rows["key"], keys), self.rows["counts"]
        self.present.add(keys)
        self.group_counts += np.bincount(group_of(keys), minlength=GROUPS)
        counts[:, SEARCHES] += np.bincount(rows[rows >= 0], minlength=len(counts))
        if placed := [at for at, search in enumerate(searches) if search[4] and rows[at] >= 0]:
            columns = np.array([self._column_of(searches[at][4] or "") for at in placed])
            np.add.at(counts, (rows[placed], columns), 1)
        if reformulated:
            row_of = {query: row for row, query in enumerate(self.queries)}
            np.add.at(counts[:, REFORMULATED], np.array([row_of[q] for q in reformulated if q in row_of], int), 1)

        others = np.flatnonzero(rows < 0)
        bar = 1.5 * self.rows["mass"].min() if len(self.rows) == MAX_WATCHED else 0
        heavy = self.past.at_least(keys[others]) + self.present.at_least(keys[others]) >= max(bar, _LEAST_MASS)
        if len(self.rising) < _MOST_RISING:
            self.rising.update(searches[at][:2] for at in others[heavy].tolist())

    def close_bucket(self, elapsed: int) -> tuple[Floats, Floats, float]:
        """Close the open bucket, which is `elapsed` after the last with any traffic.

        Return each row's counts, its searches beside the other queries', and how many buckets they stand for.
        """
        counts = self.rows["counts"].copy()
        traffic = beside_others(self.rows["key"], counts[:, SEARCHES], self.group_counts)
        span = min(elapsed, _LONGEST_LULL * self.gap) if self.age else 1
        if elapsed > STALE_BUCKETS * self.gap:
            start_over(self.rows["volume"])
        self.rows["counts"], self.rows["mass"] = 0, self.rows["mass"] * _KEPT + counts[:, SEARCHES]
        self.past.cells = self.past.cells * np.float32(_KEPT) + self.present.cells
        self.age += 1
        self.gap += (span - self.gap) / self._remembered()
        self.group_levels += (self.group_counts - self.group_levels) / self._remembered()
        self.present.cells[:] = self.group_counts[:] = 0
        return counts, traffic, span

    def keep(self, rows: Sequence[bool]) -> None:
        self.rows, self.queries = self.rows[np.array(rows, bool)], list(compress(self.queries, rows))

    def admit(self) -> None:
        """Give the rising queries their rows."""
        if not self.rising:
            return
        new = np.zeros(len(self.rising), WATCHED)
        keys = new["key"] = np.fromiter(self.rising, np.uint64)
        new["mass"], new["counts"][:, SEARCHES] = self.past.at_least(keys), self.present.at_least(keys)
        known = new["mass"] >= _KNOWN_MASS
        new["volume"]["age"] = known * min(self.age, WARM_UP_BUCKETS)
        new["volume"]["known"] = known * self._remembered() * self.gap
        usual = beside_others(keys, self.past.at_most(keys) / self._remembered(), self.group_levels)
        new["volume"]["usual"] = known[:, None] * usual / self.gap
        rows, queries = np.concatenate([self.rows, new]), [*self.queries, *self.rising.values()]
        kept = (-rows["mass"] - rows["counts"][:, SEARCHES]).argsort(kind="stable")[:MAX_WATCHED]
        self.rows, self.queries, self.rising = rows[kept], [queries[at] for at in kept.tolist()], {}

    def _remembered(self) -> float:
        """Return how many buckets with traffic the sketch of the past amounts to."""
        return float((1 - _KEPT ** max(self.age, 1)) / (1 - _KEPT))

    def _column_of(self, region: str) -> int:
        region, bins = region.strip().casefold(), self.region_bins
        if region not in bins and len(bins) < _MOST_REGIONS:
            bins[region] = len(bins)
        return REGIONS + (bins[region] if region in bins else text_key(region)) % REGION_BINS
