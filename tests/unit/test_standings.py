import json

import numpy as np
import pytest

from rankvane.experiments.design import Design, Rewards
from rankvane.experiments.intervals import Estimate, boundary, growth_needed, lift
from rankvane.experiments.standings import Standings
from rankvane.experiments.totals import Totals
from rankvane.simulation.planning.crowd import read_crowd
from tests.support.commands import rankvane


def totals_of(searches, outcomes, cap=10):
    totals, rows = Totals(), np.column_stack([searches, outcomes]).astype(float)
    totals.revise(np.zeros_like(rows), rows, cap)
    return totals


def ab(*arms):
    return Standings(Design("ab", len(arms), ("click",)), arms, range(len(arms)))


def test_revising_people_gives_the_totals_of_their_final_rows():
    rng, totals, rows = np.random.default_rng(0), Totals(), np.zeros((50, 2))
    for _ in range(30):
        some = rng.choice(50, 20, replace=False)
        before = rows[some]
        rows[some] += np.column_stack([np.ones(20), rng.poisson(0.5, 20)])
        totals.revise(before, rows[some], 10)
    assert (totals.people, totals.searches) == (50, 600)
    assert totals.estimate(0) == pytest.approx(totals_of(*rows.T).estimate(0))


def test_a_robot_counts_for_ten_searches():
    assert totals_of([1] * 90 + [10**6], [0] * 90 + [10**6]).estimate(0).mean == pytest.approx(0.1)


def test_lasting_tastes_that_cancel_out_rarely_make_a_winner_however_often_one_looks():
    rng, design, named = np.random.default_rng(0), Design("team_draft", 2, ("click",)), 0
    for _ in range(100):
        tastes, totals, rows = rng.choice([0.1, 0.9], 400), Totals(), np.zeros((400, 2))
        for _ in range(40):
            before = rows.copy()
            rows += np.column_stack([np.ones(400), 2 * (rng.random(400) < tastes) - 1])
            totals.revise(before, rows, design.cap)
            if Standings(design, [totals], (0, 1)).winner("click") is not None:
                named += 1
                break
    assert named <= 5


def test_the_winner_must_beat_every_arm_and_the_split_must_be_even():
    rng = np.random.default_rng(0)
    poor, good, also_good = (totals_of(np.ones(3000), rng.random(3000) < rate) for rate in (0.2, 0.3, 0.3))
    assert (ab(poor, good).winner("click"), ab(good, poor).winner("click")) == (1, 0)
    assert ab(poor, good, also_good).winner("click") is None
    assert ab(poor, good, also_good).interval("click", 1, 0).low < ab(poor, good).interval("click", 1, 0).low
    assert ab(poor + poor, good).uneven() and ab(poor + poor, good).winner("click") is None
    assert ab(poor, good, Totals()).uneven()


def test_a_fair_split_raises_no_alarm_however_often_one_looks():
    splits = np.random.default_rng(0).binomial(50, 0.5, (200, 300)).cumsum(axis=1)
    assert not any(
        ab(Totals(a), Totals(50 * at - a)).uneven() for run in splits.tolist() for at, a in enumerate(run, 1)
    )
    assert ab(Totals(5300), Totals(4700)).uneven()


def test_an_arm_whose_sales_are_rare_and_large_is_not_judged_before_it_has_had_some():
    def arm(sales, price):
        bought = np.arange(2000) < sales
        return totals_of(np.ones(2000), np.column_stack([bought, bought, bought * price, bought, bought]))

    def winner(*arms):
        return Standings(Design("ab", 2, ("click", "buy")), arms, (0, 1)).winner("buy:value")

    assert (winner(arm(200, 1), arm(0, 75)), winner(arm(200, 1), arm(20, 1))) == (None, 0)


def test_a_handful_who_agree_make_no_winner():
    assert ab(totals_of([1] * 12, [0] * 12), totals_of([1] * 12, [1] * 12)).winner("click") is None


def test_fiellers_interval_touches_zero_where_the_difference_does():
    assert lift(Estimate(1.5, 0.09), Estimate(1, 0.16), spans=1).low == pytest.approx(0)


def test_the_traffic_needed_brings_the_bound_to_zero():
    growth = growth_needed(Estimate(0.01, 1e-4), 2000, 0.05)
    assert boundary(2000 * growth) * (1e-4 / growth) ** 0.5 == pytest.approx(0.01, rel=1e-3)


def test_ab_measures_each_type_its_value_any_click_and_reciprocal_rank():
    rewards = Rewards(*np.array([[0, 0, 0], [0, 0, 1], [3, 1, 1]]), np.array([0, 0, 9.5]), np.zeros(3))
    assert Design("ab", 2, ("click", "buy")).outcomes(2, rewards).tolist() == [[2, 1, 9.5, 1, 0.5], [0] * 5]


def test_plan_reads_a_log_and_finds_interleaving_quicker(tmp_path):
    rng = np.random.default_rng(0)
    rows = [
        f"{1 + at % 4}.03.2027;u{user};{rng.poisson(user % 2)}" for at, user in enumerate(rng.integers(500, size=4000))
    ]
    (tmp_path / "log.csv").write_text("Searches\n\nDate;User ID;Clicks\n" + "\n".join(rows))
    assert read_crowd(tmp_path / "log.csv", None, rng).crowd.eagerness.std() == pytest.approx(1, abs=0.2)
    printed = json.loads(rankvane("experiment", "plan", tmp_path / "log.csv", "--lift", 0.05, "--json").stdout)
    ab_plan, draft = printed["methods"]["ab"], printed["methods"]["team_draft"]
    assert printed["searches_a_day"] == 1000 and ab_plan["days"] == ab_plan["searches"] / 1000 > 10 * draft["days"]
