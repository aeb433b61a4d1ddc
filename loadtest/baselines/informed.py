"""A yardstick and not a rival: it is told all that a simulated world knows except each document's own rate."""

import numpy as np

from rankvane.arrays import Flags, Floats, Ints
from rankvane.draws import gamma_quantile
from rankvane.policies.horizon import boldness
from rankvane.simulation.queries.world import World


class InformedBandit:
    """Bayes-UCB with the true position bias, the true mean and variance of each rank, and no delay."""

    def __init__(self, world: World, bias: Floats) -> None:
        self._bias = bias
        mean, variance = world.attraction.mean(axis=0), world.attraction.var(axis=0)
        self._shape = np.tile(mean**2 / variance, (len(world.attraction), 1))
        self._rate = self._shape / mean
        self._searches = np.zeros((len(world.attraction), 1))

    def rank(self, queries: Ints, now_s: float) -> Ints:
        shape = self._shape[queries]
        scores = gamma_quantile(shape / self._rate[queries], shape**-0.5, 0.17 * boldness(self._searches[queries]))
        return (-scores).argsort()[:, : len(self._bias)]

    def observe(self, queries: Ints, orders: Ints, clicks: Flags) -> None:
        np.add.at(self._shape, (queries[:, None], orders), clicks)
        np.add.at(self._rate, (queries[:, None], orders), self._bias[None, :])
        np.add.at(self._searches, queries, 1)
