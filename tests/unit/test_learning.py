"""What the counters model learns from simulated users."""

import numpy as np
import pytest

from loadtest.baselines.thompson import TextbookThompson
from rankvane.contract.messages import SelectRequest
from rankvane.core.lift import cohort_of, count_lift, measure_lift
from rankvane.models.counters.repeats import RepeatCounter
from rankvane.policies.counters.positions import band_of
from rankvane.policies.counters.prior import Prior
from rankvane.policies.incoming import Incoming
from rankvane.policies.thompson import Thompson
from rankvane.records.summary import Summary
from rankvane.simulation.queries.contenders import RankvaneContender
from rankvane.simulation.queries.play import play
from rankvane.simulation.queries.world import World
from rankvane.simulation.users import USERS, PositionBased, expected_clicks
from tests.support.simulated import make_world, offline


def trained(policy, user, world, searches=20_000):
    ranker = RankvaneContender(policy, world, seed=0)
    return ranker.offline, play(world, user, ranker, searches, seed=0)


@pytest.mark.parametrize("name", USERS)
def test_simulated_users_click_as_often_as_they_are_expected_to(name):
    attraction = np.tile([0.5, 0.1, 0.8], (40_000, 1))
    clicks = USERS[name].click(attraction, np.random.default_rng(0))
    expected = {"position": [0.5, 0.05, 0.8 / 3], "cascade": [0.5, 0.045, 0.2916]}[name]
    assert clicks.mean(axis=0) == pytest.approx(expected, abs=0.01)
    assert expected_clicks(USERS[name], attraction[:1]) == pytest.approx(sum(expected))


@pytest.mark.parametrize("name", USERS)
def test_the_default_beats_the_callers_order_and_textbook_thompson(name):
    world = make_world()
    _, score = trained(Thompson(), USERS[name], world)
    assert score.lost < 0.6 * (score.ideal - score.incoming).sum()
    assert score.lost < 0.5 * play(world, USERS[name], TextbookThompson(world, np.ones(10), 0), 20_000, 0).lost


@pytest.mark.parametrize("steepness", [0.2, 1.3])
def test_position_bias_and_the_prior_are_learned(steepness):
    world = make_world()
    surface, _ = trained(Thompson(), PositionBased(steepness), world)
    learned = np.array(surface.prior.bias)[band_of(np.arange(10))]
    assert learned == pytest.approx(np.arange(1, 11.0) ** -steepness, rel=0.25)
    # The fitted means are hopeful by design.
    hope = surface.prior.mean_by_rank[:8] / world.attraction.mean(axis=0)[:8]
    assert hope.min() > 0.85 and hope.max() < 1.35


def test_position_bias_is_not_guessed_from_an_order_that_never_varies():
    surface, _ = trained(Incoming(), PositionBased(0.1), make_world(), 5000)
    assert surface.prior.bias == pytest.approx(Prior().bias) and surface.prior.means != Prior().means


def test_a_new_query_starts_from_the_callers_order_even_after_an_upside_down_ranking():
    surface, _ = trained(Thompson(), PositionBased(), World(np.sort(make_world(20).attraction), 10), 8000)
    assert surface.select([SelectRequest(list(range(20)), "new")], 1e6, explore=False) == [list(range(20))]


def search_and_click(surface, requests, clicked):
    for search, _ in enumerate(surface.select(requests, 0)):
        if clicked is not None:
            surface.reward(search, clicked)


def best(surface, query=None):
    return surface.select([SelectRequest(list(range(5)), query)], 0, explore=False)[0][0]


def test_one_person_cannot_outvote_a_crowd_by_changing_sessions_or_queries():
    surface = offline("thompson")
    for step in range(50):
        crowd = [SelectRequest(list(range(5)), user=f"{step}-{each}") for each in range(10)]
        search_and_click(surface, crowd[:2], 0)
        search_and_click(surface, crowd[2:], None)
        robot = [SelectRequest(list(range(5)), user="robot", session=f"{step}-{each}") for each in range(20)]
        search_and_click(surface, robot, 4)
        search_and_click(surface, [SelectRequest(list(range(5)), f"{step}-{n}", user="robot") for n in range(20)], 4)
    assert best(surface) == 0
    assert surface.summary.weighted < 500 + 60


def test_a_small_crowd_that_all_search_often_keeps_teaching():
    surface = offline("thompson")
    for _ in range(40):
        search_and_click(surface, [SelectRequest(list(range(5)), user=user) for user in range(50)], 4)
    assert best(surface) == 4
    assert surface.summary.weighted > 0.8 * surface.summary.searches


def test_a_frequent_key_is_still_counted_among_millions_of_others():
    counter, rng, robot = RepeatCounter(), np.random.default_rng(0), np.array([12345 << 40], np.uint64)
    for _ in range(40):
        seen = counter.count(np.concatenate([robot.repeat(5), rng.integers(0, 2**64, 100_000, np.uint64)]))
        assert seen[5:].max() == 1
    assert seen[4] > 150


def test_a_robot_hardly_moves_the_lift():
    people = np.arange(20_000)
    cohorts, summary = cohort_of(0, people < 10_000, people), Summary()
    clicks = np.concatenate([cohorts[:10_000:5], cohorts[10_000::3]])
    count_lift(summary, 0, np.append(cohorts, [cohorts[-1]] * 5000), clicks)
    assert measure_lift([summary], 0).value == pytest.approx(2 / 3, abs=0.03)


def test_the_lift_interval_covers_the_truth_when_users_differ_widely():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(300):
        held = rng.random(4000) < 0.1
        cohorts = cohort_of(0, held, rng.integers(0, 2**32, 4000))
        searches = rng.geometric(0.2, 4000)
        clicks = rng.binomial(searches, rng.beta(1, 3, 4000) * np.where(held, 0.8, 1))
        summary = Summary()
        count_lift(summary, 0, cohorts.repeat(searches), cohorts.repeat(clicks))
        lift = measure_lift([summary], 0)
        covered += lift.low < 0.25 < lift.high
        assert lift.high - lift.low < 1
    assert covered / 300 >= 0.98


def test_filtered_searches_do_not_erase_what_a_query_has_learned():
    surface = offline("thompson")
    for search_number, _ in enumerate(surface.select([SelectRequest(["a", "loved"])] * 50, 0)):
        surface.reward(search_number, 1)
    for second in range(1, 100):
        surface.select([SelectRequest([f"{second}-{each}" for each in range(20)])], second)
    assert surface.select([SelectRequest(["a", "loved"])], 100, explore=False) == [[1, 0]]
