"""A run is a stretch of buckets with twice the expected searches, as in a CUSUM (Page 1954).

It lasts as long as the rise does, so it is its own time scale: a bucket for a busy query, and hours for a quiet one.
"""

import numpy as np

from rankvane.arrays import Flags, Floats, Records
from rankvane.event_detector.rise import SIGMAS, by_chance, rise

RUN = np.dtype(
    [
        ("began", "<i8"),  # the bucket
        ("span", "<f4"),  # in buckets; zero between runs
        ("shortfall", "<f4"),  # how many searches it has lately been short of its pace
    ]
)
LEAST_RISE = 2.5
PACE = 2
_MOST_SHORTFALL = 8
_LEAST_SIGMAS = 3.8


def extend(runs: Records, bucket: int, span: float) -> None:
    """Add a bucket that stands for `span` of them. Where there is no run, one begins."""
    fresh = runs["span"] == 0
    runs["began"][fresh], runs["shortfall"][fresh] = bucket, 0
    runs["span"] += span


def are_over(runs: Records, count: Floats, expected: Floats, latest: Floats, latest_expected: Floats) -> Flags:
    """Say which runs have lost their pace, as a whole or in the latest buckets."""
    runs["shortfall"] = np.maximum(runs["shortfall"] + PACE * latest_expected - latest, 0)
    over: Flags = (count <= PACE * expected) | (runs["shortfall"] > _MOST_SHORTFALL)
    return over


def score_runs(count: Floats, expected: Floats, searches: Floats, site_level: Floats) -> Floats:
    """Score runs against a level that rests on so many searches, and so is itself a matter of chance.

    Every search of a site is a try for chance. So less is asked where a bucket usually has few: enough to keep
    chance to about one alarm in 4,000 buckets.
    """
    sigmas = np.sqrt(2 * np.log1p(4000 * site_level)).clip(_LEAST_SIGMAS, SIGMAS)
    return rise(count, expected, LEAST_RISE, sigmas * np.sqrt(1 + expected / np.maximum(searches, 1)))


def doubt(searches: Floats) -> Floats:
    """Return how many times higher a level may well be, if it rests on this many searches."""
    searches = np.maximum(searches, 1)
    return by_chance(searches, 1) / searches
