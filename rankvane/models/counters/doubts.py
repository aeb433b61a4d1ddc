"""How a doubt about a click rate enters a search: now and then, the result is ranked as if its rate had changed."""

import numpy as np

from rankvane.arrays import Floats, Records
from rankvane.policies.base import Prediction

# The chance that the rate has changed, the estimate if it has, and how far towards that it is worth exploring.
DOUBT_COLUMNS = "doubt", "changed_mean", "changed_stddev", "reach"
# Settling a doubt costs about this many clicks, and pays only in those to come. The best guess of their number is
# how many there have been, and a few more.
_SETTLING_CLICKS, _FEW_CLICKS = 1.5, 30
# At even odds, half of the searches move a result this far towards its changed estimate.
_EVEN_SHARE = 0.4


def set_doubts(
    beliefs: Records, queries: Records, counters: Records, worth: Floats | float, best_rates: Floats
) -> None:
    """Fill in DOUBT_COLUMNS. `worth` scales the rate of a candidate that has no counters, for its value."""
    shown = counters["key"] != 0
    beliefs["doubt"] = np.where(shown, counters["doubt"], queries["doubt"])
    rates = np.where(shown, counters["changed_rate"], queries["changed_rate"] * worth)
    shapes = np.where(shown, counters["changed_shape"], queries["changed_shape"]).astype(np.float32)
    beliefs["changed_mean"], beliefs["changed_stddev"] = rates * beliefs["per_click"], (shapes + 1e-3) ** -0.5
    clicks = queries["searches"] * best_rates + _FEW_CLICKS
    beliefs["reach"] = np.minimum(beliefs["doubt"] * (clicks / _SETTLING_CLICKS), 1)


def with_doubts(prediction: Prediction, beliefs: Records, explore: bool) -> Prediction:
    """Move each candidate a random share of the way to its changed estimate. Without exploring, take the mean.

    Small shares are far commoner than large ones, so a result is tried most often where that costs least: low on
    the page, or in place of one that is nearly as good.
    """
    share = doubt = beliefs["doubt"]
    if explore:
        draws = prediction.draws.another().uniform().astype(np.float32)
        odds = doubt * (1 - draws) / ((1 - doubt) * draws + 1e-12)
        share = np.minimum(_EVEN_SHARE * np.sqrt(odds), beliefs["reach"])
    return prediction._replace(
        location=prediction.location + share * (beliefs["changed_mean"] - prediction.location),
        spread=prediction.spread + share * (beliefs["changed_stddev"] - prediction.spread),
    )
