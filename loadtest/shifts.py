"""Clicks lost when queries change their meaning: the detector's modes and the rivals, on the same day of traffic."""

from concurrent.futures import ProcessPoolExecutor
from itertools import product
from typing import Any

import numpy as np

from loadtest.baselines.nonstationary import DiscountedThompson, GlrKlUcb
from loadtest.results import Result
from rankvane.arrays import Floats
from rankvane.contract.settings import DAY_S, Events
from rankvane.policies.thompson import Thompson
from rankvane.policies.ucb import Ucb
from rankvane.simulation.queries.world import RANKINGS, default_attraction, ranked_world
from rankvane.simulation.shifting.play import ROUND_S, DetectingContender, ShiftRanker, play_day
from rankvane.simulation.shifting.world import MIXED, Kind, ShiftingWorld, shifting_world
from rankvane.simulation.users import PositionBased

SEARCHES, QUERIES, CANDIDATES, INCIDENTS = 400_000, 30, 20, 30
CELLS = list(product((0.3, 0.03), (1, 10)))
POLICIES: dict[str, Thompson | Ucb] = {"thompson": Thompson(), "ucb": Ucb()}
# The detector was tuned on lower seeds.
FIRST_SEED = 100_000
_MEMORIES = 1000, 3000, 10_000, 30_000, 100_000
_USER = PositionBased()

Cell = tuple[float, int]


def _world(cell: Cell, kinds: tuple[Kind, ...], seed: int) -> ShiftingWorld:
    rng = np.random.default_rng(seed)
    start = ranked_world(default_attraction(QUERIES, CANDIDATES, rng), RANKINGS["good"], cell[1], rng)
    return shifting_world(start, cell[0], SEARCHES, INCIDENTS, kinds, rng)


def ours(cell: Cell, kinds: tuple[Kind, ...], policy: str, mode: Any, seed: int) -> Floats:
    """Clicks lost, and the restarts up to the middle surge and after it."""
    world = _world(cell, kinds, seed)
    ranker = DetectingContender(POLICIES[policy], Events(mode), world, seed)
    lost = play_day(world, _USER, ranker, seed).lost
    middle_ms = 1000 * world.incidents[len(world.incidents) // 2].start_s
    events = ranker.offline.detector.event_log.events.values()
    times = [each.time_ms for each in events if each.state != "dismissed" and " " not in each.query]
    return np.array([lost, sum(each < middle_ms for each in times), sum(each >= middle_ms for each in times)])


def rivals(cell: Cell, seed: int) -> Floats:
    world = _world(cell, MIXED, seed)
    bias = _USER.examination(np.ones((1, cell[1])))[0]
    rankers: list[ShiftRanker] = [
        GlrKlUcb(world.start, bias, world.at(0).searches_a_second * DAY_S, DAY_S // ROUND_S, seed),
        *(DiscountedThompson(world.start, bias, memory, seed) for memory in _MEMORIES),
    ]
    return np.array([play_day(world, _USER, ranker, seed).lost for ranker in rankers])


def run(rounds: int) -> list[Result]:
    seeds, results = range(FIRST_SEED, FIRST_SEED + rounds), []
    with ProcessPoolExecutor() as pool:

        def mean(function: Any, *arguments: object) -> Floats:
            means: Floats = np.mean(list(pool.map(function, *([each] * rounds for each in arguments), seeds)), axis=0)
            return means

        for cell in CELLS:
            where = f"{cell[0]:.0%}, {cell[1]} shown"
            glr, *discounted = mean(rivals, cell)
            results.append(Result(f"{where}: GLR-klUCB, discounted Thompson", f"{glr:,.0f}, {min(discounted):,.0f}"))
            for policy in POLICIES:
                off, found, oracle = (
                    mean(ours, cell, MIXED, policy, mode)[0] for mode in ("off", "classifier", "oracle")
                )
                share, ratio = (off - found) / (off - oracle), found / min(glr, *discounted)
                calm, surging = (mean(ours, cell, ("surge",), policy, mode) for mode in ("off", "classifier"))
                cost = surging[0] / calm[0]
                won = f"{share:.0%}: off {off:,.0f}, classifier {found:,.0f}, oracle {oracle:,.0f}"
                paid = f"{cost:.2f}x of {calm[0]:,.0f}; restarts {surging[1]:.1f}, then {surging[2]:.1f}"
                results += [
                    Result(f"  {policy}: share of the oracle's gain", won, "90%", share >= 0.9),
                    Result(f"  {policy}: against the better rival", f"{ratio:.2f}x", "0.5x", ratio <= 0.5),
                    Result(f"  {policy}: surges only", paid, "1.1x, fewer", cost <= 1.1 and surging[2] < surging[1]),
                ]
    return results
