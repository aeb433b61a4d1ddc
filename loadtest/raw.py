"""Rankers on raw, long-tailed features, against the same rankers on features that are scaled within each query."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from loadtest.ranking import FIRST_SEED, RANKERS
from loadtest.results import Result
from rankvane.arrays import Floats
from rankvane.policies.rankers.base import Ranker
from rankvane.simulation.letor.files import Judged, JudgedQuery, read_letor
from rankvane.simulation.letor.play import GRADED_USERS, LetorProtocol, joined, learn_to_rank

_FEATURES, _FACTORS, _QUERIES, _FOLDS = 136, 12, 400, 4
# The shares of documents below each grade, as skewed as in web search.
_GRADES = (0.52, 0.84, 0.97, 0.99)
_PROTOCOL = LetorProtocol(GRADED_USERS["navigational"], impressions=6000)
_NAMES = ("pdgd", "ridge", "dbgd", "mgd", "cps")


def run(rounds: int, data: Path | None) -> Iterator[Result]:
    """Play a made-up set, and the files of MSLR-WEB in `data`/mslr if there are any."""
    sets: dict[str, Callable[[int], Judged]] = {"made up": partial(web_search, queries=_QUERIES)}
    if data and (files := sorted(data.glob("mslr/*"))):
        mslr = joined(read_letor(files))
        sets["mslr"] = lambda seed: mslr
    seeds = range(FIRST_SEED, FIRST_SEED + _FOLDS * rounds)
    for (label, judged), name in product(sets.items(), _NAMES):
        ranker = RANKERS[name]
        scaled, raw, from_rank = (
            np.mean([one_run(each, judged(seed), scales, seed) for seed in seeds], axis=0)
            for each, scales in ((ranker, True), (ranker, False), (replace(ranker, weights=None), False))
        )
        target = f"within 0.02 of {scaled[0]:.3f}, {scaled[1]:.0f}"
        yield Result(f"{label}, {name}", f"{raw[0]:.3f}, {raw[1]:.0f}", target, raw[0] >= scaled[0] - 0.02)
        yield Result("  from a random incoming order", f"{from_rank[0]:.3f}, {from_rank[1]:.0f}")


def one_run(ranker: Ranker, judged: Judged, scaled: bool, seed: int) -> tuple[float, float]:
    """Return offline NDCG@10 on the quarter of the queries that the seed holds back, and the online score."""
    held_back = np.random.default_rng(seed // _FOLDS).permutation(len(judged.queries)) % _FOLDS == seed % _FOLDS
    training, test = (
        Judged(judged.names, [judged.queries[at] for at in np.flatnonzero(part)]) for part in (~held_back, held_back)
    )
    curves = learn_to_rank(ranker, training, test, _PROTOCOL._replace(scaled=scaled), seed)
    return float(curves.offline[-1]), curves.online


def web_search(seed: int, queries: int) -> Judged:
    """Return queries of 60 to 140 documents. The seed also picks what each feature measures, and its tail and units."""
    rng = np.random.default_rng(seed)
    # Features come in families, as those of one field do, and half of the families say nothing about relevance.
    family, kind = rng.integers(_FACTORS, size=_FEATURES), rng.choice(5, _FEATURES, p=(0.3, 0.25, 0.2, 0.1, 0.15))
    worth = rng.uniform(0.3, 1, _FACTORS) * (np.arange(_FACTORS) % 2)
    blur, tail = rng.uniform(0.2, 1.2, _FEATURES), rng.uniform(0.7, 2, _FEATURES)
    units, drift = 10 ** rng.uniform(-3, 4, _FEATURES), rng.uniform(0, 2, _FEATURES) * (kind > 0)
    sizes = rng.integers(60, 141, queries)
    factors = rng.standard_normal((sizes.sum(), _FACTORS))
    relevance = factors @ worth / np.linalg.norm(worth) + rng.standard_normal(len(factors))
    grades = np.quantile(relevance, _GRADES).searchsorted(relevance)
    normal = (factors[:, family] + blur * rng.standard_normal((len(factors), _FEATURES))) / np.hypot(1, blur)
    by_query = np.exp(drift * rng.standard_normal((queries, _FACTORS))[:, family]).repeat(sizes, axis=0)
    features = np.choose(kind, _shapes(normal, tail)) * units * by_query
    ends = sizes.cumsum()[:-1]
    names = [str(at + 1) for at in range(_FEATURES)]
    return Judged(names, list(map(JudgedQuery, np.split(features, ends), np.split(grades, ends))))


def _shapes(normal: Floats, tail: Floats) -> list[Floats]:
    """Return the values as a bounded score, a count, a log-normal, a Pareto, and a count that is mostly zero."""
    share = 1 / (1 + np.exp(-1.7 * normal))
    log_normal = np.exp(tail * normal)
    return [share, np.floor(2 * np.exp(normal)), log_normal, (1 - share) ** -tail, np.floor(log_normal**2 / 20**tail)]
