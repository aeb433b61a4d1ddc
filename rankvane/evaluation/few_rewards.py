"""A log with few rewards understates its own variance: the rare ones with large weights are mostly not in it."""

import math

import numpy as np

from rankvane.arrays import Floats

Z = 1.96


class Typical:
    """Tracks the typical size of positive numbers: their mean, with each weighted by itself.

    >>> Typical(np.array([1, 1, 0, -5, 8])).size
    6.6
    """

    def __init__(self, numbers: Floats | None = None) -> None:
        self._sum = self._squares = 0.0
        if numbers is not None:
            self.add(numbers)

    def add(self, numbers: Floats) -> None:
        positive = np.maximum(numbers, 0)
        self._sum += float(positive.sum())
        self._squares += float(np.vdot(positive, positive))

    @property
    def size(self) -> float:
        return self._squares / (self._sum or 1)


def reach(variance: float, step: float) -> float:
    """Return how far the truth may be on a side where each missing reward would move the estimate by `step`.

    As in Wilson's interval, the variance is the one at the bound, where those rewards have added to it.

    >>> round(reach(1, 0), 2), round(reach(0, 1), 2)
    (1.96, 3.84)
    """
    half = Z**2 * step / 2
    return half + math.sqrt(half**2 + Z**2 * variance)
