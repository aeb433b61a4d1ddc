"""One person counts as one: for moving an order, and for the three whose query's text may be kept."""

import pytest

from rankvane.contract.messages import SelectRequest
from tests.support.simulated import offline

RESULTS = [f"r{number}" for number in range(20)]


def test_paging_back_and_forth_is_one_person():
    surface = offline("thompson")
    for second, offset in enumerate([0, 10] * 5):
        [order] = surface.select([SelectRequest(RESULTS[offset:], "q", 10, user="u", offset=offset)], second)
        if not offset:
            surface.reward(0, order[8])
    assert surface.select([SelectRequest(RESULTS, "q", 10)], 100, explore=False) == [list(range(10))]
    assert surface.summary.weighted == pytest.approx(2 * sum(1 / n**2 for n in range(1, 6)), rel=0.35)


@pytest.mark.parametrize(
    ("senders", "kept"),
    [
        ([{"user": "u"}] * 6, False),
        ([{"user": "u", "session": at} for at in range(6)], False),
        ([{"session": "s"}, {"session": "s", "user": "u"}, {"user": "v"}] * 2, False),
        ([{}] * 6, False),
        ([{"user": "u"}, {"user": "v"}, {"session": "s"}] * 2, True),
    ],
)
def test_a_querys_text_is_kept_only_once_three_people_have_searched_it(senders, kept):
    surface = offline("thompson")
    for gap_s in 60, 86_400:
        for at, sender in enumerate(senders, 1):
            surface.select([SelectRequest(["a"], "rare", **sender), SelectRequest(["a"], "other")], gap_s * at)
    assert ("rare" in surface.detector.signals.history.watchlist.queries) == kept
