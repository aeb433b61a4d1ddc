"""Periods keep every count and all odds that have not been ruled out, however they are merged."""

import numpy as np
import pytest

from rankvane.policies.counters.periods import CLICKS, LOOKS, open_periods, record, since
from rankvane.policies.counters.prior import Prior
from rankvane.policies.counters.table import DOCUMENT, PERIODS, QUERY, Table


def after_rounds(rounds, spared_ms=-1):
    """Each round starts a period, at a multiple of 10 ms, with one look and odds of 1."""
    table = Table(np.zeros(1, QUERY), np.zeros(1, DOCUMENT), ["a"])
    table.queries["documents"] = 1
    for start_ms in range(10, 10 * rounds + 1, 10):
        spared = table.queries["starts_ms"] == spared_ms
        open_periods(Prior(), table, np.ones(1, bool), start_ms, np.zeros((1, PERIODS)), spared)
        table.queries["odds"][0, -1, 0] = 1
        add(table, LOOKS, start_ms)
    return table


def add(table, column, time_ms):
    record(table, column, np.zeros(1, int), np.zeros(1, np.uint64), np.array([time_ms]), np.ones(1))


@pytest.mark.parametrize("rounds", [3, 50, 1000])
def test_each_start_has_exactly_the_looks_since(rounds):
    table = after_rounds(rounds, spared_ms=20)
    [starts_ms], [looks] = table.queries["starts_ms"], since(table.documents["recent"][..., LOOKS])
    assert (looks == rounds - np.maximum(starts_ms / 10 - 1, 0)).all() and 20 in starts_ms
    assert table.queries["odds"].sum() == rounds


def test_starts_thin_out_with_age():
    [looks] = since(after_rounds(300).documents["recent"][..., LOOKS])
    assert looks[1] > 50 and (looks[1:-1] / looks[2:] < 6).all()


def test_a_late_click_goes_to_the_period_of_its_search():
    table = after_rounds(3)
    table.documents["events"] = 2
    add(table, CLICKS, 25)
    add(table, CLICKS, 5)
    assert since(table.documents["recent"][..., CLICKS])[0, -4:].tolist() == [2, 1, 1, 0]


def test_clicks_that_were_struck_out_leave_the_periods_too():
    table = after_rounds(3)
    table.documents["events"] = 1
    add(table, CLICKS, 25)
    table.documents["events"] = 0
    add(table, CLICKS, 35)
    assert not table.documents["recent"][..., CLICKS].any()
