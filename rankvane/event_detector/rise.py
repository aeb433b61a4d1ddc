"""The one scale on which all signals are scored."""

import numpy as np

from rankvane.arrays import Floats

WARM_UP_BUCKETS = 8
SIGMAS = 5
_NOISE_SIGMAS = 1.5


def rise(count: Floats, expected: Floats, least: Floats | float, sigmas: Floats | float = SIGMAS) -> Floats:
    """Score counts: 0 for noise, and 1 for `least` times what was expected and `sigmas` beyond chance.

    >>> rise(np.array([110, 250, 5]), np.array([100, 100, 1]), 2.5).round(1).tolist()
    [0.0, 1.0, 0.3]
    """
    noise = by_chance(expected, _NOISE_SIGMAS) + 1
    needed = np.maximum(least * expected, by_chance(expected, sigmas)) + 1
    scores: Floats = np.maximum(np.log((count + 1) / noise), 0) / np.log(needed / noise)
    return scores


def by_chance(expected: Floats, sigmas: Floats | float) -> Floats:
    """Return the Poisson count that is `sigmas` above what is expected. Its square root deviates by a half."""
    return (np.sqrt(expected) + sigmas / 2) ** 2
