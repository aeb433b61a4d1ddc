"""Play a shop's searches against a ranker and keep the score."""

from collections.abc import Callable

import numpy as np

from rankvane.arrays import Flags, Ints
from rankvane.contract.messages import Candidate, Id, SelectRequest
from rankvane.contract.settings import DEFAULT_COUNT_DELAY_S, Events, Settings
from rankvane.policies.portfolio import AnyPolicy
from rankvane.simulation.offline import Offline
from rankvane.simulation.queries.contenders import Contender
from rankvane.simulation.queries.play import Score
from rankvane.simulation.shop.world import Shop, ShopQuery
from rankvane.simulation.users import PositionBased, expected_clicks

SHOWN = 10
SEARCHES_PER_ROUND = 20
# A round is counted and settled just as the next begins, whatever the shop's own pace was.
ROUND_S = DEFAULT_COUNT_DELAY_S
_LONGEST_RETENTION_DAYS = 3650


class ShopContender:
    """This contender sends a shop's searches to `Offline`, each from a new person."""

    def __init__(self, policy: AnyPolicy, shop: Shop, seed: int, shown: int = SHOWN) -> None:
        # The clock is made up, so neither the event detector nor retention may act on it.
        settings = Settings(
            policy, click_window_s=ROUND_S, retention_days=_LONGEST_RETENTION_DAYS, holdout=0, events=Events("off")
        )
        self.offline = Offline(settings, seed)
        self._queries = [(query.text, _candidates(query)) for query in shop.queries]
        self._shown = shown
        self._people = 0

    def rank(self, queries: Ints, now_s: float) -> Ints:
        """Return what the policy shows for each search, padded with -1 where a query has too few candidates."""
        orders = self.offline.select(list(map(self._request, queries.tolist())), now_s)
        return np.array([order + [-1] * (self._shown - len(order)) for order in orders])

    def observe(self, queries: Ints, orders: Ints, clicks: Flags) -> None:
        """Report the clicks of the latest round to the policy."""
        self.offline.click(orders, clicks)

    def _request(self, query: int) -> SelectRequest:
        text, candidates = self._queries[query]
        self._people += 1
        return SelectRequest(candidates, text, self._shown, user=self._people)


def _candidates(query: ShopQuery) -> list[Id | Candidate]:
    return [*map(Candidate, query.ids, query.features)] if query.features else [*query.ids]


def play_shop(
    shop: Shop, contender: Contender, seed: int, advance: Callable[[int], None] = lambda searches: None
) -> Score:
    """Score a ranker by each search's expected clicks. The ideal order knows what that search's person wants."""
    rng, user, rounds = np.random.default_rng(seed), PositionBased(), []
    for number, start in enumerate(range(0, len(shop.searches), SEARCHES_PER_ROUND)):
        searches = shop.searches[start : start + SEARCHES_PER_ROUND]
        queries = np.array([search.query for search in searches])
        orders = contender.rank(queries, number * ROUND_S)
        shown = orders.shape[1]
        attraction = shop.attraction(searches, shown)
        page = np.take_along_axis(attraction, orders, axis=1)
        contender.observe(queries, orders, user.click(page, rng))
        rounds.append([expected_clicks(user, each[:, :shown]) for each in (page, -np.sort(-attraction), attraction)])
        advance(len(searches))
    return Score(*np.concatenate(rounds, axis=1))
