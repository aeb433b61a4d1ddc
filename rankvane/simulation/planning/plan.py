"""How much traffic each method needs to find a given gain, from a simulated pilot."""

import math
from collections.abc import Callable
from typing import get_args

import msgspec
import numpy as np

from rankvane.contract.messages import CLICK
from rankvane.errors import CommandError
from rankvane.experiments.design import Method
from rankvane.experiments.intervals import ALPHA, Estimate, growth_needed
from rankvane.simulation.planning.crowd import Crowd
from rankvane.simulation.planning.trials import SHOWN, Searches, run_trial
from rankvane.simulation.queries.world import default_attraction
from rankvane.simulation.users import User

METHODS: tuple[Method, ...] = get_args(Method)
PILOT_SEARCHES = 100_000
_BATCH = 10_000
_QUERIES, _CANDIDATES = 5000, 20
_RANKING_QUALITY = 0.6
# Standard errors to spare, for a verdict in four runs of five.
_POWER = 0.84


class Plan(msgspec.Struct):
    """The traffic that a method needs. It is null where the gain is too small for the pilot to measure."""

    searches: int | None
    days: float | None


def plan(
    crowd: Crowd,
    clicks_a_search: float,
    searches_a_day: float,
    lift: float,
    change: float,
    user: User,
    rng: np.random.Generator,
    advance: Callable[[int], None] = lambda searches: None,
) -> dict[Method, Plan]:
    """Run a pilot of each method, and work out how much traffic it needs to find a gain of `lift`."""
    rankers = _rankers(lift, change, user, rng)
    people, eagerness = crowd.traffic(PILOT_SEARCHES, rng)
    eagerness *= clicks_a_search / rankers.clicks(user)[0] / eagerness.mean()
    queries = rng.integers(_QUERIES, size=len(people))
    plans = {}
    for method in METHODS:
        looks = range(_BATCH, len(people) + _BATCH, _BATCH)
        trial = run_trial(method, people, lambda at: rankers.take(queries[at], eagerness[at]), looks, user, rng)
        for standings in trial:
            lead, users = standings.lead(CLICK, 1, 0), sum(each.people for each in standings.totals)
            advance(_BATCH)
        if method == "ab":
            # The pilot is too short to show A/B's gain, but the gain is given.
            lead = Estimate(lift * standings.rate(CLICK, 0).mean, lead.variance)
        measured = method == "ab" or lead.mean > 3 * math.sqrt(lead.variance)
        growth = growth_needed(lead, users, ALPHA, _POWER) if measured else None
        searches = int(float(f"{growth * len(people):.2g}")) if growth else None
        plans[method] = Plan(searches, float(f"{searches / searches_a_day:.2g}") if searches else None)
    return plans


def _rankers(lift: float, change: float, user: User, rng: np.random.Generator) -> Searches:
    """Make two rankers. The new one's errors are partly its own, and it is just good enough to gain `lift`."""
    attraction = default_attraction(_QUERIES, _CANDIDATES, rng)
    truth = np.log(attraction)
    truth = (truth - truth.mean()) / truth.std()
    errors, own_errors = rng.standard_normal((2, *truth.shape))
    new_errors = math.sqrt(1 - change**2) * errors + change * own_errors

    def pair(quality: float) -> Searches:
        scores = [q * truth + math.sqrt(1 - q**2) * e for q, e in ((_RANKING_QUALITY, errors), (quality, new_errors))]
        return Searches((-np.array(scores)).argsort(), attraction, np.full(_QUERIES, _CANDIDATES))

    def gain(quality: float) -> float:
        old, new = pair(quality).clicks(user)
        return float(new / old - 1)

    low, high = 0.0, 1.0
    if gain(high) < lift:
        raise CommandError(
            f"--lift {lift}: even a perfect top {SHOWN} gains only {gain(high):.2f}. Pass a smaller one."
        )
    for _ in range(16):
        middle = (low + high) / 2
        low, high = (middle, high) if gain(middle) < lift else (low, middle)
    return pair(high)
