"""Queries that share document ids and nothing else. What one learns says nothing about another."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Literal

from loadtest.results import Result
from loadtest.sharing.runs import CANDIDATES, Losses, lone_query, lost_by_search, ranked_attraction, seeds, world_rng
from rankvane.simulation.queries.world import zipf_draws
from rankvane.simulation.shop.world import Shop, ShopSearch

Ids = Literal["own", "same", "catalogue"]

QUERIES, SEARCHES, CATALOGUE = 500, 20_000, 500
_CASES: dict[Ids, str] = {"same": "the same ids in the same order", "catalogue": "ids from a common catalogue"}
_MOST_OF_OWN = 1.03


def unrelated_lost(
    ids: Ids, seed: int, searches: int = SEARCHES, queries: int = QUERIES, ranking: str = "good"
) -> float:
    """Return the default policy's clicks lost. One seed gives the same attraction and traffic whatever the `ids`."""
    rng = world_rng(seed)
    made = [lone_query(*each) for each in enumerate(ranked_attraction(queries, CANDIDATES, ranking, rng))]
    asked = zipf_draws(queries, searches, rng)
    if ids == "same":
        made = [query._replace(ids=made[0].ids) for query in made]
    elif ids == "catalogue":
        made = [each._replace(ids=list(map(str, rng.choice(CATALOGUE, CANDIDATES, replace=False)))) for each in made]
    return float(lost_by_search(Shop(made, list(map(ShopSearch, asked.tolist()))), seed).sum())


def run(rounds: int) -> Iterator[Result]:
    """Report the mean clicks lost with shared ids, against the same world with ids of their own."""
    with ProcessPoolExecutor() as pool:
        kinds: list[Ids] = ["own", *_CASES]
        cells = {ids: [pool.submit(unrelated_lost, ids, seed) for seed in seeds(rounds)] for ids in kinds}
        for ids, what in _CASES.items():
            pairs = zip(cells[ids], cells["own"], strict=True)
            losses = Losses.mean([Losses(shared.result(), own.result()) for shared, own in pairs])
            yield Result(f"clicks lost: {what}", str(losses), f"at most {_MOST_OF_OWN}x", losses.ratio <= _MOST_OF_OWN)
