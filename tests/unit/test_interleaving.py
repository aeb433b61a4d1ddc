from collections import defaultdict
from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from rankvane.interleaving.mixing import interleave
from rankvane.interleaving.outcomes import preferences
from rankvane.interleaving.probabilistic import second_owns
from rankvane.interleaving.team_draft import NOBODY, team_draft

DOCUMENTS = 4
lists = st.lists(st.integers(0, DOCUMENTS - 1), min_size=1, unique=True)


def filled(ranking):
    return ranking + [each for each in range(DOCUMENTS) if each not in ranking]


def every_draw(rankings, places):
    """By brute force: the chance of each page with each sequence of owners."""
    chances = {((), ()): 1.0}
    for _ in range(places):
        longer = defaultdict(float)
        for ((page, owners), chance), team in product(chances.items(), (0, 1)):
            weights = {each: rank**-3 for rank, each in enumerate(rankings[team], 1) if each not in page}
            for each, weight in weights.items():
                longer[(*page, each), (*owners, team)] += chance / 2 * weight / sum(weights.values())
        chances = longer
    return chances


def expected_outcome(rankings, page, clicked):
    ranks = np.array([[[each.index(d) + 1 if d in each else 0 for d in range(DOCUMENTS)]] for each in rankings])
    owners = second_owns(ranks, np.array([page]))[0, clicked]
    return preferences(2, 1, np.zeros(len(clicked), int), owners).item()


@given(lists, lists, st.sets(st.integers(0, 3)))
def test_the_probabilistic_outcome_equals_enumeration_and_blind_clicks_favour_nobody(first, second, clicks):
    places = min(len(first), len(second))
    clicked, totals = [place for place in clicks if place < places], defaultdict(lambda: np.zeros(2))
    for (page, owners), chance in every_draw((first, second), places).items():
        totals[page] += chance, chance * np.sign(sum(2 * owners[place] - 1 for place in clicked))
    overall = 0
    for page, (chance, weighted) in totals.items():
        outcome = expected_outcome((first, second), page, clicked)
        assert outcome == pytest.approx(weighted / chance, abs=1e-9)
        overall += chance * outcome
    assert overall == pytest.approx(0, abs=1e-9)


def test_probabilistic_pages_come_as_often_as_enumeration_says():
    rankings, count, chances = ([0, 1, 2, 3], [2, 0, 3]), 30_000, defaultdict(float)
    for (page, _), chance in every_draw(rankings, 2).items():
        chances[page] += chance
    orders, seeds = (
        np.array([[filled(each)] * count for each in rankings]),
        np.random.default_rng(0).integers(2**63, size=count),
    )
    pages, _ = interleave(
        "probabilistic", orders, np.array([[4] * count, [3] * count]), [2] * count, seeds.astype(np.uint64)
    )
    seen = [pages.count(list(page)) for page in chances]
    assert stats.chisquare(seen, np.array(list(chances.values())) * count).pvalue > 0.001


@given(st.lists(lists, min_size=2, max_size=3), st.integers(1, DOCUMENTS), st.sets(st.integers(0, 3)))
def test_blind_clicks_favour_nobody_in_a_draft(rankings, places, clicks):
    teams, clicked = len(rankings), [place for place in clicks if place < places]
    turns = list(product(permutations(range(teams)), repeat=places))
    drafts = [team_draft(list(map(filled, rankings)), list(map(len, rankings)), places, each) for each in turns]
    assert all(len(set(shown)) == places for shown, _ in drafts)
    assert all(
        owner == NOBODY or each in rankings[owner] for draft in drafts for each, owner in zip(*draft, strict=True)
    )
    owners = np.array([owners for _, owners in drafts], float)[:, clicked].ravel()
    assert not preferences(teams, len(drafts), np.arange(len(drafts)).repeat(len(clicked)), owners).sum(axis=0).any()


def test_what_both_would_add_and_what_fills_a_short_list_earn_nothing():
    assert team_draft([[0, 1, 2, 3], [0, 3, 2, 1]], [4, 2], 4, [[1, 0]] * 4) == ([0, 3, 1, 2], [NOBODY, 1, 0, NOBODY])


def test_coins_are_fair_and_independent():
    count = 20_000
    orders, seeds = (
        np.array([[range(8)] * count, [range(7, -1, -1)] * count]),
        np.random.default_rng(0).integers(2**63, size=count),
    )
    _, owners = interleave("team_draft", orders, np.full((2, count), 8), [8] * count, seeds.astype(np.uint64))
    assert stats.chisquare(np.bincount(np.array(owners)[:, ::2] @ [1, 2, 4, 8])).pvalue > 0.001
