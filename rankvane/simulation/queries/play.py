"""Play a world's traffic against a ranker and keep the score."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Floats
from rankvane.simulation.queries.contenders import Contender
from rankvane.simulation.queries.world import World
from rankvane.simulation.users import User, expected_clicks

SEARCHES_PER_ROUND = 50
SEARCHES_PER_SECOND = 10


class Score(NamedTuple):
    """Expected clicks for each search: under the ranker, under the ideal order, and under the caller's."""

    earned: Floats
    ideal: Floats
    incoming: Floats

    @property
    def lost(self) -> float:
        return float((self.ideal - self.earned).sum())


def play(
    world: World,
    user: User,
    contender: Contender,
    searches: int,
    seed: int,
    advance: Callable[[int], None] = lambda searches: None,
) -> Score:
    """The same seed gives every ranker the same searches."""
    rng = np.random.default_rng(seed)
    traffic = world.draw_rows(searches, rng)
    earned = []
    for start in range(0, searches, SEARCHES_PER_ROUND):
        queries = traffic[start : start + SEARCHES_PER_ROUND]
        orders = contender.rank(queries, start / SEARCHES_PER_SECOND)
        attraction = world.attraction[queries[:, None], orders]
        contender.observe(queries, orders, user.click(attraction, rng))
        earned.append(expected_clicks(user, attraction))
        advance(len(queries))
    ideal = expected_clicks(user, -np.sort(-world.attraction)[:, : world.shown])
    incoming = expected_clicks(user, world.attraction[:, : world.shown])
    return Score(np.concatenate(earned), ideal[traffic], incoming[traffic])
