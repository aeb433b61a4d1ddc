"""What can be put in front of simulated users."""

from typing import Protocol

import numpy as np

from rankvane.arrays import Flags, Ints
from rankvane.contract.messages import SelectRequest
from rankvane.contract.settings import Settings
from rankvane.simulation.offline import Offline


class Ranker(Protocol):
    def rank(self, queries: Ints, now_s: float) -> Ints:
        """The candidates to show: one row a search."""

    def observe(self, queries: Ints, orders: Ints, clicks: Flags) -> None: ...


class RankvaneRanker:
    """Sends a world's searches to `Offline`, each from a different user."""

    def __init__(self, settings: Settings, candidates: int, shown: int, seed: int) -> None:
        self.offline = Offline(settings, seed)
        self._ids = [f"doc-{index}" for index in range(candidates)]
        self._shown = shown
        self._users = 0

    def rank(self, queries: Ints, now_s: float) -> Ints:
        requests = [
            SelectRequest(list(self._ids), f"query {query}", self._shown, user=user)
            for user, query in enumerate(queries.tolist(), self._users)
        ]
        self._users += len(requests)
        return np.array(self.offline.select(requests, now_s))

    def observe(self, queries: Ints, orders: Ints, clicks: Flags) -> None:
        for search, candidate in zip(clicks.nonzero()[0].tolist(), orders[clicks].tolist(), strict=True):
            self.offline.reward(search, candidate)
