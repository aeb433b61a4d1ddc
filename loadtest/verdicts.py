"""How often experiments name a false winner, and how many searches each method needs for the right one."""

from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import product
from pathlib import Path
from statistics import median

import numpy as np

from loadtest.results import Result
from rankvane.arrays import Floats, Ints
from rankvane.contract.messages import CLICK
from rankvane.experiments.design import Method
from rankvane.simulation.letor.files import read_letor
from rankvane.simulation.planning.crowd import simulated_crowd
from rankvane.simulation.planning.plan import METHODS
from rankvane.simulation.planning.trials import Searches, run_trial
from rankvane.simulation.users import PositionBased

NULL_RUNS, NULL_SEARCHES, NULL_BATCH = 1000, 10_000, 200
PAIRS, POWER_RUNS, MOST_SEARCHES = 8, 20, 3_000_000
CROWDS = "ordinary users", "a robot", "lasting tastes"
_CANDIDATES = 20
_LEAST_LIFT = 0.02
_ATTRACTION = np.array([0.05, 0.5, 0.95])
_USER = PositionBased()
_CROWD = simulated_crowd(np.random.default_rng(0))
_SKIPPED = [Result("skipped", "pass --data with the folder that has a folder of LETOR files for each data set")]


@cache
def _data(folder: Path) -> tuple[Floats, Ints, Ints]:
    """Features scaled within each query, grades and sizes. A query has a random 20 of its documents at most."""
    queries = [query for part in read_letor(sorted(folder.glob("S*"))) for query in part.queries]
    features = np.zeros((len(queries), _CANDIDATES, queries[0].features.shape[1]))
    grades, rng = np.full(features.shape[:2], -1), np.random.default_rng(0)
    for row, (raw, judged) in enumerate(queries):
        kept = rng.permutation(len(judged))[:_CANDIDATES]
        features[row, : len(kept)] = ((raw - raw.min(0)) / np.maximum(np.ptp(raw, axis=0), 1e-9))[kept]
        grades[row, : len(kept)] = judged[kept]
    return features, grades, (grades >= 0).sum(axis=1)


def _ranker(folder: Path, rng: np.random.Generator) -> Floats:
    """The scores of a least-squares fit to the grades, on one to eight features."""
    features, grades, _ = _data(folder)
    chosen = features[..., rng.choice(features.shape[2], rng.integers(1, 9), replace=False)]
    centred = chosen[grades >= 0] - chosen[grades >= 0].mean(axis=0)
    scores: Floats = np.where(grades >= 0, chosen @ np.linalg.lstsq(centred, grades[grades >= 0])[0], -np.inf)
    return scores


def _searches(folder: Path, scores: Floats) -> Searches:
    _, grades, sizes = _data(folder)
    return Searches((-scores).argsort(kind="stable"), _ATTRACTION[grades] * (grades >= 0), sizes)


def _names_a_winner(folder: Path, method: Method, crowd: str, seed: int) -> bool:
    """Both arms are one ranker, each with noise of its own in every search. Equal lists would earn no credit."""
    rng = np.random.default_rng(seed)
    scores = _ranker(folder, rng)
    base, noise = _searches(folder, scores[None]), scores[np.isfinite(scores)].std() + 1e-9
    people, eagerness = _CROWD.traffic(NULL_SEARCHES, rng)
    tastes = rng.choice([-0.8, 0.8], people.max() + 1) * (crowd == "lasting tastes")
    if crowd == "a robot":
        robot = rng.random(len(people)) < 0.2
        people[robot], eagerness[robot], tastes[0] = 0, 2, 1

    def searches_at(at: slice) -> Searches:
        queries = rng.integers(len(scores), size=NULL_BATCH)
        orders = (noise * rng.standard_normal((2, NULL_BATCH, _CANDIDATES)) - scores[queries]).argsort()
        first, second = orders.argsort()
        liking = 1 + tastes[people[at], None] * np.sign(first - second)
        return Searches(
            orders, np.minimum(base.attraction[queries] * eagerness[at, None] * liking, 1), base.sizes[queries]
        )

    looks = range(NULL_BATCH, NULL_SEARCHES + 1, NULL_BATCH)
    return any(each.winner(CLICK) is not None for each in run_trial(method, people, searches_at, looks, _USER, rng))


def false_winners(data: Path | None) -> list[Result]:
    if not (data and (data / "mq2008").is_dir()):
        return _SKIPPED
    results = []
    with ProcessPoolExecutor() as pool:
        for method, crowd in product(METHODS, CROWDS):
            named = sum(
                pool.map(partial(_names_a_winner, data / "mq2008", method, crowd), range(NULL_RUNS), chunksize=50)
            )
            results.append(Result(f"{method}, {crowd}", f"{named} of {NULL_RUNS:,}", "5%", named <= NULL_RUNS / 20))
    return results


def _pair(folder: Path, rng: np.random.Generator) -> Searches:
    """The second ranker earns at least 2% more clicks."""
    while True:
        pair = _searches(folder, np.array([_ranker(folder, rng), _ranker(folder, rng)]))
        first, second = pair.clicks(_USER)
        if second / first - 1 >= _LEAST_LIFT:
            return pair


def _searches_until_right(pair: Searches, method: Method, seed: int) -> float:
    """Infinite for a wrong verdict, or for none. Looks come every 3% or so."""
    rng = np.random.default_rng(seed)
    people, eagerness = _CROWD.traffic(MOST_SEARCHES if method == "ab" else MOST_SEARCHES // 10, rng)
    looks = np.unique(np.geomspace(100, len(people), 300).astype(int)).tolist()

    def searches_at(at: slice) -> Searches:
        return pair.take(rng.integers(len(pair.sizes), size=len(people[at])), eagerness[at])

    for searches, standings in zip(looks, run_trial(method, people, searches_at, looks, _USER, rng), strict=True):
        if (winner := standings.winner(CLICK)) is not None:
            return searches if winner == 1 else np.inf
    return np.inf


def searches_needed(data: Path | None) -> list[Result]:
    if not (data and (data / "mq2008").is_dir()):
        return _SKIPPED
    results, rng = [], np.random.default_rng(100_000)
    savings: dict[Method, list[float]] = {method: [] for method in METHODS[1:]}
    with ProcessPoolExecutor() as pool:
        for folder, _ in product(sorted(path for path in data.iterdir() if path.is_dir()), range(PAIRS)):
            pair = _pair(folder, rng)
            needed = {
                method: sorted(pool.map(partial(_searches_until_right, pair, method), range(POWER_RUNS)))[
                    POWER_RUNS * 4 // 5 - 1
                ]
                for method in METHODS
            }
            for method, each in savings.items():
                each.append(min(needed["ab"], MOST_SEARCHES) / needed[method])
            first, second = pair.clicks(_USER)
            counts = ", ".join(f"{method} {searches:,.0f}" for method, searches in needed.items())
            results.append(Result(f"{folder.name}, {second / first - 1:+.1%}", counts))
    for method, each in savings.items():
        measured = f"{median(each):.1f}x ({min(each):.1f} to {max(each):.1f})"
        results.append(Result(f"A/B's searches over {method}'s, median", measured, "20x", median(each) >= 20))
    return results
