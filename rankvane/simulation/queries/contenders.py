"""What can be put in front of simulated users."""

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
    def rank(self, queries: Ints, now_s: float) -> Ints:
        """The candidates to show: one row a search."""

    def observe(self, queries: Ints, orders: Ints, clicks: Flags) -> None: ...


class RankvaneContender:
    """Sends a world's searches to `Offline`, each from a different user, with the audience in its context."""

    def __init__(self, policy: AnyPolicy, world: World, seed: int, segment_by: Sequence[str] = ()) -> None:
        # Simulated users click at once, so the window need be no longer than the delay.
        settings = Settings(policy, segment_by=list(segment_by), click_window_s=DEFAULT_COUNT_DELAY_S, holdout=0)
        self.offline = Offline(settings, seed)
        self._world = world
        self._users = 0

    def rank(self, queries: Ints, now_s: float) -> Ints:
        return np.array(self.offline.select(list(map(self._request, queries.tolist())), now_s))

    def _request(self, row: int) -> SelectRequest:
        world = self._world
        query, audience = divmod(row, world.audiences)
        self._users += 1
        return SelectRequest(
            [f"{query}-{index}" for index in range(world.attraction.shape[1])],
            f"query {query}",
            world.shown,
            user=self._users,
            context={AUDIENCE: f"audience {audience}"} if world.audiences > 1 else None,
        )

    def observe(self, queries: Ints, orders: Ints, clicks: Flags) -> None:
        self.offline.click(orders, clicks)
