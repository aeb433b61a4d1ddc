"""Scenarios are what `rankvane simulate` can play. All the contenders in one get the same traffic."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rankvane.contract.settings import DAY_S, Events
from rankvane.policies.portfolio import AnyPolicy
from rankvane.simulation.fitted.play import play_fitted
from rankvane.simulation.fitted.world import LoggedPages, fitted_world
from rankvane.simulation.labelled.play import classify, shuffled_rows
from rankvane.simulation.labelled.table import Labelled
from rankvane.simulation.queries.contenders import AUDIENCE, RankvaneContender
from rankvane.simulation.queries.play import Score, play
from rankvane.simulation.queries.world import RANKINGS, World, default_attraction, divided_world, ranked_world
from rankvane.simulation.shifting.play import DetectingContender, play_world
from rankvane.simulation.shifting.world import MIXED, shifting_world
from rankvane.simulation.users import USERS

_AUDIENCES = 3
_INCIDENTS = 30

Advance = Callable[[int], None]
Policies = Mapping[str, AnyPolicy]


class Scenario(NamedTuple):
    """A scenario holds, by name, a function that plays each contender and returns its score."""

    title: str
    steps: int
    """Each contender advances this far on the progress bar."""
    contenders: dict[str, Callable[[Advance], Score]]
    fields: Sequence[str] = ()
    """These are the fields of the context that can be segmented by."""


class Traffic(NamedTuple):
    """These are the choices that shape a made-up world and its searches."""

    searches: int
    queries: int
    candidates: int
    shown: int
    ranking: str
    user: str
    seed: int

    def world(self, rng: np.random.Generator) -> World:
        """Draw the candidates' attractions and the caller's order."""
        attraction = default_attraction(self.queries, self.candidates, rng)
        return ranked_world(attraction, RANKINGS[self.ranking], min(self.shown, self.candidates), rng)

    def title(self, world: str) -> str:
        """Describe the traffic in the heading of a table or a plot."""
        return (
            f"{self.searches:,} searches, {self.queries:,} queries, {self.user} users, a {self.ranking} ranking, "
            f"the {world} world"
        )


def table_scenario(table: Labelled, policies: Policies, searches: int, segment_by: list[str], seed: int) -> Scenario:
    """Play a labelled table's rows as searches, whose candidates are its classes."""
    rows, fields = shuffled_rows(table, searches, seed), list(table.contexts[0])
    title = f"{len(rows):,} rows, {len(fields)} features, {len(table.classes)} classes"
    runs = {name: partial(classify, table, policy, rows, seed, segment_by) for name, policy in policies.items()}
    return Scenario(title, len(rows), dict(runs), fields)


def steady_scenario(traffic: Traffic, policies: Policies, segment_by: list[str], audiences: bool) -> Scenario:
    """Play a made-up world that never changes, with one audience or several."""
    rng, seed = np.random.default_rng(traffic.seed), traffic.seed
    world = divided_world(traffic.world(rng), _AUDIENCES if audiences else 1, rng)

    def run(policy: AnyPolicy, advance: Advance) -> Score:
        contender = RankvaneContender(policy, world, seed, segment_by)
        return play(world, USERS[traffic.user], contender, traffic.searches, seed, advance)

    title = traffic.title("context" if audiences else "plain")
    runs = {name: partial(run, policy) for name, policy in policies.items()}
    return Scenario(title, traffic.searches, dict(runs), [AUDIENCE] * audiences)


def fitted_scenario(log: LoggedPages, policies: Policies, searches: int, shown: int, seed: int) -> Scenario:
    """Play a log's queries with users who are fitted to its clicks."""
    world = fitted_world(log, shown)

    def run(policy: AnyPolicy, advance: Advance) -> Score:
        return play_fitted(world, RankvaneContender(policy, world, seed), searches, seed, advance)

    title = f"{searches:,} searches, {len(world.sizes):,} queries, users fitted to {len(log.queries):,} logged searches"
    return Scenario(title, searches, {name: partial(run, policy) for name, policy in policies.items()})


def shifting_scenario(traffic: Traffic, policies: Policies, modes: Sequence[Any], click_rate: float) -> Scenario:
    """Play a day on which queries change their meaning, with each policy in each mode of the detector."""
    rng, seed = np.random.default_rng(traffic.seed), traffic.seed
    world = shifting_world(traffic.world(rng), click_rate, traffic.searches, _INCIDENTS, MIXED, rng)

    def run(policy: AnyPolicy, mode: Any, advance: Advance) -> Score:
        return play_world(
            world, USERS[traffic.user], DetectingContender(policy, Events(mode), world, seed), seed, advance
        )

    runs = {f"{name}, {mode}": partial(run, policy, mode) for name, policy in policies.items() for mode in modes}
    return Scenario(traffic.title("shifting"), DAY_S, dict(runs))
