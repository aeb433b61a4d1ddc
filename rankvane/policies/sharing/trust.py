"""How far a surface trusts each source of the prior."""

from functools import cached_property

import msgspec
import numpy as np

from rankvane.arrays import Floats, Ints

SOURCES = "surface", "words", "results"
SIGNALS_A_SOURCE = 3
SIGNAL_COUNT = len(SOURCES) * SIGNALS_A_SOURCE


# Queries differ in how far others speak for them. The first three kinds have none, some and all of their words known
# from other queries, and at most one person has searched them. The next three are the same with more people. The last
# six are those again, where the caller's order runs against that of other queries, which says that this one differs.
KIND_COUNT = 12


class Trust(msgspec.Struct, frozen=True, dict=True):
    """The defaults hold until a surface's own traffic says otherwise."""

    signals: tuple[float, ...] = (0.1, 0, 0, 0.3, 0, 0, 0.3, 0, 0)
    """The weight of each of `Evidence.signals` in the logarithm of the mean."""
    cluster_log_odds: tuple[float, ...] = (1.1, -0.9, -0.9, -0.9)
    """For each cluster of a query's: that the query behaves as it does, before the query has any clicks."""
    kind_scales: tuple[float, ...] = (1,) * 6 + (0.5,) * 6
    """For each kind of query: what the signals' weights are multiplied by."""
    kind_log_odds: tuple[float, ...] = (0,) * 6 + (-2,) * 6
    """For each kind of query: what is added to the clusters' log odds."""
    features: dict[str, float] = {}
    """The weight of each of `standardised` features."""

    @cached_property
    def signal_weights(self) -> Floats:
        """Return the signals' weights for each kind of query."""
        return np.outer(self.kind_scales, self.signals).astype(np.float32)

    def chances(self, support: Floats, kinds: Ints) -> Floats:
        """Return for each query the chance that it is like no other, then that of each cluster."""
        log_odds = support + np.add.outer(self.kind_log_odds, self.cluster_log_odds)[kinds]
        log_odds = np.column_stack([np.zeros(len(support)), log_odds])
        odds = np.exp(log_odds - log_odds.max(axis=1, keepdims=True))
        chances: Floats = odds / odds.sum(axis=1, keepdims=True)
        return chances
