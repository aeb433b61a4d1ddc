"""The history of a surface's queries: in detail for the busiest, and in sketches for the long tail."""

from collections.abc import Sequence
from itertools import compress

import msgspec
import numpy as np

from rankvane.arrays import Floats, Ints, Keys, Records, locate, text_key
from rankvane.event_detector.episodes import EPISODE
from rankvane.event_detector.rise import WARM_UP_BUCKETS
from rankvane.event_detector.sessions import Search
from rankvane.event_detector.shares import COLUMNS, REFORMULATED, REGION_BINS, REGIONS, SEARCHES, SHARES
from rankvane.event_detector.sketch import Sketch
from rankvane.event_detector.volume import VOLUME

MAX_WATCHED = 2000
WATCHED = np.dtype(
    [
        ("key", "<u8"),
        ("mass", "<f4"),  # searches, fading as those of the sketch do
        ("counts", "<f4", COLUMNS),  # in the open bucket
        ("volume", VOLUME),
        ("shares", SHARES),
        ("episode", EPISODE),
    ]
)

_KEPT = 0.5 ** (1 / 720)
_LEAST_MASS = 3
# With less history than this, a query is new, and has nothing to rise against.
_KNOWN_MASS = 1.5
_MOST_RISING = 4 * MAX_WATCHED
_MOST_REGIONS = 1000
_GROUPS = 32
_SOLID_GROUPS, _SOLID_LEVEL = 5, 2
_LEVEL_BUCKETS = 30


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
    """Buckets with any traffic. The others are outages for all we know, and no part of the history."""
    group_counts: Floats = msgspec.field(default_factory=lambda: np.zeros(_GROUPS))
    group_levels: Floats = msgspec.field(default_factory=lambda: np.zeros(_GROUPS))
    region_bins: dict[str, int] = {}

    def add(self, searches: Sequence[Search], reformulated: Sequence[str]) -> None:
        keys = np.array([search[0] for search in searches], np.uint64)
        rows, counts = locate(self.rows["key"], keys), self.rows["counts"]
        self.present.add(keys)
        self.group_counts += np.bincount(_group_of(keys), minlength=_GROUPS)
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

    def close_bucket(self) -> tuple[Floats, Floats]:
        """Close the open bucket. Return each row's counts, and how far the rest of the traffic is up."""
        counts, overall_rise = self.rows["counts"].astype(float), self._overall_rise()
        self.rows["counts"], self.rows["mass"] = 0, self.rows["mass"] * _KEPT + counts[:, SEARCHES]
        self.past.cells = self.past.cells * np.float32(_KEPT) + self.present.cells
        self.age += 1
        self.group_levels += (self.group_counts - self.group_levels) / min(self.age, _LEVEL_BUCKETS)
        self.present.cells[:] = self.group_counts[:] = 0
        return counts, overall_rise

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
        new["volume"]["level"] = known * self.past.at_most(keys) * (1 - _KEPT) / (1 - _KEPT ** max(self.age, 1))
        rows, queries = np.concatenate([self.rows, new]), [*self.queries, *self.rising.values()]
        kept = (-rows["mass"] - rows["counts"][:, SEARCHES]).argsort(kind="stable")[:MAX_WATCHED]
        self.rows, self.queries, self.rising = rows[kept], [queries[at] for at in kept.tolist()], {}

    def _overall_rise(self) -> Floats:
        """Take a median, over groups of queries or else over queries, so that no surge hides another."""
        solid = self.group_levels >= _SOLID_LEVEL
        if solid.sum() >= _SOLID_GROUPS:
            return np.maximum(np.median(self.group_counts[solid] / self.group_levels[solid], keepdims=True), 1)
        usual = self.rows["volume"]["level"]
        known = (usual >= _SOLID_LEVEL) & (self.rows["volume"]["age"] >= WARM_UP_BUCKETS)
        if known.sum() > 1:
            ratios: Floats = np.sort(self.rows["counts"][known, SEARCHES] / usual[known])
            return ratios[len(ratios) // 2 - 1 :][:1].clip(min=1)
        others = self.group_counts.sum() - self.rows["counts"][:, SEARCHES]
        usual = np.maximum(self.group_levels.sum() - self.rows["volume"]["level"], 0)
        overall_rise: Floats = np.maximum((others + 1) / (usual + 1), 1)
        return overall_rise

    def _column_of(self, region: str) -> int:
        region, bins = region.strip().casefold(), self.region_bins
        if region not in bins and len(bins) < _MOST_REGIONS:
            bins[region] = len(bins)
        return REGIONS + (bins[region] if region in bins else text_key(region)) % REGION_BINS


def _group_of(keys: Keys) -> Ints:
    return ((keys >> np.uint64(32)) % np.uint64(_GROUPS)).astype(np.int64)
