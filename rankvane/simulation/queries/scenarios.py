"""What `rankvane simulate` can play. Each scenario has contenders, which all get the same traffic."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rankvane.contract.settings import DAY_S, Events
from rankvane.policies.portfolio import AnyPolicy
from rankvane.simulation.labelled.play import classify, shuffled_rows
from rankvane.simulation.labelled.table import Labelled
from rankvane.simulation.queries.contenders import AUDIENCE, RankvaneContender
from rankvane.simulation.queries.play import Score, play
from rankvane.simulation.queries.world import RANKINGS, World, default_attraction, divided_world, ranked_world
from rankvane.simulation.shifting.play import DetectingContender, play_day
from rankvane.simulation.shifting.world import MIXED, shifting_world
from rankvane.simulation.users import USERS

_AUDIENCES = 3
_INCIDENTS = 30

Advance = Callable[[int], None]
Policies = Mapping[str, AnyPolicy]


class Scenario(NamedTuple):
    title: str
    steps: int
    """How far each contender advances."""
    contenders: dict[str, Callable[[Advance], Score]]
    fields: Sequence[str] = ()
    """Those that can be segmented by."""


class Traffic(NamedTuple):
    searches: int
    queries: int
    candidates: int
    shown: int
    ranking: str
    user: str
    seed: int

    def world(self, rng: np.random.Generator) -> World:
        attraction = default_attraction(self.queries, self.candidates, rng)
        return ranked_world(attraction, RANKINGS[self.ranking], min(self.shown, self.candidates), rng)

    def title(self, world: str) -> str:
        return (
            f"{self.searches:,} searches, {self.queries:,} queries, {self.user} users, a {self.ranking} ranking, "
            f"the {world} world"
        )


def table_scenario(table: Labelled, policies: Policies, searches: int, segment_by: list[str], seed: int) -> Scenario:
    rows, fields = shuffled_rows(table, searches, seed), list(table.contexts[0])
    title = f"{len(rows):,} rows, {len(fields)} features, {len(table.classes)} classes"
    runs = {name: partial(classify, table, policy, rows, seed, segment_by) for name, policy in policies.items()}
    return Scenario(title, len(rows), dict(runs), fields)


def steady_scenario(traffic: Traffic, policies: Policies, segment_by: list[str], audiences: bool) -> Scenario:
    rng, seed = np.random.default_rng(traffic.seed), traffic.seed
    world = divided_world(traffic.world(rng), _AUDIENCES if audiences else 1, rng)

    def run(policy: AnyPolicy, advance: Advance) -> Score:
        contender = RankvaneContender(policy, world, seed, segment_by)
        return play(world, USERS[traffic.user], contender, traffic.searches, seed, advance)

    title = traffic.title("context" if audiences else "plain")
    runs = {name: partial(run, policy) for name, policy in policies.items()}
    return Scenario(title, traffic.searches, dict(runs), [AUDIENCE] * audiences)


def shifting_scenario(traffic: Traffic, policies: Policies, modes: Sequence[Any], click_rate: float) -> Scenario:
    rng, seed = np.random.default_rng(traffic.seed), traffic.seed
    world = shifting_world(traffic.world(rng), click_rate, traffic.searches, _INCIDENTS, MIXED, rng)

    def run(policy: AnyPolicy, mode: Any, advance: Advance) -> Score:
        return play_day(
            world, USERS[traffic.user], DetectingContender(policy, Events(mode), world, seed), seed, advance
        )

    runs = {f"{name}, {mode}": partial(run, policy, mode) for name, policy in policies.items() for mode in modes}
    return Scenario(traffic.title("shifting"), DAY_S, dict(runs))
