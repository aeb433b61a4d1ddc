"""Random numbers that are a function of a search's seed and a document's key.

They are repeatable from the log, independent across workers, and the same for a document however the other
candidates change.
"""

from functools import cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Floats, Keys

_ODD = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)
_QUANTILE_BITS = 14
_QUANTILE_SHIFT = np.uint64(64 - _QUANTILE_BITS)


@cache
def normal_quantiles() -> Floats:
    count = 1 << _QUANTILE_BITS
    return np.array([NormalDist().inv_cdf((i + 0.5) / count) for i in range(count)], np.float32)


class Draws(NamedTuple):
    """Gives one random number for each search (a row) and document (a column)."""

    seeds: Keys
    """One column."""
    documents: Keys

    def _bits(self) -> Keys:
        bits = self.documents ^ self.seeds
        bits *= _ODD
        bits ^= bits >> _HALF
        bits *= _ODD
        return bits

    def another(self) -> "Draws":
        """Return draws that are independent of these."""
        return Draws(~self.seeds * _ODD, self.documents)

    def uniform(self) -> Floats:
        return (self._bits() >> np.uint64(11)) * 2.0**-53

    def normal(self) -> Floats:
        return normal_quantiles().take((self._bits() >> _QUANTILE_SHIFT).view(np.int64))


def gamma_quantile(mean: Floats, stddev: Floats, z: Floats) -> Floats:
    """Return the point of a gamma distribution that matches the normal score `z` (Wilson and Hilferty 1931)."""
    third = stddev / 3
    root = np.maximum(1 + third * (z - third), 0)
    return mean * root * root * root
