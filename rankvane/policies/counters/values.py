"""How a candidate's `value` bears on its rate. A dearer result is taken less often."""

import numpy as np

from rankvane.arrays import Floats, Ints

_WIDEST = 7


def log_values(values: Floats, sizes: Ints) -> Floats:
    """Return the logarithm of each value less the mean for its list. Lists lie end to end, and a zero stays zero."""
    lists, worth = np.arange(len(sizes)).repeat(sizes), values > 0
    logs = np.log(np.where(worth, values, 1), dtype=float)
    means = np.bincount(lists, logs, len(sizes)) / np.maximum(np.bincount(lists, worth, len(sizes)), 1)
    centred: Floats = ((logs - means[lists]) * worth).clip(-_WIDEST, _WIDEST).astype(np.float32)
    return centred
