"""The default policy on two real shops' queries, beside sorting by clicks."""

from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np

from loadtest.baselines.click_sort import ClickSort
from loadtest.results import Result
from loadtest.sharing.runs import seeds
from rankvane.contract.settings import default_settings
from rankvane.simulation.shop.files import is_shop, read_shop
from rankvane.simulation.shop.play import ShopContender, play_shop
from rankvane.simulation.shop.report import gains

SHOPS = "games", "hardware"
RANKERS = "sort by clicks", "ids alone", "with score"
_LEAST_GAINS = {
    ("games", "ids alone"): {"new": 0.11, "rare": 0.13},
    ("hardware", "ids alone"): {"rare": 0.15},
    ("hardware", "with score"): {"rare": 0.17},
}


def shop_gains(folder: Path, ranker: str, seed: int, searches: int | None = None) -> dict[str, float | None]:
    """Play one of `RANKERS` on a shop, or on its first `searches`, and return its gain in each group of searches."""
    if ranker not in RANKERS:
        raise ValueError(f"the rankers are {RANKERS}")
    shop = read_shop(folder, with_scores=ranker == "with score")
    shop = shop._replace(searches=shop.searches[:searches])
    contender = ClickSort(shop) if ranker == "sort by clicks" else ShopContender(default_settings().policy, shop, seed)
    return gains(play_shop(shop, contender, seed), shop.earlier_searches())


def run(rounds: int, data: Path | None, only: str = "") -> Iterator[Result]:
    """Report each ranker's mean gains in each shop."""
    folder = data and next((each for each in (data / "shops", data) if all(is_shop(each / s) for s in SHOPS)), None)
    if not folder:
        yield Result("skipped", "pass --data with the folder that has shops/games and shops/hardware")
        return
    with ProcessPoolExecutor() as pool:
        cells = {
            (shop, ranker): [pool.submit(shop_gains, folder / shop, ranker, seed) for seed in seeds(rounds)]
            for shop, ranker in product(SHOPS, RANKERS)
            if only in f"{shop}, {ranker}"
        }
        for cell, futures in cells.items():
            runs, least = [each.result() for each in futures], _LEAST_GAINS.get(cell, {})
            means = {group: float(np.array([each[group] for each in runs], float).mean()) for group in runs[0]}
            yield Result(
                f"gain: {', '.join(cell)}",
                ", ".join(f"{group} {gain:+.1%}" for group, gain in means.items()),
                ", ".join(f"{group} {gain:.0%}" for group, gain in least.items()),
                all(means[group] >= gain for group, gain in least.items()) if least else None,
            )
