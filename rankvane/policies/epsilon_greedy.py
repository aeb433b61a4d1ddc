from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from rankvane.arrays import Floats
from rankvane.policies.base import Contest, Policy


class EpsilonGreedy(Policy, tag="epsilon_greedy", frozen=True):
    """Order by expected reward, but send each candidate to a random place with probability `epsilon`."""

    model: Literal["counters"] = "counters"
    epsilon: Annotated[float, Meta(ge=0, le=1)] = 0.05

    def scores(self, contest: Contest) -> Floats:
        real = contest.real()
        places = np.where(real, -contest.mean, np.inf).argsort(kind="stable").argsort() + 0.5
        chance = contest.draws.uniform()
        # Below epsilon, chance / epsilon is uniform again, so one draw gives both the toss and the place.
        np.divide(chance * real.sum(axis=1, keepdims=True), self.epsilon, out=places, where=chance < self.epsilon)
        return -places
