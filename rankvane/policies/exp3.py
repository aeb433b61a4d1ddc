from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from rankvane.arrays import Flags, Floats
from rankvane.policies.base import Policy, Prediction
from rankvane.policies.epsilon_greedy import scatter

# A weight starts as this power of the rank's prior mean, so a new query stays near the caller's order.
PRIOR_POWER = 5
# Gains are scaled down to this together, so a leader that turns bad is overtaken in bounded time.
MAX_GAIN = 30.0
_LEAST_RATE = 0.03
_LARGEST_STEP = 5.0
_SIMULATED_SLATES = 200


class Exp3(Policy, tag="exp3", frozen=True):
    """Fill each place in proportion to exponential weights (Auer et al. 2002), then scatter a share `gamma`.

    It assumes nothing about how rewards arise, so it follows ones that are erratic or adversarial.
    """

    source: ClassVar[str] = "exp3"
    gamma: Annotated[float, Meta(ge=0.001, le=0.9)] = 0.1

    def scores(self, prediction: Prediction) -> Floats:
        return self._draw(prediction.location, prediction.real(), prediction.draws.uniform())

    def _draw(self, log_weights: Floats, real: Flags, chance: Floats) -> Floats:
        # Sorting with Gumbel noise draws without replacement, in proportion to the weights.
        uniform = np.clip((chance - self.gamma) / (1 - self.gamma), 1e-12, 1 - 1e-12)
        drawn = np.where(chance < self.gamma, 0, -np.log(-np.log(uniform)))
        return scatter(log_weights + drawn, real, chance, self.gamma)

    def gain_per_reward(
        self, log_weights: Floats, free: list[int], looks: Floats, experience: float, rng: np.random.Generator
    ) -> Floats:
        """Return what a reward of 1 on each candidate of one search adds to its log weight.

        A reward is divided by the chance that its document is looked at, over all the slates that might have been
        drawn. `free` are the candidates that are not pinned, and `looks` that chance for each of their places.
        """
        size = len(log_weights)
        chance = rng.random((max(min(_SIMULATED_SLATES, 20_000 // size), 1), size))
        scores = self._draw(log_weights, np.ones(chance.shape, bool), chance)[:, free]
        slates = np.array(free)[(-scores).argsort()[:, : len(looks)]]
        # The slate that was really drawn counts as one more, so no chance comes out as zero.
        seen = (np.bincount(slates.ravel(), np.tile(looks, len(slates)), size) + looks.mean()) / (len(slates) + 1)
        rate = max(np.sqrt(np.log(size) / (experience + 10 * size)), _LEAST_RATE)
        gains: Floats = np.minimum(rate / seen, _LARGEST_STEP)
        return gains
