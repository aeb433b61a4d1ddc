"""A day of traffic in which queries change their meaning, surge for no reason, or change without a sign."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from rankvane.arrays import Floats, Ints
from rankvane.contract.settings import DAY_S
from rankvane.simulation.queries.world import World

REGIONS = "north", "south", "east", "west", "abroad"
_REGION_MIX = np.array([0.35, 0.3, 0.2, 0.1, 0.05])
_USUAL_REFORMULATION = 0.05
_USUAL_STORIES_A_SECOND = 1 / 14_400
_SURGE_HALF_LIVES = 72
_SHORT_LIVED_S = 7200
_LEAST_GAP_S = 10_800

Kind = Literal["event", "surge", "silent"]
MIXED: tuple[Kind, ...] = ("event", "surge", "event", "surge", "silent")
# How often each kind brings stories, reformulations and a regional crowd.
_SIGNS = {"event": (0.7, 0.7, 0.5), "surge": (0.2, 0.0, 0.3), "silent": (0.0, 0.0, 0.0)}


class Incident(NamedTuple):
    """A change in one query's meaning or traffic."""

    kind: Kind
    query: int
    start_s: float
    end_s: float
    """When the old meaning is back."""
    meaning: Floats
    """What the new searchers find attractive, and their share of the query's searches."""
    share: float
    surge: float
    """Extra searches at first, as a multiple of the usual. It and the other signs halve 72 times in a world's life."""
    stories_a_second: float
    reformulation: float
    region: int
    regional_share: float
    ramp_s: float = 0
    """How long the new searchers take to reach their share."""


class Moment(NamedTuple):
    """The state of the world at one time, with one row a query."""

    attraction: Floats
    searches_a_second: Floats
    stories_a_second: Floats
    reformulation: Floats
    regions: Floats


@dataclass(frozen=True)
class ShiftingWorld:
    """A world and its incidents."""

    start: World
    searches_a_second: float
    incidents: list[Incident]
    duration_s: int = DAY_S
    round_s: int = 30
    topics: Sequence[int] = ()
    """For each query, the one whose results it has. Without these, all have results of the same names."""

    def at(self, now_s: float) -> Moment:
        attraction, queries = self.start.attraction.copy(), len(self.start.attraction)
        popularity = 1 / np.arange(1, queries + 1)
        rhythm = 1 + 0.5 * np.sin(2 * np.pi * now_s / DAY_S)
        moment = Moment(
            attraction,
            self.searches_a_second * rhythm * popularity / popularity.sum(),
            np.full(queries, _USUAL_STORIES_A_SECOND),
            np.full(queries, _USUAL_REFORMULATION),
            np.tile(_REGION_MIX, (queries, 1)),
        )
        for each in self.incidents:
            if each.start_s <= now_s < each.end_s:
                age_s, query = now_s - each.start_s, each.query
                heat, arrived = (
                    0.5 ** (age_s * _SURGE_HALF_LIVES / self.duration_s),
                    min((age_s + 1) / (each.ramp_s + 1), 1),
                )
                attraction[query] += each.share * arrived * (each.meaning - attraction[query])
                moment.searches_a_second[query] *= 1 + heat * each.surge
                moment.stories_a_second[query] += heat * each.stories_a_second
                moment.reformulation[query] += heat * each.reformulation
                moment.regions[query] *= 1 - heat * each.regional_share
                moment.regions[query, each.region] += heat * each.regional_share
        return moment

    def shifts(self, from_s: float, to_s: float) -> list[int]:
        """Return the queries whose meaning begins to change in this time, is half changed, or changes back."""
        return [
            each.query
            for each in self.incidents
            if each.share
            and any(from_s < at <= to_s for at in (each.start_s, each.start_s + each.ramp_s / 2, each.end_s))
        ]


def shifting_world(
    world: World, click_rate: float, searches: int, incidents: int, kinds: tuple[Kind, ...], rng: np.random.Generator
) -> ShiftingWorld:
    """Add incidents to a world. `click_rate` is an average query's best, and `searches` a usual day's."""
    attraction = np.minimum(world.attraction * click_rate / world.attraction.max(axis=1).mean(), 1)
    last_start_s = np.full(len(attraction), -np.inf)
    chosen = []
    for number, start_s in enumerate(np.sort(rng.uniform(0.15 * DAY_S, 0.9 * DAY_S, incidents)).tolist()):
        rested: Ints = np.flatnonzero(start_s - last_start_s > _LEAST_GAP_S)
        if len(rested):
            weights = (rested + 1) ** -0.5
            query = int(rng.choice(rested, p=weights / weights.sum()))
            last_start_s[query] = start_s
            chosen.append(draw_incident(kinds[number % len(kinds)], query, start_s, attraction[query], rng))
    return ShiftingWorld(World(attraction, world.shown), searches / DAY_S, chosen)


def draw_incident(kind: Kind, query: int, start_s: float, attraction: Floats, rng: np.random.Generator) -> Incident:
    """Draw an incident with the signs of its kind. Its new meaning is the old one, shuffled."""
    news, reformulated, regional = rng.random(3) < _SIGNS[kind]
    return Incident(
        kind,
        query,
        start_s,
        end_s=start_s + _SHORT_LIVED_S if kind == "event" and rng.random() < 1 / 3 else np.inf,
        meaning=rng.permutation(attraction),
        share=rng.uniform(0.6, 0.95) * (kind != "surge"),
        surge=rng.uniform(2, 9) * (kind != "silent"),
        stories_a_second=rng.uniform(0.5, 3) / 60 * news,
        reformulation=rng.uniform(0.1, 0.4) * reformulated,
        region=int(rng.integers(len(REGIONS))),
        regional_share=rng.uniform(0.3, 0.7) * regional,
    )
