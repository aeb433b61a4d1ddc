"""Contenders are the rankers that can be put in front of simulated users."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from rankvane.arrays import Flags, Ints
from rankvane.contract.messages import SelectRequest
from rankvane.contract.settings import DEFAULT_COUNT_DELAY_S, Settings
from rankvane.policies.portfolio import AnyPolicy
from rankvane.simulation.offline import Offline
from rankvane.simulation.queries.world import World

AUDIENCE = "audience"


class Contender(Protocol):
    """A contender ranks a round of searches, and is then told what was clicked."""

    def rank(self, queries: Ints, now_s: float) -> Ints:
        """Return the candidates to show, with one row for each search."""

    def observe(self, queries: Ints, orders: Ints, clicks: Flags) -> None:
        """Learn from the clicks on the orders that `rank` last returned."""


class RankvaneContender:
    """This contender sends searches to `Offline`, each from a new user, with any audience in its context."""

    def __init__(self, policy: AnyPolicy, world: World, seed: int, segment_by: Sequence[str] = ()) -> None:
        # Simulated users click at once, so the window need be no longer than the delay.
        settings = Settings(policy, segment_by=list(segment_by), click_window_s=DEFAULT_COUNT_DELAY_S, holdout=0)
        self.offline = Offline(settings, seed)
        self._world = world
        self._users = 0

    def rank(self, queries: Ints, now_s: float) -> Ints:
        """Return what the policy shows for each search, padded with -1 where a query has too few candidates."""
        orders = self.offline.select(list(map(self._request, queries.tolist())), now_s)
        return np.array([order + [-1] * (self._world.shown - len(order)) for order in orders])

    def _request(self, row: int) -> SelectRequest:
        world = self._world
        query, audience = divmod(row, world.audiences)
        self._users += 1
        return SelectRequest(
            [f"{query}-{index}" for index in range(world.size(row))],
            f"query {query}",
            world.shown,
            user=self._users,
            context={AUDIENCE: f"audience {audience}"} if world.audiences > 1 else None,
        )

    def observe(self, queries: Ints, orders: Ints, clicks: Flags) -> None:
        """Report the clicks of the latest round to the policy."""
        self.offline.click(orders, clicks)
