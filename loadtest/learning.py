"""Clicks lost against the ideal order: the default policy and the Thompson baselines, on the same searches."""

from concurrent.futures import ProcessPoolExecutor
from itertools import product

import numpy as np

from loadtest.baselines.informed import InformedBandit
from loadtest.baselines.thompson import TextbookThompson
from loadtest.results import Result
from rankvane.arrays import Floats
from rankvane.policies.thompson import Thompson
from rankvane.simulation.queries.contenders import RankvaneContender
from rankvane.simulation.queries.play import play
from rankvane.simulation.queries.world import RANKINGS, default_attraction, ranked_world
from rankvane.simulation.users import USERS

SEARCHES, CANDIDATES, SHOWN = 60_000, 20, 10
# The defaults were tuned on lower seeds.
FIRST_SEED = 100_000


def _one_run(queries: int, ranking: str, user_name: str, seed: int) -> Floats:
    rng = np.random.default_rng(seed)
    world = ranked_world(default_attraction(queries, CANDIDATES, rng), RANKINGS[ranking], SHOWN, rng)
    user = USERS[user_name]
    bias = user.examination(world.attraction[:, :SHOWN]).mean(axis=0)
    ours, *others = (
        play(world, user, ranker, SEARCHES, seed)
        for ranker in (
            RankvaneContender(Thompson(), world, seed),
            TextbookThompson(world, np.ones(SHOWN), seed),
            TextbookThompson(world, bias, seed),
            InformedBandit(world, user.examination(-np.sort(-world.attraction)[:, :SHOWN]).mean(axis=0)),
        )
    )
    early = slice(SEARCHES // 20)
    early_gain = (ours.earned - ours.incoming)[early].sum() / ours.ideal[early].sum()
    return np.array([ours.lost, *(score.lost for score in others), (ours.ideal - ours.incoming).sum(), early_gain])


def run(rounds: int) -> list[Result]:
    results = []
    with ProcessPoolExecutor() as pool:
        cells = {
            cell: [pool.submit(_one_run, *cell, FIRST_SEED + seed) for seed in range(rounds)]
            for cell in product((50, 500, 5000), RANKINGS, USERS)
        }
        for (queries, ranking, user), runs in cells.items():
            ours, textbook, aware, informed, alone, early = np.mean([each.result() for each in runs], axis=0)
            best = min(textbook, aware)
            target = 0.75 if (queries, ranking) == (5000, "poor") else 0.5
            measured = (
                f"{ours:,.0f} = {ours / best:.2f}x; textbook {textbook:,.0f}, aware {aware:,.0f}, "
                f"informed {informed / best:.2f}x, alone {alone:,.0f}, early {early:+.1%}"
            )
            met = ours <= target * best and ours < alone and early >= -0.02
            results.append(Result(f"{queries:,} queries, {ranking}, {user}", measured, f"{target}x", met))
    return results
