"""What the benchmarks of sharing have in common: seeds, made-up queries, and one run of a policy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Floats
from rankvane.contract.settings import default_settings
from rankvane.policies.portfolio import AnyPolicy
from rankvane.simulation.queries.world import RANKINGS, default_attraction, ranked_world
from rankvane.simulation.shop.play import SHOWN, ShopContender, play_shop
from rankvane.simulation.shop.world import Shop, ShopQuery

# Lower seeds are for tuning.
FIRST_SEED = 100_000
CANDIDATES = 20


class Losses(NamedTuple):
    """The clicks lost against the ideal order, in a world and in the one that it is held against."""

    lost: float
    control: float

    @property
    def ratio(self) -> float:
        """Return the world's loss over its control's."""
        return self.lost / self.control

    @classmethod
    def mean(cls, runs: Sequence["Losses"]) -> "Losses":
        """Average each loss over some seeds."""
        return cls(*np.mean(runs, axis=0).tolist())

    def __str__(self) -> str:
        return f"{self.lost:,.0f} against {self.control:,.0f}: {self.ratio:.2f}x"


def seeds(rounds: int) -> range:
    """Return the seeds that published figures rest on."""
    return range(FIRST_SEED, FIRST_SEED + rounds)


def world_rng(seed: int) -> np.random.Generator:
    """Return the generator that makes a world. It is independent of the one that clicks in it."""
    return np.random.default_rng([seed, 1])


def lost_by_search(shop: Shop, seed: int, policy: AnyPolicy | None = None) -> Floats:
    """Play a policy, or else the default one, and return each search's expected clicks short of the ideal order's."""
    score = play_shop(shop, ShopContender(policy or default_settings().policy, shop, seed), seed)
    return score.ideal - score.earned


def ranked_attraction(queries: int, candidates: int, ranking: str, rng: np.random.Generator) -> Floats:
    """Draw a row of attraction for each query, in the order of a `good` or a `poor` engine."""
    return ranked_world(default_attraction(queries, candidates, rng), RANKINGS[ranking], SHOWN, rng).attraction


def lone_query(number: int, attraction: Floats) -> ShopQuery:
    """Make a query that shares no word and no document with that of any other number."""
    return ShopQuery(f"q{number}", [f"{number}-{index}" for index in range(len(attraction))], attraction)
