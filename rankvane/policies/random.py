from typing import ClassVar

from rankvane.arrays import Floats
from rankvane.policies.base import Policy, Prediction


class Random(Policy, tag="random", frozen=True):
    """Shuffle uniformly: bad for users, ideal for measuring."""

    learns: ClassVar[bool] = False

    def scores(self, prediction: Prediction) -> Floats:
        return prediction.draws.uniform()
