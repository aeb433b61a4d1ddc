"""People's clicks in each case, against its clean twin and against the caller's order."""

from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from functools import cache
from itertools import product

import numpy as np

from loadtest.results import Result
from loadtest.traffic.cases import CASES, INCOMPARABLE
from loadtest.traffic.site import Site, play
from rankvane.arrays import Floats

# Busy is 60 searches a minute, and quiet is two.
SITES = [Site(rate, shown, *pace) for pace, rate, shown in product([(180, 180), (40, 1200)], (0.3, 0.03), (10, 1))]
# The defaults were tuned on lower seeds.
FIRST_SEED = 100_000
_LEAST_OF_TWIN = 0.98


def _one_run(name: str, site: Site, seed: int, twin: bool) -> Floats:
    lifts, offline = play(site, CASES[name], seed, twin)
    return np.append(lifts, offline.summary.events.get("confirmed", 0))


def run(rounds: int, only: str = "", first_seed: int = FIRST_SEED) -> Iterator[Result]:
    with ProcessPoolExecutor() as pool:

        @cache
        def runs(name: str, twin: bool) -> list[list[Future[Floats]]]:
            seeds = range(first_seed, first_seed + rounds)
            return [[pool.submit(_one_run, name, site, seed, twin) for seed in seeds] for site in SITES]

        # Cases with nothing to share with their twin all have the same one.
        pairs = {
            name: (runs(name, False), runs(name if case.twin or case.from_start else "sale", True))
            for name, case in CASES.items()
            if only in name
        }
        for name, pair in pairs.items():
            case, twin = (np.array([[each.result() for each in site] for site in side]) for side in pair)
            yield _result(name, case[..., :2].mean(axis=1), twin[..., :2].mean(axis=1), int(case[..., 2].sum()))


def _result(name: str, case: Floats, twin: Floats, confirmed: int) -> Result:
    """Each array has a row for each site, with its lifts during the case and after it."""
    ratios = (case / twin)[:, ~np.array(INCOMPARABLE.get(name, [False, False]))]
    of_twin = f"{ratios.mean():.3f} of the twin, {ratios.min():.3f} at worst; " if ratios.size else ""
    measured = f"{of_twin}{case.mean():.2f}x the caller, {case.min():.3f} at worst; {confirmed} confirmed"
    met = ratios.min(initial=1) >= _LEAST_OF_TWIN and case.min() >= 1 and not confirmed
    return Result(name, measured, f"{_LEAST_OF_TWIN} of the twin", met)
