"""How much a query repays exploring."""

import numpy as np

from rankvane.arrays import Floats


def boldness(experience: Floats) -> Floats:
    """Return a normal score that rises from zero with a query's searches, as a confidence bound must.

    What exploring finds pays only in later searches, and the best guess of how many are to come is how many
    there have been.
    """
    return np.log1p(experience)
