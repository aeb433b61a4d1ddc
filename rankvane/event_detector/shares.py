"""Signals that are shares of a query's searches: those that are reformulated, and those from each region."""

import numpy as np

from rankvane.arrays import Floats, Records
from rankvane.event_detector.rise import by_chance, rise

REGION_BINS = 32
# The first column counts all searches, the second the reformulated ones, and the rest those of each region.
SEARCHES, REFORMULATED, REGIONS = 0, 1, 2
COLUMNS = REGIONS + REGION_BINS
# The other queries' counts fade as the query's own do, so that both span the same time.
SHARES = np.dtype([(name, "<f4", COLUMNS) for name in ("lately", "before", "others_lately", "others_before")])

# "Lately" spans at least this much of both, but for a query that is hardly searched.
_LATELY_BUCKETS, _LATELY_SEARCHES = 4.5, 40
_LONGEST_BUCKETS = 10_000
_TIMES_AS_LONG_BEFORE = 13
_LEAST_HISTORY = 20
_REFORMULATION_FACTOR = 2.0
_REGION_GAIN = 0.25
# A fading sum varies less than a count, so this is about five of its own deviations.
_SIGMAS = 4
# The other queries' shares count for little until they rest on this many searches.
_CROWD = 30


def score_shares(rows: Records, counts: Floats, span: float, regions: int) -> tuple[Floats, Floats]:
    """Score one bucket for reformulation and for geography, and add it to the history of the first `regions`."""
    used = REGIONS + min(max(regions, 1), REGION_BINS)
    # With a row for each column, a query's factor applies along contiguous memory.
    sums, latest = np.array([rows[name][:, :used].T for name in SHARES.names or ()]), counts[:, :used].T
    fading = np.clip(latest[SEARCHES] / _LATELY_SEARCHES, span / _LONGEST_BUCKETS, span / _LATELY_BUCKETS)
    lately, before = sums[::2], sums[1::2]
    before *= np.exp(-fading / _TIMES_AS_LONG_BEFORE)
    before -= lately * np.expm1(-fading)
    lately *= np.exp(-fading)
    lately += latest, latest.sum(axis=1, keepdims=True) - latest
    for name, each in zip(SHARES.names or (), sums, strict=True):
        rows[name][:, :used] = each.T

    expected, _ = _expected(sums[:, REFORMULATED], sums[:, SEARCHES])
    reformulation = rise(sums[0, REFORMULATED], expected, _REFORMULATION_FACTOR, _SIGMAS)
    expected, share = _expected(sums[:, REGIONS:], sums[:, REGIONS:].sum(axis=1))
    return reformulation, rise(sums[0, REGIONS:], expected, 1 + _REGION_GAIN / share, _SIGMAS).max(axis=0)


def _expected(sums: Floats, totals: Floats) -> tuple[Floats, Floats]:
    """Return counts and shares by the query's own history, raised where all other queries' have risen."""
    _, before, others_lately, others_before = sums
    lately_total, before_total, others_lately_total, others_before_total = totals
    usual = (others_before + 1) / (others_before_total + _CROWD)
    now = (others_lately + _CROWD * usual) / (others_lately_total + _CROWD)
    own = by_chance(before, 1) / np.maximum(before_total, 1)
    share = np.maximum(own * np.maximum(now / usual, 1), own + now - usual)
    share = np.where(before_total < _LEAST_HISTORY, 1, np.minimum(share, 1))
    return share * lately_total, share
