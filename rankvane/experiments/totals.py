"""Sums over people, kept up to date as each person's own totals grow.

A person's row has their searches, then their total in each column. An estimate is a mean for a search, in which
nobody counts for more than `cap` searches. Its variance is that between people.
"""

from collections.abc import Sequence

import msgspec
import numpy as np

from rankvane.arrays import Floats, Ints
from rankvane.experiments.intervals import Estimate


class Totals(msgspec.Struct):
    """The sums over one arm's people, from which means and their variances follow."""

    people: int = 0
    searches: int = 0
    sums: Floats = msgspec.field(default_factory=lambda: np.zeros((3, 1)))
    """Of each capped column, of its square, and of its product with the first."""

    def revise(self, before: Floats, after: Floats, cap: float) -> None:
        """Replace some people's earlier rows by their new ones. A newcomer's earlier row is zeros."""
        self.people += int(np.count_nonzero(after[:, 0]) - np.count_nonzero(before[:, 0]))
        self.searches += round(float((after[:, 0] - before[:, 0]).sum(dtype=float)))
        self.sums = self.sums + (_sums(after, cap) - _sums(before, cap))

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(self.people + other.people, self.searches + other.searches, self.sums + other.sums)

    def total(self, column: int) -> float:
        return float(self.sums[0, column + 1]) if self.people else 0

    def squares(self, column: int) -> float:
        return float(self.sums[1, column + 1]) if self.people else 0

    def estimate(self, column: int, least_spread: float = 0) -> Estimate:
        """Estimate a column's mean. An imagined person, `least_spread` off, keeps a few from seeming certain."""
        if not self.people:
            return Estimate(0, 0)
        (weight, weight_squares, _), (total, squares, products) = self.sums[:, [0, column + 1]].T.tolist()
        mean = total / weight
        residuals = max(squares - 2 * mean * products + mean**2 * weight_squares, 0)
        return Estimate(mean, (residuals + least_spread**2 * weight_squares / self.people) / weight**2)


def add_searches(totals: Sequence[Totals], before: Floats, arms: Ints, whose: Ints, rows: Floats, cap: float) -> Floats:
    """Add each of `rows` to the person in `whose`, and revise the totals of their arm. Return the new rows."""
    after = before.copy()
    np.add.at(after, whose, rows)
    for arm, each in enumerate(totals):
        each.revise(before[arms == arm], after[arms == arm], cap)
    return after


def _sums(rows: Floats, cap: float) -> Floats:
    capped = rows * (cap / np.maximum(rows[:, :1], cap, dtype=float))
    return np.stack([capped.sum(axis=0), (capped**2).sum(axis=0), capped[:, 0] @ capped])
