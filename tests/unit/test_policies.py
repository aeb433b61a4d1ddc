"""What every registered policy must do, and what is particular to each."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats

from rankvane.arrays import text_keys
from rankvane.contract.messages import SelectRequest
from rankvane.draws import Draws, gamma_quantile
from rankvane.policies.registry import POLICY_NAMES
from tests.support.simulated import RANKERS, offline

LEARNERS = ["thompson", "ucb", "epsilon_greedy", "exp3", "thompson:glm", "ucb:glm", "epsilon_greedy:glm"]
EVERY_POLICY = sorted({*POLICY_NAMES, *LEARNERS})


def orders(surface, count, size=5, **request):
    return surface.select([SelectRequest(list(range(size)), **request) for _ in range(count)], 0)


@pytest.mark.parametrize("name", EVERY_POLICY)
def test_a_search_gets_the_same_order_alone_as_in_a_ragged_batch(name):
    requests = [SelectRequest(list(range(size)), session="s", query=str(size)) for size in (0, 1, 20, 7, 2)]
    together = offline(name).select(requests, 0)
    assert [sorted(order) for order in together] == [list(range(len(each.candidates))) for each in requests]
    assert together == [offline(name).select([request], 0)[0] for request in requests]


@pytest.mark.parametrize("name", EVERY_POLICY)
def test_the_best_known_order_of_a_new_query_is_the_callers(name):
    assert offline(name).select([SelectRequest(list(range(1000)), k=1000)], 0, explore=False) == [list(range(1000))]


# Rankers explore only where there are features.
@pytest.mark.parametrize("name", sorted(set(EVERY_POLICY) - set(RANKERS)))
def test_randomised_says_whether_orders_vary(name):
    surface = offline(name)
    assert (len(set(map(tuple, orders(surface, 300, 20)))) > 1) == surface.surface.settings.policy.randomised


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize(("size", "k", "others", "gem"), [(10, 3, 0.05, 0.5), (20, 10, 0.1, 0.6), (5, 1, 0.3, 0.7)])
def test_explorers_find_a_good_document_that_starts_out_of_sight(name, size, k, others, gem):
    surface, rng = offline(name), np.random.default_rng(0)
    for _ in range(150):
        latest = orders(surface, 40, size, k=k)
        for search, order in enumerate(latest):
            for position, index in enumerate(order, 1):
                if rng.random() < (gem if index == size - 1 else others) / position:
                    surface.reward(search, index)
    assert np.mean([order[0] == size - 1 for order in latest]) > 0.8


@pytest.mark.parametrize(("name", "options"), [("random", {}), ("epsilon_greedy", {"epsilon": 1})])
def test_a_shuffle_is_uniform(name, options):
    counts = Counter(map(tuple, orders(offline(name, **options), 12_000, 4)))
    assert len(counts) == 24 and stats.chisquare(list(counts.values())).pvalue > 0.001


def test_draws_are_standard_and_independent():
    seeds = np.random.default_rng(0).integers(0, 2**64, (20_000, 1), np.uint64)
    normal = Draws(seeds, text_keys(map(str, range(10)))[None, :]).normal()
    assert stats.kstest(normal[:, 0], "norm").pvalue > 0.001
    assert abs(np.corrcoef(normal.T) - np.eye(10)).max() < 0.03


def test_the_gamma_quantile_matches_scipy():
    shape, z = np.array([[2.0], [10], [500]]), np.array([-1, 0, 1, 2.0])
    exact = stats.gamma.ppf(stats.norm.cdf(z), shape, scale=0.1 / shape)
    assert gamma_quantile(np.array(0.1), shape**-0.5, z) == pytest.approx(exact, rel=0.02)
