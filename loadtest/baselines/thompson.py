"""Thompson sampling as the textbook has it: Beta(1, 1) for each query and document."""

import numpy as np

from rankvane.arrays import Flags, Floats, Ints
from rankvane.simulation.queries.world import World


class TextbookThompson:
    """An impression at position p counts as `bias[p]` of a trial. All ones is the position-blind original."""

    def __init__(self, world: World, bias: Floats, seed: int) -> None:
        self._bias = bias
        self._clicks = np.zeros(world.attraction.shape)
        self._trials = np.zeros(world.attraction.shape)
        self._rng = np.random.default_rng(seed)

    def rank(self, queries: Ints, now_s: float) -> Ints:
        clicks = self._clicks[queries]
        draws = self._rng.beta(1 + clicks, 1 + np.maximum(self._trials[queries] - clicks, 0))
        return (-draws).argsort()[:, : len(self._bias)]

    def observe(self, queries: Ints, orders: Ints, clicks: Flags) -> None:
        np.add.at(self._clicks, (queries[:, None], orders), clicks)
        np.add.at(self._trials, (queries[:, None], orders), self._bias[None, :])
