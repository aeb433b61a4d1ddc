"""Signals that are shares of a query's searches: those that are reformulated, and those from each region."""

import numpy as np

from rankvane.arrays import Floats, Records
from rankvane.event_detector.rise import LATELY, by_chance, rise

REGION_BINS = 32
# The first column counts all searches, the second the reformulated ones, and the rest those of each region.
SEARCHES, REFORMULATED, REGIONS = 0, 1, 2
COLUMNS = REGIONS + REGION_BINS
SHARES = np.dtype([("lately", "<f4", COLUMNS), ("before", "<f4", COLUMNS)])

_LEAST_HISTORY = 20
_HISTORY_BUCKETS = 60
_REFORMULATION_FACTOR = 2.0
_REGION_GAIN = 0.25
# The other queries' shares count for little until they rest on this many searches.
_CROWD = 30


def score_shares(rows: Records, counts: Floats, elapsed: int) -> tuple[Floats, Floats]:
    """Score one bucket for reformulation and for geography, and add it to the history."""
    kept = LATELY**elapsed
    rows["before"] = rows["before"] * (1 - 1 / _HISTORY_BUCKETS) + rows["lately"] * (1 - kept)
    rows["lately"] = rows["lately"] * kept + counts
    lately, before = rows["lately"].astype(float), rows["before"].astype(float)

    expected, _ = _expected(lately[:, [REFORMULATED]], before[:, [REFORMULATED]], lately[:, :1], before[:, :1])
    reformulation = rise(lately[:, REFORMULATED], expected[:, 0], _REFORMULATION_FACTOR)
    lately, before = lately[:, REGIONS:], before[:, REGIONS:]
    expected, share = _expected(lately, before, lately.sum(axis=1)[:, None], before.sum(axis=1)[:, None])
    return reformulation, rise(lately, expected, 1 + _REGION_GAIN / share).max(axis=1)


def _expected(lately: Floats, before: Floats, lately_total: Floats, before_total: Floats) -> tuple[Floats, Floats]:
    """Return counts and shares by the query's own history, raised where all other queries' have risen."""

    def others(counts: Floats) -> Floats:
        rest: Floats = np.maximum(counts.sum(axis=0) - counts, 0)
        return rest

    usual = (others(before) + 1) / (others(before_total) + _CROWD)
    now = (others(lately) + _CROWD * usual) / (others(lately_total) + _CROWD)
    own = by_chance(before, 1) / np.maximum(before_total, 1)
    share = np.maximum(own * np.maximum(now / usual, 1), own + now - usual)
    share = np.where(before_total < _LEAST_HISTORY, 1, np.minimum(share, 1))
    return share * lately_total, share
