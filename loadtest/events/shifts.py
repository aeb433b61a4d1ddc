"""Clicks lost when queries change: the detector's modes and the rivals, over worlds drawn at random."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any, TypeVar

import numpy as np

from loadtest.baselines.nonstationary import DiscountedThompson, GlrKlUcb
from loadtest.events.worlds import COMBINATIONS, QUERIES, changing_world, family_world, surging_world, traits_of
from loadtest.results import Result
from rankvane.arrays import Floats, Ints
from rankvane.contract.settings import Events
from rankvane.policies.thompson import Thompson
from rankvane.simulation.shifting.play import DetectingContender, Round, ShiftRanker, play_world
from rankvane.simulation.shifting.world import ShiftingWorld
from rankvane.simulation.users import PositionBased

T = TypeVar("T")

# The detector was tuned on lower seeds.
FIRST_SEED = 48_000
_MEMORIES = 100, 300, 1000, 3000, 10_000, 30_000
_USER = PositionBased()
# A real change has had the clicks to tell if its query's best order would have brought this many while it lasted.
_TELLING_CLICKS = 50


class _Recording(DetectingContender):
    """Keeps the query of every search."""

    def __init__(self, world: ShiftingWorld, mode: Any, seed: int) -> None:
        super().__init__(Thompson(), Events(mode), world, seed)
        self.queries: list[Ints] = []
        self.times_s: list[Floats] = []

    def rank(self, traffic: Round) -> Ints:
        self.queries.append(traffic.queries)
        self.times_s.append(np.full(len(traffic.queries), traffic.now_s))
        return super().rank(traffic)


def _changes(mode: str, seed: int) -> Floats:
    """Return the clicks lost, the real changes that were put to the test, and those that ended as false alarms."""
    world = changing_world(seed)
    ranker, tested, missed = _Recording(world, mode, seed), 0, 0
    score = play_world(world, _USER, ranker, seed)
    queries, times_s = np.concatenate(ranker.queries), np.concatenate(ranker.times_s)
    for change in [each for each in world.incidents if each.share]:
        lasting = (queries == change.query) & (times_s >= change.start_s) & (times_s < change.end_s)
        states = {
            each.state
            for each in ranker.offline.detector.event_log.events.values()
            if each.query == ranker.texts[change.query] and change.start_s <= each.time_ms / 1000 < change.end_s
        }
        if states - {"dismissed"} and score.ideal[lasting].sum() >= _TELLING_CLICKS:
            tested, missed = tested + 1, missed + (states - {"dismissed"} == {"false_alarm"})
    return np.array([score.lost, tested, missed])


def _rivals(seed: int) -> Floats:
    world = changing_world(seed)
    bias, horizon = (
        _USER.examination(np.ones((1, world.start.shown)))[0],
        world.at(0).searches_a_second * world.duration_s,
    )
    rankers: list[ShiftRanker] = [
        GlrKlUcb(world.start, bias, horizon, world.duration_s // world.round_s, seed),
        *(DiscountedThompson(world.start, bias, memory, seed) for memory in _MEMORIES),
    ]
    return np.array([play_world(world, _USER, ranker, seed).lost for ranker in rankers])


def _surges(mode: str, seed: int) -> float:
    world = surging_world(seed)
    return play_world(world, _USER, _Recording(world, mode, seed), seed).lost


def _rare(spreads: bool, seed: int) -> float:
    """Return the clicks that the rare queries lose while their family's change lasts."""
    world = family_world(seed)
    ranker = _Recording(world, "classifier", seed)
    ranker.offline.spreads = spreads
    score = play_world(world, _USER, ranker, seed)
    queries, times_s, lost = np.concatenate(ranker.queries), np.concatenate(ranker.times_s), score.ideal - score.earned
    return sum(
        float(lost[(queries == each.query) & (times_s >= each.start_s) & (times_s < each.end_s)].sum())
        for each in world.incidents
        if each.query >= QUERIES
    )


def _over_worlds(play: Callable[[int], T], rounds: int) -> list[T]:
    """Each round has every combination of traits once."""
    with ProcessPoolExecutor() as pool:
        return list(pool.map(play, range(FIRST_SEED, FIRST_SEED + rounds * len(COMBINATIONS))))


def _by_kind(figures: Floats) -> dict[str, Floats]:
    """Add up a row of figures for each world: over all of them, and over each kind."""
    sums: defaultdict[str, Any] = defaultdict(float)
    for seed, row in enumerate(figures, FIRST_SEED):
        for kind in "all worlds", *traits_of(seed).kinds():
            sums[kind] += row
    return dict(sorted(sums.items(), key=lambda pair: (pair[0] != "all worlds", pair[0])))


def changes(rounds: int) -> Iterator[Result]:
    played = np.array([_over_worlds(partial(_changes, mode), rounds) for mode in ("off", "classifier", "oracle")])
    rivals = np.array(_over_worlds(_rivals, rounds))
    # Discounted Thompson sampling gets the best of its discounts in each world.
    lost = np.column_stack([played[..., 0].T, rivals[:, 0], rivals[:, 1:].min(axis=1)])
    for kind, (off, found, oracle, glr, discounted) in _by_kind(lost).items():
        share, least, ratio = (
            (off - found) / (off - oracle),
            0.9 if kind == "all worlds" else 0.7,
            found / min(glr, discounted),
        )
        gained = f"{share:.0%}: off {off:,.0f}, classifier {found:,.0f}, oracle {oracle:,.0f}"
        yield Result(
            f"{kind}: share of the oracle's gain", gained, f"{least:.0%}", share >= least if oracle < off else None
        )
        yield Result(
            "  against the better rival", f"{ratio:.2f}x: {glr:,.0f} and {discounted:,.0f}", "0.5x", ratio <= 0.5
        )
    for mode, (_, tested, missed) in zip(("classifier", "oracle"), played[1:].sum(axis=1), strict=True):
        yield Result(
            f"{mode}: real changes that end as false alarms",
            f"{missed:.0f} of {tested:.0f}",
            "5%",
            missed <= tested / 20,
        )


def surges(rounds: int) -> Iterator[Result]:
    lost = np.column_stack([_over_worlds(partial(_surges, mode), rounds) for mode in ("off", "classifier")])
    for kind, (off, found) in _by_kind(lost).items():
        if kind == "all worlds" or kind.endswith(("clicked", "shown", "day")):
            yield Result(kind, f"{found / off:.2f}x of {off:,.0f}", "1.05x", found <= 1.05 * off)


def spreading(rounds: int) -> Iterator[Result]:
    lost = np.column_stack([_over_worlds(partial(_rare, spreads), rounds) for spreads in (False, True)])
    for kind, (without, found) in _by_kind(lost).items():
        yield Result(kind, f"{found / without:.2f}x of {without:,.0f}", "0.5x", found <= without / 2)
