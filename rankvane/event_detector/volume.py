"""A rise in a series of counts against its own history. Many series are scored at once, one row each."""

from typing import NamedTuple

import numpy as np

from rankvane.arrays import Flags, Floats, Records
from rankvane.event_detector.crowd import GROUPS, pooled_rise, shared_rise
from rankvane.event_detector.episodes import CALM
from rankvane.event_detector.rise import WARM_UP_BUCKETS, rise
from rankvane.event_detector.runs import LEAST_RISE, PACE, RUN, are_over, doubt, extend, score_runs
from rankvane.event_detector.rushes import HOUR_MS, RUSHES, daily_rush, note_rush, turn_to

# So many surges of a size make it a habit.
_HABIT = 3
# This z-score sounds the alarm whatever the habit.
_EXTREME = 10
VOLUME = np.dtype(
    [
        ("age", "<u4"),  # in buckets with any traffic
        ("usual", "<f4", 1 + GROUPS),  # a bucket's searches: its own, and then the others' by group
        ("known", "<f4"),  # how many buckets that rests on
        ("run", RUN),
        ("in_run", "<f4", 1 + GROUPS),
        ("surging", "?"),  # the run is well beyond the usual
        ("sounded", "?"),  # and is no habit either
        ("size", "<f4", 2),  # the surge's excess, in its highest bucket, and in all over the root of its span
        ("largest", "<f4", (2, _HABIT)),  # the sizes of past surges, fading, smallest first
        ("life", "<f8", 4),  # sums of 1, its count, that squared, and the others' count
        ("rushes", RUSHES),
    ]
)
STALE_BUCKETS = 1000
# The usual level spans at least this many buckets and this many searches. A surge that outlasts both is the new level.
_MEMORY = 200


class Tuning(NamedTuple):
    """The constants that labelled series decide. Each may have a value for each row."""

    half_life: Floats | float = 4000
    """Of a past surge's size, in buckets."""
    margin: Floats | float = 1.2
    """How many times larger than the habit a surge must be."""
    longest_habit: float = np.inf
    """In buckets. A surge that lasts longer is not held against the habit."""


TUNED = Tuning()
# Where there are clicks, they can tell whether a lasting surge means anything, and the classifier learns from that.
LIVE = Tuning(longest_habit=2)


def score_volume(rows: Records, traffic: Floats, bucket: int, span: float, time_ms: int, tuning: Tuning) -> Floats:
    """Score one bucket and add it to the history.

    `traffic` has the columns of `usual`. The bucket stands for `span` of them, if empty ones came before it.
    """
    if not len(rows):
        return np.zeros(0)
    turn_to(rows["rushes"], time_ms // HOUR_MS)
    rows["age"] += 1
    rows["largest"] *= np.reshape(0.5 ** (span / tuning.half_life), (-1, 1, 1))
    extend(rows["run"], bucket, span)
    rows["in_run"] += traffic
    latest, count, spans = traffic[:, 0], rows["in_run"][:, 0], rows["run"]["span"]
    warm, searches = rows["age"] > WARM_UP_BUCKETS, np.maximum(rows["usual"][:, 0] * rows["known"], 1)
    level = _expected_level(rows, searches)
    over = are_over(rows["run"], count, level * spans, latest, level * span) | ~warm

    site_level = np.maximum(rows["usual"].sum(axis=1), rows["in_run"].sum(axis=1) / spans)
    scores: Floats = score_runs(count, level * spans, searches, site_level) * ~over
    extremes = _score_extremes(rows, traffic) * warm
    rows["surging"] |= scores >= 1
    if len(up := np.flatnonzero((rows["surging"] & ~over) | (extremes >= 1))):
        size = np.column_stack([latest - level * span, (count - level * spans) / np.sqrt(spans)])[up]
        rows["size"][up] = np.maximum(rows["size"][up], size)
        against_habit = (size / np.maximum(rows["largest"][up, :, 0], 1)).max(axis=1)
        rush = daily_rush(rows["rushes"], up)
        note_rush(rows["rushes"], up, count[up] / spans[up])
        scores[up] = (
            score_runs(count[up], np.maximum(rush, level[up]) * spans[up], searches[up], site_level[up]) * ~over[up]
        )
        unusual = against_habit >= np.broadcast_to(tuning.margin, len(rows))[up]
        scores[up] *= unusual | ((spans[up] > tuning.longest_habit * span) & (latest[up] > PACE * level[up] * span))
        extremes[up] = np.minimum(extremes[up], rise(latest[up], rush * span + 1e-3, LEAST_RISE))
    np.maximum(scores, extremes * (extremes >= 1), out=scores)
    rows["sounded"] = (rows["sounded"] | (scores >= 1)) & ~over
    # However thinly its searches come, a run is one episode.
    np.maximum(scores, CALM * rows["sounded"], out=scores)
    _end_runs(rows, over)
    return scores


def start_over(rows: Records) -> None:
    """Have the rows learn their levels anew, after a gap that has left them stale."""
    for field in "age", "known", "run", "in_run", "surging", "sounded", "size":
        rows[field] = 0


def _expected_level(rows: Records, searches: Floats) -> Floats:
    """Return each row's usual count, times the rise that other queries have had during its run."""
    usual, in_run, spans = rows["usual"], rows["in_run"], rows["run"]["span"]
    level: Floats = searches * doubt(searches) / np.maximum(rows["known"], 1)
    if len(up := np.flatnonzero(in_run[:, 0] > PACE * level * spans)):
        level[up] *= shared_rise(in_run[up, 1:], usual[up, 1:] * spans[up, None])
    return level


def _score_extremes(rows: Records, traffic: Floats) -> Floats:
    """Score the bucket alone against the row's whole life, and add it to that."""
    count, others = traffic[:, 0].astype(float), traffic[:, 1:].sum(axis=1)
    buckets = rows["life"][:, 0]
    mean, square, others_mean = rows["life"][:, 1:].T / np.maximum(buckets, 1)
    deviation, shared = np.sqrt(np.maximum(square - mean**2, 0)), pooled_rise(others, others_mean)
    extreme = (buckets >= WARM_UP_BUCKETS) & (count >= shared * (mean + _EXTREME * deviation))
    scores: Floats = rise(count, shared * mean + 1e-3, LEAST_RISE) * extreme
    rows["life"] += np.column_stack([np.ones(len(rows)), count, count**2, others])
    return scores


def _end_runs(rows: Records, over: Flags) -> None:
    """A surge that ends goes among the largest, and any other run into the usual level."""
    in_run, spans, surging = rows["in_run"], rows["run"]["span"], rows["surging"]
    lasting = ~over & (spans >= _MEMORY) & (in_run[:, 0] >= _MEMORY)
    ending, taken = over | lasting, spans * (lasting | (over & ~surging))
    memory = np.maximum(_MEMORY / np.maximum(rows["usual"][:, 0], 1e-6), _MEMORY)
    rows["known"] = np.maximum(np.minimum(rows["known"] * ~lasting + taken, memory), taken)
    rows["usual"] += (in_run / spans[:, None] - rows["usual"]) * (taken / np.maximum(rows["known"], 1))[:, None]
    if len(ended := np.flatnonzero(ending & surging)):
        sizes = np.concatenate([rows["largest"][ended], rows["size"][ended, :, None]], axis=2)
        rows["largest"][ended] = np.sort(sizes)[..., 1:]
    in_run[ending] = spans[ending] = rows["size"][ending] = surging[ending] = rows["sounded"][ending] = 0
