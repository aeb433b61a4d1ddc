"""The contextual policies: mistakes on labelled tables, segments, and the portfolio's regret."""

from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from loadtest.baselines import vowpal_classifier as vowpal
from loadtest.learning import FIRST_SEED
from loadtest.results import Result
from rankvane.arrays import Floats
from rankvane.policies.epsilon_greedy import EpsilonGreedy
from rankvane.policies.incoming import Incoming
from rankvane.policies.portfolio import Portfolio
from rankvane.policies.random import Random
from rankvane.policies.registry import SinglePolicy
from rankvane.policies.thompson import Thompson
from rankvane.simulation.labelled.play import classify, shuffled_rows
from rankvane.simulation.labelled.table import Labelled, read_labelled
from rankvane.simulation.queries.contenders import AUDIENCE, RankvaneContender
from rankvane.simulation.queries.play import play
from rankvane.simulation.queries.world import Tastes, World, default_attraction, divided_world, ranked_world
from rankvane.simulation.users import USERS

ROUNDS = 8000
# The label and the columns to drop, for tables whose label is not simply their last column.
_LAYOUTS: dict[str, tuple[str | None, list[str]]] = {"covertype": (None, ["Id"]), "mushroom": ("1", [])}
PORTFOLIO: dict[str, SinglePolicy] = {
    "thompson": Thompson(),
    "wide": Thompson(exploration=0.3),
    "epsilon": EpsilonGreedy(epsilon=0.3),
    "incoming": Incoming(),
    "random": Random(),
}


def _mistakes(data: Labelled, seed: int) -> list[float]:
    rows = shuffled_rows(data, ROUNDS, seed)
    theirs = [vowpal.mistakes(data, rows, name, cost, seed) for name in vowpal.EXPLORERS for cost in vowpal.MISS_COSTS]
    return [classify(data, Thompson("glm"), rows, seed).lost, *theirs]


def mistakes(rounds: int, folder: Path | None) -> list[Result]:
    if folder is None:
        return [Result("skipped", "pass --data with a folder of labelled tables")]
    results, ratios = [], []
    with ProcessPoolExecutor() as pool:
        for file in sorted(folder.iterdir()):
            name = file.name.partition(".")[0]
            data = read_labelled(file, *_LAYOUTS.get(name, (None, [])))
            ours, *theirs = np.mean(
                list(pool.map(_mistakes, [data] * rounds, range(FIRST_SEED, FIRST_SEED + rounds))), axis=0
            )
            best = list(vowpal.EXPLORERS)[int(np.argmin(theirs)) // len(vowpal.MISS_COSTS)]
            ratios.append(ours / min(theirs))
            measured = f"{ours:,.0f} against {min(theirs):,.0f} ({best}): {ratios[-1]:.2f}x"
            results.append(Result(f"mistakes on {name}", measured, "fewer", ratios[-1] < 1))
    mean = float(np.exp(np.log(ratios).mean()))
    return [*results, Result("geometric mean", f"{mean:.2f}x", "at most 0.6x", mean <= 0.6)]


def _world(queries: int, seed: int) -> World:
    rng = np.random.default_rng(seed)
    return ranked_world(default_attraction(queries, 20, rng), 0.8, 10, rng)


def _segmented(queries: int, audiences: int, tastes: Tastes, seed: int) -> list[float]:
    world = divided_world(_world(queries, seed), audiences, np.random.default_rng(seed), tastes)
    rankers = [RankvaneContender(Thompson(), world, seed, fields) for fields in ([AUDIENCE], [])]
    return [play(world, USERS["position"], ranker, 60_000, seed).lost for ranker in rankers]


def _portfolio_regret(seed: int) -> Floats:
    """After each search, against each policy run alone."""
    world = _world(50, seed)
    mixed, *alone = (
        play(world, USERS["position"], RankvaneContender(policy, world, seed), 160_000, seed).earned.cumsum()
        for policy in (Portfolio(PORTFOLIO), *PORTFOLIO.values())
    )
    regret: Floats = max(alone, key=lambda earned: earned[-1]) - mixed
    return regret


def _without_features(queries: int, seed: int) -> float:
    world = _world(queries, seed)
    score = play(world, USERS["position"], RankvaneContender(Thompson("glm"), world, seed), 30_000, seed)
    return float(score.earned.sum() / score.incoming.sum() - 1)


def run(rounds: int) -> list[Result]:
    results, seeds = [], range(FIRST_SEED, FIRST_SEED + rounds)
    cases: list[tuple[int, int, Tastes]] = [(10, 2, "opposite"), (50, 2, "opposite"), (500, 2, "opposite")]
    cases += [(10, 2, "same"), (50, 20, "same"), (500, 2, "same")]
    with ProcessPoolExecutor() as pool:
        segmented = [[pool.submit(_segmented, *case, seed) for seed in seeds] for case in cases]
        plain = {count: [pool.submit(_without_features, count, seed) for seed in seeds] for count in (50, 50_000)}
        regret = np.mean(list(pool.map(_portfolio_regret, seeds)), axis=0)
        for (queries, audiences, tastes), runs in zip(cases, segmented, strict=True):
            ours, pooled = np.mean([each.result() for each in runs], axis=0)
            target = 0.5 if tastes == "opposite" else 1.1
            what = f"clicks lost: {queries} queries, {audiences} segments, {tastes} tastes"
            measured = f"{ours:,.0f} against {pooled:,.0f} unsegmented: {ours / pooled:.2f}x"
            results.append(Result(what, measured, f"at most {target}x", ours <= target * pooled))
        for queries, lifts in plain.items():
            lift = float(np.mean([each.result() for each in lifts]))
            results.append(
                Result(f"glm's lift with no features, {queries:,} queries", f"{lift:+.1%}", "above -2%", lift > -0.02)
            )
    searches = np.array([10_000, 20_000, 40_000, 80_000, 160_000])
    power = np.polyfit(np.log(searches), np.log(np.maximum(regret[searches - 1], 1)), 1)[0]
    measured = ", ".join(f"{each:,.0f}" for each in regret[searches - 1]) + f": T^{power:.2f}"
    return [*results, Result("portfolio's regret at 10,000 to 160,000", measured, "at most T^0.5", power <= 0.5)]
