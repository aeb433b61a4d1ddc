"""Play fitted users against a ranker, and score satisfied searches as well as clicks."""

from collections.abc import Callable

import numpy as np

from rankvane.arrays import Flags, Floats, Ints
from rankvane.simulation.fitted.world import FittedWorld
from rankvane.simulation.queries.contenders import Contender
from rankvane.simulation.queries.play import Score, serve
from rankvane.simulation.users import Satisfiable


def play_fitted(
    world: FittedWorld,
    contender: Contender,
    searches: int,
    seed: int,
    advance: Callable[[int], None] = lambda searches: None,
) -> Score:
    """Score a ranker on the world's own users. The ideal order is the one that satisfies most of them."""
    ideal = (-world.attraction * world.satisfaction).argsort()[:, : world.shown]

    def click(queries: Ints, orders: Ints, rng: np.random.Generator) -> Flags:
        page = queries[:, None], orders
        return Satisfiable(world.satisfaction[page]).click(world.attraction[page], rng)

    def expected(queries: Ints, orders: Ints) -> list[Floats]:
        attraction, satisfaction = (each[queries[:, None], orders] for each in (world.attraction, world.satisfaction))
        clicks = Satisfiable(satisfaction).examination(attraction) * attraction
        return [clicks.sum(axis=1), (clicks * satisfaction).sum(axis=1)]

    rounds = [
        [expected(queries, each) for each in (orders, ideal[queries], np.arange(world.shown))]
        for queries, orders in serve(world, click, contender, searches, seed, advance)
    ]
    clicks, satisfied = np.concatenate(rounds, axis=2).swapaxes(0, 1)
    return Score(*clicks)._replace(satisfied=Score(*satisfied))
