"""A rise in a series of counts against its own history. Many series are scored at once, one row each."""

import numpy as np

from rankvane.arrays import Floats, Records
from rankvane.event_detector.rise import LATELY, WARM_UP_BUCKETS, by_chance, rise

HOUR_MS = 3_600_000
_DAYS, _HOURS = 8, 24
_SPIKE_BUCKETS = 17
VOLUME = np.dtype(
    [
        ("age", "<u4"),  # in buckets
        ("level", "<f4"),  # the usual count of a bucket
        ("lately", "<f4"),
        ("expected_lately", "<f4"),
        ("latest", "<f4", _SPIKE_BUCKETS),  # counts, oldest first
        ("spike", "<f4"),  # what its brief spikes add to a bucket
        ("hour", "<u4"),  # of the latest bucket, from 1970
        ("peaks", "<f2", (_DAYS, _HOURS)),  # the logarithm of each hour's highest count
    ]
)

_LEAST_RISE = 2.5
_ABOVE_DAILY_PEAK = 2.25
_ABOVE_SPIKE = 1.2
_SPIKE_WIDTH = 3.5
_SPIKE_STEP = 0.3
_SPIKE_KEPT = 0.5 ** (1 / 2500)
# One spike in a short life is no habit.
_HABIT_BUCKETS = 250
_LEVEL_BUCKETS = 30
_STALE_BUCKETS = 1000


def score_volume(rows: Records, counts: Floats, overall_rise: Floats | float, time_ms: int, elapsed: int) -> Floats:
    """Score one bucket and add it to the history.

    `overall_rise` is how far all traffic is up, and `elapsed` how many buckets ago the last was scored.
    """
    hour = time_ms // HOUR_MS
    for passed in range(max(int(rows["hour"].max(initial=0)), hour - _DAYS * _HOURS) + 1, hour + 1):
        rows["peaks"][:, passed // _HOURS % _DAYS, passed % _HOURS] = 0
    if elapsed > _STALE_BUCKETS:
        rows["age"] = 0
    age, level = rows["age"] + 1, rows["level"].astype(float)
    warm, spike = age > WARM_UP_BUCKETS, _ABOVE_SPIKE * rows["spike"] * (age > _HABIT_BUCKETS)
    expected = np.maximum(level * overall_rise, _daily_peak(rows, hour) * _ABOVE_DAILY_PEAK / _LEAST_RISE) + 1e-3
    lately = LATELY**elapsed * rows["lately"] + counts
    usual = LATELY**elapsed * rows["expected_lately"] + np.where(warm, expected, counts + 1e-3)
    scores: Floats = warm * np.maximum(
        rise(counts, expected, np.maximum(1 + spike / expected, _LEAST_RISE)),
        rise(lately, usual, np.maximum(1 + _SPIKE_WIDTH * spike / usual, _LEAST_RISE)),
    )

    # A surge enters the level only slowly, or it would hide its own second bucket.
    taken = np.where(warm, np.minimum(counts, _LEAST_RISE * by_chance(expected, 2)), counts)
    rows["level"] += (taken - level) / np.minimum(age, _LEVEL_BUCKETS)
    # A series that often spikes and falls straight back has to do more than that.
    latest = rows["latest"] = np.column_stack([rows["latest"][:, 1:], counts])
    height = (latest[:, _SPIKE_BUCKETS // 2] - np.maximum(latest[:, 0], latest[:, -1])) * (age > _SPIKE_BUCKETS)
    rows["spike"] = _SPIKE_KEPT * rows["spike"] + _SPIKE_STEP * np.maximum(height - rows["spike"], 0)
    peaks = rows["peaks"][:, hour // _HOURS % _DAYS, hour % _HOURS]
    peaks[:] = np.maximum(peaks, np.log1p(counts))
    rows["age"], rows["hour"], rows["lately"], rows["expected_lately"] = age, hour, lately, usual
    return scores


def _daily_peak(rows: Records, hour: int) -> Floats:
    """Return what this time of day brought on two of the last seven days, or on one if few are known."""
    hours = hour - _HOURS * np.arange(1, _DAYS)[:, None] + np.arange(-1, 2)
    peaks = rows["peaks"][:, hours // _HOURS % _DAYS, hours % _HOURS].astype(np.float32)
    third, second, first = np.sort(peaks.max(axis=2))[:, -3:].T
    return np.expm1(np.where(third > 0, second, first))
