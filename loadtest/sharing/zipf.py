"""Judged queries with their features under Zipf traffic: the default policy against each that uses only a part."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import product
from pathlib import Path
from statistics import fmean, geometric_mean

import numpy as np

from loadtest.results import Result
from loadtest.sharing.runs import CANDIDATES, lone_query, lost_by_search, seeds, world_rng
from rankvane.arrays import Floats
from rankvane.policies.portfolio import AnyPolicy
from rankvane.policies.rankers.ridge import Ridge
from rankvane.policies.thompson import Thompson
from rankvane.simulation.letor.files import Judged, read_letor
from rankvane.simulation.letor.play import joined
from rankvane.simulation.queries.world import zipf_draws
from rankvane.simulation.shop.world import Shop, ShopSearch

# The feature that is BM25 over a whole document.
BM25 = {"mq2008": "25", "ohsumed": "41"}
SEARCHES = 1000, 10_000, 100_000
LEAST_DOCUMENTS = 15
ATTRACTION_BY_GRADE = np.array([0.03, 0.2, 0.5])
# Each ranker's policy, where None is the default, and whether it is sent the features.
RANKERS: dict[str, tuple[AnyPolicy | None, bool]] = {
    "default": (None, True),
    "no features": (Thompson(), False),
    "glm": (Thompson("glm"), True),
    "ridge": (Ridge(), True),
}
_MOST_IN_A_CELL, _MOST_ON_AVERAGE = 1.05, 0.8


@cache
def _judged(folder: Path) -> Judged:
    names, queries = joined(read_letor(sorted(folder.glob("S*"))))
    return Judged(names, [query for query in queries if len(query.grades) >= LEAST_DOCUMENTS])


def zipf_shop(folder: Path, searches: int, seed: int, with_features: bool = True, candidates: int = CANDIDATES) -> Shop:
    """Make a shop of a LETOR set, with each query's best documents by BM25. The seed says which queries are popular."""
    (names, judged), rng, queries = _judged(folder), world_rng(seed), []
    for number in rng.permutation(len(judged)).tolist():
        features, grades = judged[number]
        # Ties are broken at random, since a file may list the relevant documents first.
        top = np.lexsort((rng.random(len(grades)), -features[:, names.index(BM25[folder.name])]))[:candidates]
        sent = [dict(zip(names, row, strict=True)) for row in features[top].tolist()] if with_features else []
        queries.append(lone_query(number, ATTRACTION_BY_GRADE[grades[top]])._replace(features=sent))
    return Shop(queries, list(map(ShopSearch, zipf_draws(len(queries), searches, rng).tolist())))


def zipf_lost(folder: Path, ranker: str, searches: int, seed: int, candidates: int = CANDIDATES) -> Floats:
    """Return the running total of the clicks that one of `RANKERS` loses. Its start is that of any shorter run."""
    policy, with_features = RANKERS[ranker]
    return lost_by_search(zipf_shop(folder, searches, seed, with_features, candidates), seed, policy).cumsum()


def run(rounds: int, data: Path | None, only: str = "") -> Iterator[Result]:
    """Report each ranker's mean clicks lost, and the default's over the best of the others'."""
    folder = data and next((each for each in (data / "ltr", data) if all((each / s).is_dir() for s in BM25)), None)
    if not folder:
        yield Result("skipped", "pass --data with the folder that has mq2008 and ohsumed")
        return
    names, ratios = [name for name in BM25 if only in name], []
    with ProcessPoolExecutor() as pool:
        cells = {
            (name, ranker): [pool.submit(zipf_lost, folder / name, ranker, max(SEARCHES), s) for s in seeds(rounds)]
            for name, ranker in product(names, RANKERS)
        }
        for name, searches in product(names, SEARCHES):
            lost = {ranker: fmean(each.result()[searches - 1] for each in cells[name, ranker]) for ranker in RANKERS}
            ratios.append(ratio := lost["default"] / min(lost[ranker] for ranker in RANKERS if ranker != "default"))
            measured = ", ".join(f"{ranker} {each:,.0f}" for ranker, each in lost.items()) + f": {ratio:.2f}x the best"
            what = f"clicks lost: {name}, {searches:,} searches"
            yield Result(what, measured, f"at most {_MOST_IN_A_CELL}x", ratio <= _MOST_IN_A_CELL)
    if ratios:
        mean = geometric_mean(ratios)
        yield Result("geometric mean", f"{mean:.2f}x", f"at most {_MOST_ON_AVERAGE}x", mean <= _MOST_ON_AVERAGE)
