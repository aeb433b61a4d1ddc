"""Position bands. Counting by band lets a better estimate of position bias correct old impressions too."""

import numpy as np

from rankvane.arrays import Ints

BAND_STARTS = np.array([0, 1, 2, 3, 4, 6, 8, 10, 15, 30])
BAND_COUNT = len(BAND_STARTS)
TYPICAL_POSITIONS = np.array([1, 2, 3, 4, 5.5, 7.5, 9.5, 13, 22, 45])


def band_of(positions: Ints) -> Ints:
    """Return the band of each position, counted from zero.

    >>> band_of(np.array([0, 4, 5, 999])).tolist()
    [0, 4, 4, 9]
    """
    return BAND_STARTS.searchsorted(positions, "right") - 1
