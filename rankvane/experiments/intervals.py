"""Asymptotic confidence sequences (Waudby-Smith et al.): intervals that hold at all looks together."""

import math
from typing import NamedTuple

import msgspec

ALPHA = 0.05
_TIGHTEST_AT = 5000
_MOST_GROWTH = 10_000


class Estimate(NamedTuple):
    mean: float
    variance: float
    """Of the mean."""


class Interval(msgspec.Struct):
    """A bound is null while the data set none."""

    value: float | None = None
    low: float | None = None
    high: float | None = None


def boundary(people: float, alpha: float = ALPHA) -> float:
    """Return how many standard errors an interval spans on each side.

    >>> [round(boundary(people), 2) for people in (100, 5000, 1e6)]
    [6.69, 3.04, 3.66]
    """
    scaled = max(people, 1) * (-2 * math.log(alpha) + math.log(1 - 2 * math.log(alpha))) / _TIGHTEST_AT
    return math.sqrt((1 + 1 / scaled) * math.log((scaled + 1) / alpha**2))


def around(estimate: Estimate, spans: float) -> Interval:
    """Return the interval that spans so many standard errors on each side of an estimate."""
    margin = spans * math.sqrt(estimate.variance)
    return Interval(estimate.mean, estimate.mean - margin, estimate.mean + margin)


def lift(new: Estimate, base: Estimate, spans: float) -> Interval:
    """Return the relative gain by Fieller's method, which leaves out zero exactly when the difference does."""
    if base.mean <= 0:
        return Interval()
    square, product = base.mean**2 - spans**2 * base.variance, new.mean * base.mean
    if square <= 0:
        return Interval(new.mean / base.mean - 1)
    root = math.sqrt(max(product**2 - square * (new.mean**2 - spans**2 * new.variance), 0))
    return Interval(new.mean / base.mean - 1, (product - root) / square - 1, (product + root) / square - 1)


def growth_needed(estimate: Estimate, people: float, alpha: float, spare: float = 0) -> float | None:
    """Return the growth in traffic at which the interval leaves out zero by `spare` standard errors.

    It is None if the mean is too near zero to say.
    """
    growth = 1.0
    for _ in range(20 if estimate.mean else 0):
        wanted = (boundary(growth * people, alpha) + spare) ** 2 * estimate.variance / estimate.mean**2
        growth = math.sqrt(growth * wanted)
    return growth if estimate.mean and growth < _MOST_GROWTH else None
