"""A change in one query reaches the related ones, and no others."""

import pytest

from rankvane.event_detector.events import Spreading
from tests.support.shop import NEW, OLD, Shop

HEADS = [f"topic{each}x" for each in range(5)]
RARE = [f"{head} {year}" for head in HEADS for year in (2027, 2028, 2029)]
USUAL = dict.fromkeys(HEADS, 20) | dict.fromkeys(RARE, 3)


def changed_shop():
    """The first head changes while its rare queries have no searches."""
    shop = Shop("classifier")
    shop.play(80, OLD, USUAL)
    shop.play(25, OLD, dict.fromkeys(HEADS, 20), changed={HEADS[0]: NEW})
    return shop


def test_related_queries_follow_before_their_next_search():
    shop = changed_shop()
    assert [shop.best(each) for each in RARE] == [9] * 3 + [1] * 12
    assert shop.events() == [("clicks", "confirmed")] + [("related", "testing")] * 3


def test_what_was_shared_of_the_old_meaning_fades():
    shop = changed_shop()
    assert shop.best(f"{HEADS[0]} never seen") == 9 and shop.best(f"{HEADS[1]} never seen") == 1


@pytest.mark.parametrize(("rates", "best", "state"), [(NEW, 9, "confirmed"), (OLD, 1, "false_alarm")])
def test_its_own_clicks_decide_whether_a_related_query_has_changed(rates, best, state):
    shop = changed_shop()
    shop.play(60, rates, {RARE[0]: 2})
    assert shop.best(RARE[0]) == best and shop.events(RARE[0]) == [("related", state)]


def test_related_queries_follow_a_change_back():
    shop = changed_shop()
    shop.play(40, OLD, USUAL, changed={HEADS[0]: NEW})
    shop.play(20, OLD, dict.fromkeys(HEADS, 20))
    assert [shop.best(each) for each in RARE[:3]] == [1] * 3


def test_a_label_of_false_is_passed_on():
    shop = changed_shop()
    shop.label(1, "false")
    shop.play(1, OLD, dict.fromkeys(HEADS[1:], 20))
    assert {state for _, state in shop.events()} == {"false_alarm"}
    assert not shop.counters(RARE[0]).documents["doubt"].any()


def test_a_hint_for_a_result_that_a_query_never_lists_is_dropped():
    shop = Shop("oracle")
    shop.play(20, OLD)
    key = int(shop.counters().queries["key"][0])
    shop.offline._commands.append(Spreading([(key, "chrome", 1)], [("another", 3, 0.9)], 0))
    shop.play(3, OLD)
    assert not shop.counters().documents["doubt"].any()
