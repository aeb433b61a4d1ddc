"""The simplest ranker that learns: sort by the query's clicks so far."""

import numpy as np

from rankvane.arrays import Flags, Ints
from rankvane.simulation.shop.play import SHOWN
from rankvane.simulation.shop.world import Shop


class ClickSort:
    """This contender shows each query's most clicked candidates first. Ties keep the engine's order."""

    def __init__(self, shop: Shop) -> None:
        self._clicks = [np.zeros(len(query.ids), int) for query in shop.queries]

    def rank(self, queries: Ints, now_s: float) -> Ints:
        """Return the candidates to show for each search, padded with -1."""
        orders = [(-self._clicks[query]).argsort(kind="stable")[:SHOWN].tolist() for query in queries.tolist()]
        return np.array([order + [-1] * (SHOWN - len(order)) for order in orders])

    def observe(self, queries: Ints, orders: Ints, clicks: Flags) -> None:
        """Count the clicks, whatever their positions were."""
        for query, order, clicked in zip(queries.tolist(), orders, clicks, strict=True):
            self._clicks[query][order[clicked]] += 1
