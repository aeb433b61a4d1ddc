"""Restarts and verdicts, on a virtual clock."""

import itertools

import numpy as np
import pytest

from rankvane.contract.messages import SelectRequest
from rankvane.contract.settings import Events
from rankvane.models.counters.codec import unpack_table
from tests.support.simulated import offline

OLD, NEW = [0.1, 0.5, *[0.05] * 8], [0.1, 0.1, *[0.05] * 7, 0.6]


class Shop:
    """A second is a bucket."""

    def __init__(self, mode, policy="thompson", queries=("chrome",), **settings):
        self.offline = offline(policy, {"events": Events(mode, 1), **settings})
        self.queries, self.now_s = queries, 0
        self.rng, self.users = np.random.default_rng(0), itertools.count(1)

    def play(self, seconds, rates, searches=30, surging=None, **request):
        """Returns the share of the last second's searches that showed each document."""
        queries = [each for each in self.queries for _ in range(searches * (6 if each == surging else 1))]
        for _ in range(seconds):
            self.now_s += 1
            requests = [SelectRequest(list(range(10)), each, 1, user=next(self.users), **request) for each in queries]
            shown = [index for [index] in self.offline.select(requests, self.now_s)]
            for search in np.flatnonzero(self.rng.random(len(shown)) < np.array(rates)[shown]).tolist():
                self.offline.reward(search, shown[search])
        return np.bincount(shown, minlength=10) / len(shown)

    def events(self):
        return [(each.cause, each.state) for each in self.offline.detector.event_log.events.values()]

    def impressions(self):
        self.offline.select([], self.now_s + 0.001)
        return unpack_table(list(self.offline.state.hashes["queries"].values())).documents["impressions"].sum()


@pytest.mark.parametrize("policy", ["thompson", "ucb", "epsilon_greedy"])
@pytest.mark.parametrize(
    ("mode", "surging", "cause"),
    [("classifier", None, "clicks"), ("signal", "chrome", "signal"), ("oracle", None, "operator")],
)
def test_one_shift_makes_one_restart_which_finds_the_new_best(policy, mode, surging, cause):
    shop = Shop(mode, policy)
    shop.play(60, OLD)
    if mode == "oracle":
        shop.offline.announce("Chrome", shop.now_s + 0.5)
    assert shop.play(25, NEW, surging=surging)[9] > 0.8
    assert shop.events() == [(cause, "confirmed")]


def test_with_the_detector_off_the_old_best_lingers():
    shop = Shop("off")
    shop.play(60, OLD)
    assert shop.play(25, NEW)[9] < 0.2 and shop.events() == []


def test_a_restart_finds_a_better_document_although_the_old_best_is_as_good_as_ever():
    shop = Shop("oracle")
    assert shop.play(40, [0.4, *[0.01] * 9])[0] > 0.9
    shop.offline.announce("chrome", shop.now_s + 0.5)
    assert shop.play(30, [0.4, *[0.01] * 8, 0.9])[9] > 0.8
    assert shop.events() == [("operator", "confirmed")]


@pytest.mark.parametrize(("settings", "copies"), [({}, 1), ({"segment_by": ["region"]}, 2)])
def test_a_false_alarm_gives_every_count_back(settings, copies):
    shop = Shop("signal", **settings)
    shop.play(30, OLD, region="uk")
    before = shop.impressions()
    assert shop.play(15, OLD, surging="chrome", region="uk")[1] > 0.8
    assert shop.events() == [("signal", "false_alarm")]
    assert shop.impressions() == before + copies * 15 * 180 and len(shop.offline.state.hashes["queries"]) == copies


def test_false_alarms_of_some_queries_spare_the_others():
    shop = Shop("classifier", queries=[f"topic{each}x" for each in range(6)])
    shop.play(25, OLD, 20)
    for query in shop.queries:
        shop.play(8, OLD, 20, surging=query)
    assert [state for _, state in shop.events()] == ["false_alarm"] * 2 + ["dismissed"] * 4


def test_an_announcement_of_a_shift_that_was_just_caught_restarts_nothing():
    shop = Shop("signal")
    shop.play(30, OLD)
    shop.play(7, NEW, surging="chrome")
    shop.offline.announce("chrome", shop.now_s)
    shop.play(3, NEW)
    assert shop.events() == [("signal", "confirmed")]


@pytest.mark.parametrize("seconds", [4, 30])
def test_when_an_event_fades_the_old_counts_return(seconds):
    shop = Shop("classifier")
    shop.play(60, OLD)
    shop.play(seconds, NEW, surging="chrome")
    assert shop.play(30, OLD)[1] > 0.8
    assert [each.returned for each in shop.offline.detector.event_log.events.values()] == [False, True]


def test_clicks_that_stop_for_every_query_restart_none():
    shop = Shop("classifier", queries=[f"topic{each}x" for each in range(6)])
    for seconds, rates in (30, OLD), (15, [0] * 10), (15, OLD):
        shop.play(seconds, rates, 20)
    assert shop.events() == []
