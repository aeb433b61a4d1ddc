from typing import Annotated

import numpy as np
from msgspec import Meta

from rankvane.arrays import Flags, Floats
from rankvane.policies.base import Explorer, Prediction


class EpsilonGreedy(Explorer, tag="epsilon_greedy", frozen=True):
    """Order by expected reward, but send each candidate to a random place with probability `epsilon`."""

    epsilon: Annotated[float, Meta(ge=0, le=1)] = 0.05

    def scores(self, prediction: Prediction) -> Floats:
        return scatter(prediction.estimate(), prediction.real(), prediction.draws.uniform(), self.epsilon)


def scatter(scores: Floats, real: Flags, chance: Floats, share: float) -> Floats:
    """Return scores that keep this order, but for a random place wherever the uniform `chance` is below `share`."""
    places = np.where(real, -scores, np.inf).argsort(kind="stable").argsort() + 0.5
    # Below the share, chance / share is uniform again, so one draw gives both the toss and the place.
    np.divide(chance * real.sum(axis=1, keepdims=True), share, out=places, where=chance < share)
    return -places
