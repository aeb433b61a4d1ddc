"""Segments, exp3 and the portfolio in simulation."""

import numpy as np
import pytest

from rankvane.contract.messages import SelectRequest
from rankvane.models.counters.segments import MAX_SEGMENTS
from rankvane.policies.portfolio import Record, shares
from rankvane.policies.thompson import Thompson
from rankvane.simulation.queries.contenders import AUDIENCE, RankvaneContender
from rankvane.simulation.queries.play import play
from rankvane.simulation.queries.world import divided_world
from rankvane.simulation.users import PositionBased
from tests.support.simulated import click_rounds, make_world, offline


@pytest.mark.parametrize(("tastes", "audiences", "most"), [("opposite", 2, 0.5), ("same", 10, 1.1)])
def test_segments_pay_where_tastes_differ_and_cost_little_where_not(tastes, audiences, most):
    world = divided_world(make_world(30), audiences, np.random.default_rng(0), tastes)
    segmented, pooled = (
        play(world, PositionBased(), RankvaneContender(Thompson(), world, 0, fields), 20_000, 0).lost
        for fields in ([AUDIENCE], [])
    )
    assert segmented < most * pooled


def test_the_number_of_segments_is_bounded():
    surface = offline("thompson", {"segment_by": ["visitor"]})
    surface.select([SelectRequest(["a"], context={"visitor": f"once {at}"}) for at in range(1000)], 0)
    surface.select([SelectRequest(["a"], context={"visitor": str(at // 3)}) for at in range(3000)], 0)
    assert not surface.summary.segments
    surface.select([SelectRequest(["a"])], 0)
    assert len(surface.summary.segments) == len(surface.state.hashes["queries"]) - 1 == MAX_SEGMENTS


def test_the_glm_with_no_features_is_no_worse_than_the_callers_order():
    world = make_world(20_000)
    score = play(world, PositionBased(), RankvaneContender(Thompson("glm"), world, 0), 5000, 0)
    assert score.earned.sum() > 0.98 * score.incoming.sum()


def test_exp3_follows_a_leader_that_keeps_changing():
    surface, rng = offline("exp3"), np.random.default_rng(0)
    for leader in 3, 0, 4:
        rates = [0.6 if index == leader else 0.1 for index in range(5)]
        earned = click_rounds(surface, lambda rng, rates=rates: ({"candidates": list("abcde")}, rates), 50, rng, k=2)
        assert earned[-10:].mean() > 0.8


def test_exp3_orders_the_whole_slate():
    surface, rates = offline("exp3"), [0.05, 0.1, 0.3, 0.5, 0.8]
    click_rounds(surface, lambda rng: ({"candidates": list("abcde")}, rates), 80, np.random.default_rng(0), k=3)
    assert surface.select([SelectRequest(list("abcde"), k=3)], 0, explore=False) == [[4, 3, 2]]


def test_a_portfolio_moves_traffic_to_its_best_policy():
    policies = {name: {"name": name} for name in ("incoming", "random", "thompson")}
    surface, rates = offline("portfolio", policies=policies), [0.1, 0.1, 0.1, 0.6]
    earned = click_rounds(surface, lambda rng: ({"candidates": list("abcd")}, rates), 100, np.random.default_rng(0))
    records = surface.summary.portfolio
    assert earned[-30:].mean() > 0.97 and records["thompson"].decisions > 9000
    assert records["thompson"].mean == pytest.approx(0.6, abs=0.03) and records["incoming"].decisions > 10


@pytest.mark.parametrize("rewards", [[0, 0], [1, 1], [1, 0], [1e15, 0.5]])
def test_shares_are_a_distribution_whatever_the_rewards(rewards):
    records = [Record(), Record(), Record()]
    for record, reward in zip(records, rewards, strict=False):
        record.add(np.full(50, float(reward)), np.ones(50))
    split = shares(records, 100)
    assert sum(split) == pytest.approx(1) and min(split) >= 0 and split[2] > 0 and split[0] >= split[1]


def test_a_portfolio_goes_back_to_a_policy_that_has_got_better():
    records, rng = [Record(), Record()], np.random.default_rng(0)
    for turn in range(1, 2001):
        rates = 0.3, 0.2 if turn < 500 else 0.4
        split = shares(records, 200)
        for record, count, rate in zip(records, rng.multinomial(200, split), rates, strict=True):
            record.add((rng.random(count) < rate).astype(float), np.full(count, 200.0 * turn))
    assert records[1].decisions > 150_000
