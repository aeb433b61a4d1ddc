"""Learning across queries, through the server's own code on a virtual clock."""

import itertools

import numpy as np
import pytest

from loadtest.sharing.runs import Losses
from loadtest.sharing.spellings import spellings_lost
from rankvane.contract.messages import Candidate, SelectRequest
from rankvane.models.sharing import retention
from rankvane.models.state import MEMBERS, POOLS, PROFILES, SOLE_SEARCHERS
from rankvane.policies.sharing.features import standardised
from rankvane.policies.sharing.pools import MOST_POOLED, POOLED, summed
from tests.support.simulated import offline

SHOES = [f"shoe-{at}" for at in range(12)]
people = itertools.count(1)


def search(surface, rng, searches, now_s=0, user=None, k=10):
    """Each search is a query, its candidates, and the click rate of those that do not have the usual 0.03."""
    requests = [SelectRequest(candidates, query, k, user=user or next(people)) for query, candidates, _ in searches]
    for row, (order, (_, candidates, rates)) in enumerate(zip(surface.select(requests, now_s), searches, strict=True)):
        for position, index in enumerate(order, 1):
            name = getattr(candidates[index], "id", candidates[index])
            if rng.random() < rates.get(name, 0.03) / position:
                surface.reward(row, index)


def best(surface, query, candidates, now_s=0, **request):
    [order] = surface.select([SelectRequest(candidates, query, **request)], now_s, explore=False)
    return [getattr(candidates[index], "id", candidates[index]) for index in order]


def shop(rng, number, star="star"):
    """A query of its own words and results, but for one that it shares, which comes seventh."""
    candidates = [f"{number}-{at}" for at in rng.permutation(12)]
    return f"q{number}", [*candidates[:6], star, *candidates[6:]]


@pytest.mark.parametrize("policy", ["thompson", "ucb", "epsilon_greedy"])
def test_other_spellings_are_right_before_anyone_searches_them(policy):
    surface, rng = offline(policy), np.random.default_rng(0)
    for _ in range(10):
        search(surface, rng, [("running shoes", SHOES, {"shoe-7": 0.6})] * 40)
    reordered = [*SHOES[1:], SHOES[0]]
    for query, candidates in [("running shoe", SHOES), ("shoes running", reordered), ("運動靴", SHOES)]:
        assert best(surface, query, candidates)[0] == "shoe-7", query
    assert best(surface, "running shoe", SHOES[5:], offset=5)[0] == "shoe-7"
    assert best(surface, "running shoe", list("abcdefgh")) == list("abcdefgh")


def test_clicks_that_come_late_are_shared_too():
    surface, rng = offline("thompson"), np.random.default_rng(0)
    search(surface, rng, [("lamp", list("abc"), {"a": 0.5})] * 100)
    orders = surface.select([SelectRequest(SHOES, "running shoes", user=next(people)) for _ in range(50)], 0)
    for row in range(len(orders)):
        surface.reward(row, 5, after_s=60)
    assert best(surface, "running shoe", SHOES, now_s=1)[0] != "shoe-5"
    assert best(surface, "running shoe", SHOES, now_s=61)[0] == "shoe-5"


def test_ten_spellings_lose_less_than_twice_the_clicks_of_one():
    assert Losses.mean([spellings_lost(seed, varied=True, searches=1000) for seed in range(3)]).ratio < 2


def test_queries_part_when_their_clicks_disagree():
    surface, rng = offline("thompson"), np.random.default_rng(0)
    phones, cases = ("iphone", SHOES, {"shoe-2": 0.6}), ("iphone case", SHOES, {"shoe-8": 0.6})
    for _ in range(10):
        search(surface, rng, [phones] * 100)
    for _ in range(10):
        search(surface, rng, [phones] * 20 + [cases] * 15)
    firsts = [best(surface, query, SHOES)[0] for query in ("iphone", "iphone case", "iphones", "case, iphone")]
    assert firsts == ["shoe-2", "shoe-8", "shoe-2", "shoe-8"]


def test_a_best_seller_is_found_once_and_unrelated_clicks_move_nothing():
    rng = np.random.default_rng(0)
    queries = [shop(rng, number) for number in range(60)]
    places = []
    for liked_by in queries, queries[:3]:
        surface = offline("thompson")
        for _ in range(30):
            rates = [
                {candidates[0]: 0.3, "star": 0.6 if (query, candidates) in liked_by else 0.03}
                for query, candidates in queries
            ]
            search(surface, rng, [(*query, own) for query, own in zip(queries, rates, strict=True)])
        places.append(best(surface, *shop(rng, 99)).index("star") + 1)
    assert places[0] <= 2 and places[1] >= 4


def test_a_new_document_is_tried_and_its_clicks_in_some_queries_lift_it_in_others():
    surface, rng = offline("thompson"), np.random.default_rng(0)
    catalogue = {f"d{at}": rate for at, rate in enumerate(rng.beta(1, 10, 100))}
    queries = [(f"q{number}", rng.choice(list(catalogue), 12, replace=False).tolist()) for number in range(40)]
    for _ in range(30):
        search(surface, rng, [(*each, catalogue) for each in queries])
    launched = [(query, [*candidates, "new"]) for query, candidates in queries]
    for _ in range(60):
        search(surface, rng, [(*each, catalogue | {"new": 0.7}) for each in launched[:30]])
    assert np.median([best(surface, *each).index("new") for each in launched[30:]]) <= 2


@pytest.mark.parametrize("made_up", [True, False], ids=["made-up queries", "other people's queries"])
def test_one_person_moves_nothing_in_other_queries(made_up):
    surface, rng = offline("thompson"), np.random.default_rng(0)
    queries = [(f"shoes {number}", SHOES) for number in range(40)]
    for _ in range(10):
        search(surface, rng, [(*each, {"shoe-0": 0.5, "shoe-1": 0.3}) for each in queries])
    for number in range(200):
        query = f"shoes fake{number}" if made_up else f"shoes {number % 40}"
        search(surface, rng, [(query, [*SHOES[:5], "spam"], {"spam": 99})], user="pusher")
    order = best(surface, "shoes new", [*SHOES[:5], "spam"])
    assert order[:2] == ["shoe-0", "shoe-1"]
    assert len(surface.state.hashes[PROFILES]) == len(queries) + made_up


def test_queries_that_are_searched_once_teach_together_and_not_alone():
    surface, rng = offline("thompson"), np.random.default_rng(0)
    search(surface, rng, [("shoes", SHOES, {"shoe-0": 1})] * 2)
    search(surface, rng, [("shoes 0", SHOES, {"shoe-7": 99})])
    assert min(best(surface, query, SHOES).index("shoe-7") for query in ("shoes 0", "shoes new")) >= 7
    search(surface, rng, [(f"shoes {number}", SHOES, {"shoe-7": 99}) for number in range(1, 30)])
    assert best(surface, "shoes new", SHOES)[0] == "shoe-7"


def test_exact_lookups_keep_their_order_beside_best_sellers():
    surface, rng = offline("thompson"), np.random.default_rng(0)
    stars = {f"star-{at}": 0.6 for at in range(3)}
    browsing = [(f"q{number}", [f"{number}-{at}" for at in range(4)] + [*stars], stars) for number in range(30)]

    def lookup(number):
        return f"sku {number}", [f"sku-{number}", *stars], {f"sku-{number}": 0.7}

    for first in range(0, 400, 20):
        search(surface, rng, browsing + [lookup(number) for number in range(first, first + 20)])
    assert best(surface, *lookup(999)[:2])[0] == "sku-999"
    assert best(surface, "gifts", ["x", "y", "z", *stars])[0] in stars


def test_the_words_of_a_rare_query_are_stored_only_as_hashes():
    surface, rng = offline("thompson"), np.random.default_rng(0)
    search(surface, rng, [("running shoes", SHOES, {"shoe-0": 1})] * 3 + [("zyxwv shoes", SHOES, {})] * 2)
    surface.select([], 0)
    stored = b"".join(each for values in surface.state.hashes.values() for each in values.values())
    assert len(surface.state.hashes[PROFILES]) == 2 and b"running shoes" in stored and b"zyxw" not in stored


def test_raw_features_order_a_query_and_documents_that_were_never_seen():
    surface, rng = offline("thompson"), np.random.default_rng(0)

    def draw(number):
        quality, on_sale = rng.normal(size=12), rng.random(12) < 0.3
        features = [
            {"sales": float(np.exp(8 + 3 * each)), "added": 1.7e9 + rng.random(), "offer": "sale" if sale else "none"}
            for each, sale in zip(quality, on_sale.tolist(), strict=True)
        ]
        names, rates = [f"{number}-{at}" for at in range(12)], 0.08 * np.exp(0.8 * quality + on_sale)
        return f"q{number}", list(map(Candidate, names, features)), dict(zip(names, rates, strict=True))

    for first in range(0, 1500, 100):
        search(surface, rng, [draw(number) for number in range(first, first + 100)])
    fresh = [draw(-number) for number in range(1, 40)]
    assert np.mean([rates[best(surface, *query)[0]] / max(rates.values()) for *query, rates in fresh]) > 0.9


def test_features_do_not_depend_on_units_on_padding_or_on_other_lists():
    values = np.random.default_rng(0).lognormal(0, 4, 7).tolist()
    rows, other_units = [{"x": each} for each in values], [{"x": 5 + 1e12 * each} for each in values]
    alone = standardised([(None, rows)], np.arange(7)[None]).values[0]
    ranks = np.array([[*range(7), -1, -1], range(9), [-1] * 9, range(9)])
    together = standardised(
        [(None, other_units), (None, [{"x": at} for at in range(9)]), (None, []), (None, [])], ranks
    )
    assert together.values[0, :7] == pytest.approx(alone, abs=1e-3)
    assert not together.values[0, 7:].any() and not together.values[2:].any()


def test_pools_are_bounded_and_end_empty_when_their_queries_expire(monkeypatch):
    monkeypatch.setattr(retention, "MAX_PROFILES", 30)
    surface, rng = offline("thompson", {"retention_days": 1}), np.random.default_rng(0)
    for second in range(20):
        numbers = rng.integers(100, size=30).tolist() * 3 + [1000 + second]
        search(
            surface,
            rng,
            [(f"red shoes {each}", rng.permutation(SHOES).tolist(), {"shoe-3": 0.5}) for each in numbers],
            second,
        )
    stored = surface.state.hashes
    assert 0 < len(stored[PROFILES]) <= 30 and stored[POOLS] and stored[MEMBERS]
    for day in 1, 3:
        surface.select([], day * 86_400)
    assert not (stored[PROFILES] or stored[POOLS] or stored[MEMBERS] or stored[SOLE_SEARCHERS])


def test_a_full_pool_keeps_the_documents_with_most_evidence():
    pooled = np.zeros(MOST_POOLED + 11, POOLED)
    pooled["key"], pooled["sums"][:, 1] = (1 << 32) + np.arange(len(pooled)), 1 + np.arange(len(pooled))
    pooled["key"][0] = 2 << 32
    assert sorted(summed(pooled)["key"]) == sorted(pooled["key"][[0, *range(11, len(pooled))]])
