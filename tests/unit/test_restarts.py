"""Restarts and verdicts, on a virtual clock."""

import pytest

from rankvane.models.counters.codec import put_table
from rankvane.policies.counters.table import since_restart
from tests.support.shop import NEW, OLD, Shop

STEADY, RIVAL = [0.3, 0.15, *[0.07] * 8], [0.3, 0.15, *[0.07] * 7, 0.65]
TOPICS = [f"topic{each}x" for each in range(6)]


@pytest.mark.parametrize("policy", ["thompson", "ucb", "epsilon_greedy"])
@pytest.mark.parametrize(
    ("mode", "surging", "cause"),
    [("classifier", None, "clicks"), ("signal", "chrome", "signal"), ("oracle", None, "operator")],
)
def test_one_shift_makes_one_restart_which_finds_the_new_best(policy, mode, surging, cause):
    shop = Shop(mode, policy)
    shop.play(60, OLD)
    if mode == "oracle":
        shop.announce()
    assert shop.play(25, NEW, surging=surging)[9] > 0.7
    assert shop.events() == [(cause, "confirmed")]


def test_with_the_detector_off_the_old_best_lingers():
    shop = Shop("off")
    shop.play(60, OLD)
    assert shop.play(25, NEW)[9] < 0.2 and shop.events() == []


def test_steady_queries_have_no_events_and_lose_few_clicks():
    shop = Shop("classifier", queries=TOPICS)
    shop.play(100, STEADY, 40)
    assert shop.clicks > 0.97 * 0.3 * 100 * 40 * len(TOPICS) and shop.events() == []


def test_a_rival_is_found_although_the_old_best_is_as_good_as_ever():
    shop = Shop("oracle", queries=TOPICS)
    shop.play(40, STEADY, 12)
    for query in TOPICS:
        shop.announce(query)
    assert shop.play(40, RIVAL, 12)[9] > 0.9
    assert shop.events() == [("operator", "confirmed")] * 6


def test_a_question_stays_open_until_every_candidate_has_been_tried():
    shop = Shop("oracle", "incoming")
    shop.play(30, STEADY)
    shop.announce()
    shop.play(100, RIVAL)
    assert shop.events() == [("operator", "testing")]


def test_a_false_announcement_costs_little_and_ends_as_a_false_alarm():
    shop = Shop("oracle", queries=TOPICS)
    shop.play(40, STEADY, 20)
    for query in TOPICS:
        shop.announce(query)
    shop.play(10, STEADY, 20)
    assert shop.clicks > 0.85 * 0.3 * 200 * len(TOPICS)
    shop.play(120, STEADY, 20)
    assert shop.events() == [("operator", "false_alarm")] * 6


@pytest.mark.parametrize("settings", [{}, {"segment_by": ["region"]}])
def test_a_false_alarm_loses_no_count(settings):
    shop = Shop("signal", **settings)
    shop.play(30, OLD, region="uk")
    assert shop.play(15, OLD, surging="chrome", region="uk")[1] > 0.9
    assert shop.events() == [("signal", "false_alarm")]
    assert since_restart(shop.counters().documents)[:, 0].sum() == 30 * 30 + 15 * 180


def test_only_the_results_that_changed_lose_their_counts_and_a_label_brings_them_back():
    shop = Shop("classifier", segment_by=["region"])
    shop.play(60, STEADY, region="uk")
    before = shop.counters().documents["events"][0, 0]
    shop.announce()
    shop.play(20, RIVAL, region="uk")
    assert shop.events() == [("operator", "confirmed")] and shop.counters().documents["events"][0, 0] > before
    shop.play(20, [0.02, *RIVAL[1:9], 0.02], region="uk")
    documents = shop.counters().documents
    assert shop.best() not in (0, 9) and documents["events"][:, 0].sum() < documents["clicks"].sum() - 200
    for event in reversed(shop.offline.detector.event_log.events):
        shop.label(event, "false")
    documents = shop.counters().documents
    assert documents["events"][:, 0] == pytest.approx(documents["clicks"], rel=0.02, abs=0.1)
    assert not documents["before_restart"].any() and len(shop.offline.state.hashes["queries"]) == 2


def test_a_label_of_real_ends_a_test():
    shop = Shop("oracle")
    shop.play(30, OLD)
    shop.announce()
    shop.label(1, "real")
    assert shop.play(15, NEW)[9] > 0.8 and shop.events() == [("operator", "confirmed")]


def test_false_alarms_spare_other_queries_until_a_dismissed_one_proves_real():
    shop = Shop("classifier", queries=TOPICS)
    shop.play(25, OLD, 20)
    for query in TOPICS[:4]:
        shop.play(15, OLD, 20, surging=query)
    assert [state for _, state in shop.events()] == ["false_alarm"] * 3 + ["dismissed"]
    shop.play(2, OLD, 20, surging=TOPICS[4])
    assert shop.events(TOPICS[4]) == [("signal", "dismissed")]
    for query in TOPICS[4:]:
        shop.play(15, OLD, 20, surging=query, changed={TOPICS[4]: NEW})
    assert shop.events(TOPICS[4]) == [("signal", "confirmed")] and shop.events(TOPICS[5]) == [("signal", "false_alarm")]
    assert shop.offline.summary.events["dismissed"] == 2


def test_a_change_that_trails_its_alarm_overturns_the_verdict():
    shop = Shop("signal")
    shop.play(40, OLD)
    shop.play(12, OLD, surging="chrome")
    assert shop.events() == [("signal", "false_alarm")]
    shop.play(15, NEW)
    assert shop.events() == [("signal", "confirmed")]


def test_an_announcement_of_a_shift_that_was_just_caught_restarts_nothing():
    shop = Shop("signal")
    shop.play(30, OLD)
    shop.play(7, NEW, surging="chrome")
    shop.announce()
    shop.play(3, NEW)
    assert shop.events() == [("signal", "confirmed")]


@pytest.mark.parametrize("rounds", [4, 30, 200])
def test_when_an_event_fades_the_old_order_returns(rounds):
    shop = Shop("classifier")
    shop.play(60, OLD)
    shop.play(4, NEW, surging="chrome")
    shop.play(rounds - 4, NEW)
    assert shop.play(15, OLD)[1] > 0.8
    assert [each.returned for each in shop.offline.detector.event_log.events.values()] == [False, True]


def test_clicks_that_stop_for_every_query_restart_none():
    shop = Shop("classifier", queries=TOPICS)
    for rounds, rates in (30, OLD), (15, [0] * 10), (15, OLD):
        shop.play(rounds, rates, 20)
    assert shop.events() == []


def test_rates_that_all_fall_together_are_no_change():
    shop, rates = Shop("classifier", "random", queries=TOPICS), [0.5, 0.4, 0.3, 0.3, *[0.05] * 6]
    shop.play(60, rates)
    shop.play(60, rates, changed={TOPICS[0]: [each / 2 for each in rates]})
    assert shop.events() == [] and shop.best(TOPICS[0]) == 0


def test_a_fall_that_cannot_be_told_from_one_of_level_hides_no_later_change():
    shop, rates = Shop("classifier", queries=TOPICS[:3]), [0.7, *[0.01] * 9]
    shop.play(40, rates)
    shop.play(40, rates, changed={TOPICS[0]: [0.3, *rates[1:]]})
    shop.announce(TOPICS[0])
    shop.play(20, rates, changed={TOPICS[0]: [0.3, *rates[1:9], 0.7]})
    assert shop.best(TOPICS[0]) == 9


def test_late_clicks_are_not_taken_for_a_fall():
    shop = Shop("classifier", queries=TOPICS[:3], click_window_s=20)
    shop.play(60, OLD, late_s=15)
    shop.play(30, OLD, surging=TOPICS[0], late_s=15)
    assert "confirmed" not in [state for _, state in shop.events()] and shop.best(TOPICS[0]) == 1


def test_a_quiet_site_needs_no_other_setting():
    """Each query has 25 searches a day, and a round is an hour."""
    shop = Shop("classifier", queries=TOPICS, bucket_s=60, round_s=3600)
    shop.play(10 * 24, STEADY, 25 / 24)
    shop.play(12, STEADY, 25 / 24, surging=TOPICS[0], changed={TOPICS[0]: RIVAL})
    assert shop.best(TOPICS[0]) == 9 and [cause for cause, _ in shop.events()] == ["signal"]


def test_with_the_detector_turned_off_a_test_stops_exploring():
    shop = Shop("oracle")
    shop.play(30, OLD)
    shop.announce()
    assert shop.counters().documents["doubt"].any()
    shop.offline.surface = Shop("off").offline.surface
    shop.play(1, OLD)
    assert shop.play(1, OLD)[1] == 1 and shop.events() == [("operator", "false_alarm")]


def test_a_label_of_false_closes_the_querys_earlier_questions_too():
    shop = Shop("oracle", "incoming")
    for _ in range(2):
        shop.play(12, OLD)
        shop.announce()
    shop.label(2, "false")
    assert since_restart(shop.counters().documents)[:, 0].sum() == 24 * 30
    assert shop.events() == [("operator", "false_alarm")] * 2


def test_a_snapshot_is_not_added_to_counters_that_have_been_replaced():
    shop = Shop("classifier")
    shop.play(40, OLD)
    earlier = shop.counters()
    shop.play(10, NEW)
    shop.counters()
    put_table(shop.offline.state, earlier)
    shop.label(1, "false")
    assert shop.counters().documents["events"].sum() == earlier.documents["events"].sum()


def test_a_late_conversion_is_left_out_only_if_its_result_has_changed_since_the_search():
    shop, rates = Shop("classifier", "random", rewards={"click": 1, "purchase": 1}), [0.7, 0.7, *[0.1] * 8]
    shop.play(40, rates)
    shown = shop.offline.select([shop.request("chrome", user=f"buyer {each}") for each in range(100)], shop.now_s)
    for search, [index] in enumerate(shown):
        shop.offline.reward(search, index, "purchase", after_s=60)
    shop.play(65, [0.02, *rates[1:]])
    table = shop.counters()
    bought = dict(zip(table.names, table.documents["events"][:, 1].tolist(), strict=True))
    assert (bought["chrome0"], bought["chrome1"]) == (0, pytest.approx(shown.count([1]), rel=0.05))
