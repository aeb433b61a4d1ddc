"""Play a world's traffic against a ranker and keep the score."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Flags, Floats, Ints
from rankvane.simulation.queries.contenders import Contender
from rankvane.simulation.queries.world import World
from rankvane.simulation.users import User, expected_clicks

SEARCHES_PER_ROUND = 50
SEARCHES_PER_SECOND = 10


class Score(NamedTuple):
    """A score holds each search's expected clicks under the ranker, the ideal order and the caller's order."""

    earned: Floats
    ideal: Floats
    incoming: Floats
    satisfied: "Score | None" = None
    """Where users can be satisfied, this holds the chance of that in place of the clicks."""

    @property
    def lost(self) -> float:
        """Return how many fewer clicks the ranker earned than the ideal order."""
        return float((self.ideal - self.earned).sum())


def play(
    world: World,
    user: User,
    contender: Contender,
    searches: int,
    seed: int,
    advance: Callable[[int], None] = lambda searches: None,
) -> Score:
    """Score a ranker on the world's traffic, by the clicks that `user` is expected to make."""

    def click(queries: Ints, orders: Ints, rng: np.random.Generator) -> Flags:
        return user.click(world.attraction[queries[:, None], orders], rng)

    rounds = [
        (queries, expected_clicks(user, world.attraction[queries[:, None], orders]))
        for queries, orders in serve(world, click, contender, searches, seed, advance)
    ]
    traffic, earned = map(np.concatenate, zip(*rounds, strict=True))
    ideal = expected_clicks(user, -np.sort(-world.attraction)[:, : world.shown])
    incoming = expected_clicks(user, world.attraction[:, : world.shown])
    return Score(earned, ideal[traffic], incoming[traffic])


def serve(
    world: World,
    click: Callable[[Ints, Ints, np.random.Generator], Flags],
    contender: Contender,
    searches: int,
    seed: int,
    advance: Callable[[int], None],
) -> Iterator[tuple[Ints, Ints]]:
    """Yield each round's queries and the orders shown. The same seed gives every ranker the same searches."""
    rng = np.random.default_rng(seed)
    traffic = world.draw_rows(searches, rng)
    for start in range(0, searches, SEARCHES_PER_ROUND):
        queries = traffic[start : start + SEARCHES_PER_ROUND]
        orders = contender.rank(queries, start / SEARCHES_PER_SECOND)
        contender.observe(queries, orders, click(queries, orders, rng))
        advance(len(queries))
        yield queries, orders
