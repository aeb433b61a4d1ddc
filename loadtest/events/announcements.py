"""What an announcement costs when nothing has changed."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from loadtest.results import Result
from rankvane.contract.messages import Candidate, Id, SelectRequest
from rankvane.contract.settings import Events, Settings
from rankvane.policies.thompson import Thompson
from rankvane.simulation.offline import Offline
from rankvane.simulation.queries.world import RANKINGS, default_attraction, ranked_world
from rankvane.simulation.users import PositionBased, expected_clicks

_QUERIES, _SEARCHES_A_ROUND = 8, 20
_ROUNDS_BEFORE, _ROUNDS_AFTER, _ROUND_S = 100, 10, 60


def clicks_after(candidates: int, shown: int, seed: int, announced: bool) -> float:
    """Return the expected clicks of each query's next 200 searches, after 2,000."""
    rng, user = np.random.default_rng(seed), PositionBased()
    attraction = ranked_world(default_attraction(_QUERIES, candidates, rng), RANKINGS["good"], shown, rng).attraction
    offline, queries = Offline(Settings(Thompson(), holdout=0, events=Events()), seed), np.arange(_QUERIES)
    lists: list[list[Id | Candidate]] = [[f"{query}.{at}" for at in range(candidates)] for query in queries]
    queries, earned = queries.repeat(_SEARCHES_A_ROUND), []
    for number in range(_ROUNDS_BEFORE + _ROUNDS_AFTER):
        now_s = (number + 1) * _ROUND_S
        for query in range(_QUERIES * (announced and number == _ROUNDS_BEFORE)):
            offline.announce(f"topic{query}x", now_s)
        requests = [
            SelectRequest(lists[each], f"topic{each}x", shown, user=f"{number}.{at}") for at, each in enumerate(queries)
        ]
        orders = np.array(offline.select(requests, now_s))
        pages = attraction[queries[:, None], orders]
        offline.click(orders, user.click(pages, rng))
        earned.append(expected_clicks(user, pages).sum())
    return float(sum(earned[_ROUNDS_BEFORE:]))


def run(rounds: int) -> Iterator[Result]:
    for candidates, shown in product((8, 20), (1, 10)):
        told, left = (
            sum(clicks_after(candidates, min(shown, candidates), seed, each) for seed in range(rounds))
            for each in (True, False)
        )
        yield Result(
            f"{candidates} candidates, {min(shown, candidates)} shown",
            f"{1 - told / left:.1%} of the next 200 searches' clicks",
        )
