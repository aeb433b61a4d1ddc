"""Queries that look alike: ten spellings that should pool their clicks, and a pair that must not."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product

import numpy as np

from loadtest.results import Result
from loadtest.sharing.runs import CANDIDATES, Losses, lone_query, lost_by_search, ranked_attraction, seeds, world_rng
from rankvane.simulation.queries.world import zipf_draws
from rankvane.simulation.shop.world import Shop, ShopQuery, ShopSearch

SPELLINGS = (
    *("running shoes", "running shoe", "shoes running", "shoes for running", "runningshoes"),
    *("runing shoes", "running sheos", "runnig shoe", "running shose", "trainers"),
)
SEARCHES = 3000
# Among others, the queries under test get a quarter of the traffic.
OTHER_QUERIES, OTHERS_PER_SEARCH = 200, 3
# The engine's next few results, which a spelling may bring in place of the usual ones.
_SPARE_CANDIDATES = 5
# The spread, in places, of the noise that reorders a spelling's list.
_JITTER = 1.5
_MOST_OF_ONE_QUERY = 1.5


def spellings_lost(
    seed: int, varied: bool = False, among_others: bool = False, searches: int = SEARCHES, ranking: str = "good"
) -> Losses:
    """Split `searches` evenly among ten spellings. The control sends them all to the first, with its list.

    With `varied`, each other spelling has its list a little reordered, and one or two results replaced.
    """
    rng = world_rng(seed)
    # The engine's noise is scaled to the spread of all that it ranks, so it ranks more than one query.
    attraction = ranked_attraction(OTHER_QUERIES, CANDIDATES + _SPARE_CANDIDATES, ranking, rng)[0]
    usual = np.arange(CANDIDATES)
    lists = [usual, *(_varied_list(rng) if varied else usual for _ in SPELLINGS[1:])]
    queries = [
        ShopQuery(text, [f"shoe-{index}" for index in indexes], attraction[indexes])
        for text, indexes in zip(SPELLINGS, lists, strict=True)
    ]
    lost = partial(_lost, seed=seed, among_others=among_others, searches=searches, ranking=ranking)
    return Losses(lost(queries), lost(queries[:1] * len(queries)))


def opposites_lost(seed: int, among_others: bool = False, searches: int = SEARCHES, ranking: str = "good") -> Losses:
    """Split `searches` between "iphone" and "iphone case", which have one list and opposite clicks.

    In the control, the second has a word and documents of its own.
    """
    attraction = ranked_attraction(OTHER_QUERIES, CANDIDATES, ranking, world_rng(seed))[0]
    opposite = np.sort(attraction)[::-1][attraction.argsort().argsort()]
    phone = ShopQuery("iphone", [f"phone-{index}" for index in range(CANDIDATES)], attraction)
    apart = ShopQuery("wallet", [f"wallet-{index}" for index in range(CANDIDATES)], opposite)
    lost = partial(_lost, seed=seed, among_others=among_others, searches=searches, ranking=ranking)
    return Losses(lost([phone, ShopQuery("iphone case", phone.ids, opposite)]), lost([phone, apart]))


def _varied_list(rng: np.random.Generator) -> list[int]:
    indexes = (np.arange(CANDIDATES) + _JITTER * rng.standard_normal(CANDIDATES)).argsort()
    replaced = rng.choice(CANDIDATES, rng.integers(1, 3), replace=False)
    indexes[replaced] = CANDIDATES + rng.choice(_SPARE_CANDIDATES, len(replaced), replace=False)
    return list(map(int, indexes))


def _lost(queries: Sequence[ShopQuery], seed: int, among_others: bool, searches: int, ranking: str) -> float:
    """Return the clicks lost in the searches of these queries alone. One seed gives the same traffic every time."""
    rng = np.random.default_rng([seed, 2])
    asked = rng.integers(len(queries), size=searches)
    others = [lone_query(*each) for each in enumerate(ranked_attraction(OTHER_QUERIES, CANDIDATES, ranking, rng))]
    if among_others:
        of_others = len(queries) + zipf_draws(OTHER_QUERIES, OTHERS_PER_SEARCH * searches, rng)
        asked = rng.permutation(np.append(asked, of_others))
    shop = Shop([*queries, *others], list(map(ShopSearch, asked.tolist())))
    return float(lost_by_search(shop, seed)[asked < len(queries)].sum())


def run(rounds: int, only: str = "") -> Iterator[Result]:
    """Report the mean clicks lost in each case, against its control."""
    company, lists = {"alone": False, "among others": True}, {"identical lists": False, "varied lists": True}
    cases = {
        f"ten spellings, {kind}, {where}": partial(spellings_lost, varied=lists[kind], among_others=company[where])
        for kind, where in product(lists, company)
    } | {f"opposite pair, {where}": partial(opposites_lost, among_others=company[where]) for where in company}
    with ProcessPoolExecutor() as pool:
        cells = {name: pool.map(case, seeds(rounds)) for name, case in cases.items() if only in name}
        for name, runs in cells.items():
            losses = Losses.mean(list(runs))
            result = Result(f"clicks lost: {name}", str(losses))
            if cases[name].func is spellings_lost:
                result = result._replace(
                    target=f"at most {_MOST_OF_ONE_QUERY}x", met=losses.ratio <= _MOST_OF_ONE_QUERY
                )
            yield result
