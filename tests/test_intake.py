import json

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rankvane.contract.intake import Intake
from rankvane.errors import Refusal
from rankvane.policies.rankers.table import tabulate

USUAL = {"a": 1.5, "": 2, "caf\u00e9 id": True, "brand": "x"}
values = st.one_of(st.floats(), st.integers(), st.booleans(), st.none(), st.just("text"), st.just("x" * 2000))
features = st.dictionaries(st.sampled_from([*USUAL, "new", 'q"']), values, max_size=2).map(lambda odd: USUAL | odd)
candidates = st.fixed_dictionaries(
    {"id": st.integers(0, 30), "features": features | st.just({"a": 3})}, optional={"value": st.floats(-1, 5)}
)


def body(sent, **request):
    return json.dumps({"candidates": sent, **request}).encode().ljust(3000)


def read(intake, text):
    try:
        page = intake.page(text, {"default"})
    except Refusal as refusal:
        return refusal.message
    names, [table] = tabulate([page.numbers or page.features], len(page.ids))
    return (
        page.sent_ids,
        page.values,
        page.pins,
        {name: each for name, each in zip(names, table.T.tolist(), strict=True) if any(each)},
    )


def primed():
    intake = Intake()
    intake.page(body([{"id": 1, "features": USUAL}]), {"default"})
    return intake


@given(st.lists(candidates | st.just("bare"), max_size=3), st.sampled_from([{}, {"pinned": {"1": 1}}, {"odd": 1}]))
def test_a_known_form_changes_no_page_and_no_error(sent, request_fields):
    assert read(primed(), body(sent, **request_fields)) == read(Intake(), body(sent, **request_fields))


def test_a_known_form_is_used_only_where_numbers_are_all_that_is_read():
    sent = [{"id": 1, "features": USUAL}, {"id": 2, "features": {"a": 3}}]
    assert np.array_equal(primed().page(body(sent), {"default"}).numbers.values, [[1.5, 2, 1], [3, 0, 0]])
    assert primed().page(body(sent, surface="other"), {"default"}).features[0] == USUAL
