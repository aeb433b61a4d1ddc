"""Worlds drawn at random, in which queries change in different ways on sites of very different sizes."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Floats
from rankvane.contract.settings import DAY_S
from rankvane.simulation.queries.world import RANKINGS, World, default_attraction, ranked_world
from rankvane.simulation.shifting.world import Incident, Kind, ShiftingWorld, draw_incident

QUERIES, CHANGED_QUERIES, SURGES_A_QUERY = 12, 8, 3
FAMILIES, RARE_QUERIES = 6, 60
_ROUNDS, _SEARCHES = 720, 60_000
COMBINATIONS = list(product(("falls", "rises", "both"), (True, False), (0.3, 0.03), (1, 10)))
_SIZES = (500, 4600), (4600, 43_000), (43_000, 400_000)


class Traits(NamedTuple):
    """What kind of world one is."""

    change: str
    signalled: bool
    click_rate: float
    shown: int
    gradual: bool
    fading: bool
    searches_a_day: int

    def kinds(self) -> list[str]:
        """Name the kinds that it belongs to, one for each trait."""
        low, high = next(each for each in _SIZES if self.searches_a_day <= each[1])
        return [
            {"falls": "the leader falls", "rises": "a rival rises"}.get(self.change, self.change),
            "with signals" if self.signalled else "without signals",
            f"{self.click_rate:.0%} clicked",
            f"{self.shown} shown",
            "over hours" if self.gradual else "abrupt",
            "fading" if self.fading else "lasting",
            f"{low:,} to {high:,} a day",
        ]


def traits_of(seed: int) -> Traits:
    """Every 24 seeds have each combination of the first four traits once. The others are drawn."""
    rng = np.random.default_rng([seed, 0])
    gradual, fading = (rng.random(2) < 0.5).tolist()
    searches = round(np.exp(rng.uniform(np.log(_SIZES[0][0]), np.log(_SIZES[-1][1]))))
    return Traits(*COMBINATIONS[seed % len(COMBINATIONS)], gradual, fading, searches)


def changing_world(seed: int) -> ShiftingWorld:
    """Most queries change once. Where changes bring signals, every query also has a surge that means nothing."""
    traits, rng = traits_of(seed), np.random.default_rng([seed, 1])
    world = _calm_world(traits, QUERIES, rng)
    changes = [_change(traits, world, query, rng) for query in rng.permutation(QUERIES)[:CHANGED_QUERIES].tolist()]
    return replace(world, incidents=changes + _surges(world, int(traits.signalled), rng))


def surging_world(seed: int) -> ShiftingWorld:
    rng = np.random.default_rng([seed, 1])
    world = _calm_world(traits_of(seed), QUERIES, rng)
    return replace(world, incidents=_surges(world, SURGES_A_QUERY, rng))


def family_world(seed: int) -> ShiftingWorld:
    """The commonest queries each have rare ones with the same results, and each family changes as one."""
    traits, rng = traits_of(seed), np.random.default_rng([seed, 1])
    world = _calm_world(traits, QUERIES + RARE_QUERIES, rng)
    # With so many queries, a round takes longer to play.
    world = replace(world, round_s=3 * world.round_s)
    topics = [*range(QUERIES), *(each % FAMILIES for each in range(RARE_QUERIES))]
    world = replace(world, start=World(world.start.attraction[topics], traits.shown), topics=topics)
    changes = [_change(traits, world, query, rng) for query in range(FAMILIES)]
    # Only the common query is in the news.
    rare = [changes[topics[query]]._replace(query=query, stories_a_second=0) for query in range(QUERIES, len(topics))]
    return replace(world, incidents=changes + rare)


def _calm_world(traits: Traits, queries: int, rng: np.random.Generator) -> ShiftingWorld:
    ranking, candidates = RANKINGS["good" if rng.random() < 0.7 else "poor"], int(rng.integers(12, 25))
    attraction = ranked_world(default_attraction(queries, candidates, rng), ranking, traits.shown, rng).attraction
    attraction = np.minimum(attraction * traits.click_rate / attraction.max(axis=1).mean(), 0.9)
    round_s = round(np.clip(_SEARCHES / traits.searches_a_day, 0.5, 30) * DAY_S / _ROUNDS)
    start, rate = World(attraction, traits.shown), traits.searches_a_day / DAY_S
    return ShiftingWorld(start, rate, [], round_s * _ROUNDS, round_s, range(queries))


def _change(traits: Traits, world: ShiftingWorld, query: int, rng: np.random.Generator) -> Incident:
    attraction, start_s = world.start.attraction[query], rng.uniform(0.25, 0.65) * world.duration_s
    meaning: Floats = attraction.copy()
    if traits.change != "rises":
        meaning[attraction.argmax()] *= rng.uniform(0.1, 0.4)
    if traits.change != "falls":
        meaning[rng.choice(attraction.argsort()[:-3])] = min(attraction.max() * rng.uniform(1.4, 2.4), 0.95)
    kind: Kind = "event" if traits.signalled else "silent"
    ramp_s = rng.uniform(1, 3) * 3600 * traits.gradual
    end_s = start_s + ramp_s + rng.uniform(0.1, 0.25) * world.duration_s if traits.fading else np.inf
    incident = draw_incident(kind, query, start_s, attraction, rng)
    return incident._replace(meaning=meaning, share=1, end_s=end_s, ramp_s=ramp_s)


def _surges(world: ShiftingWorld, count: int, rng: np.random.Generator) -> list[Incident]:
    return [
        draw_incident("surge", query, rng.uniform(0.15, 0.95) * world.duration_s, world.start.attraction[query], rng)
        for query in range(QUERIES)
        for _ in range(count)
    ]
