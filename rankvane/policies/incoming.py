from typing import ClassVar, Literal

import numpy as np

from rankvane.arrays import Floats
from rankvane.policies.base import Policy, Prediction


class Incoming(Policy, tag="incoming", frozen=True):
    """Keep the caller's order. Counters still learn, so this is the shadow mode."""

    randomised: ClassVar[bool] = False
    learns: ClassVar[bool] = False
    fixed_reason: ClassVar[Literal["caller_order"]] = "caller_order"

    def scores(self, prediction: Prediction) -> Floats:
        return np.zeros_like(prediction.location)

    def best_scores(self, prediction: Prediction) -> Floats:
        return self.scores(prediction)
