import json

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rankvane.arrays import text_key
from rankvane.contract.request_decoder import RequestDecoder
from rankvane.core.rules import apply_rules
from rankvane.errors import ApiError
from rankvane.models.batches import SearchBatch
from rankvane.models.glm import _inputs
from rankvane.policies.glm.model import Glm
from rankvane.policies.glm.vocabulary import Column, Vocabulary
from rankvane.policies.rankers.table import tabulate
from rankvane.records.features import pack_features, unpack_features
from rankvane.records.log import Decision, Listing, encode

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
        page = apply_rules(intake.page(text, {"default"}))
    except ApiError as error:
        return error.message
    names, [table] = tabulate([page.numbers or page.features], len(page.ids))
    return (
        page.sent_ids,
        page.values,
        page.constraints,
        {name: each for name, each in zip(names, table.T.tolist(), strict=True) if any(each)},
    )


def primed():
    intake = RequestDecoder()
    intake.page(body([{"id": 1, "features": USUAL}]), {"default"})
    return intake


@given(st.lists(candidates | st.just("bare"), max_size=3), st.sampled_from([{}, {"pinned": {"1": 1}}, {"odd": 1}]))
def test_a_known_form_changes_no_page_and_no_error(sent, request_fields):
    assert read(primed(), body(sent, **request_fields)) == read(RequestDecoder(), body(sent, **request_fields))


@given(
    st.lists(st.lists(candidates, min_size=1, max_size=3, unique_by=lambda each: each["id"]), min_size=1, max_size=3)
)
def test_a_known_form_changes_nothing_that_is_logged_or_that_the_glm_sees(searches):
    bodies = [
        body([{"id": each["id"], "features": each["features"]} for each in sent], surface="other") for sent in searches
    ]
    try:
        usual = [RequestDecoder().page(each, ()) for each in bodies]
    except ApiError:
        return
    formed = [primed().page(each, ()) for each in bodies]
    wanted = {place: list(range(len(page.ids)))[::-1] for place, page in enumerate(usual)}
    numbers = [
        Column("a", flag=False, centre=1, scale=2, unit=0.5),
        Column("", flag=False, centre=5),
        Column("caf\u00e9 id"),
    ]
    glm = Glm(Vocabulary(9, False, [*numbers, Column("brand", text_key("x"))]))
    decisions = [Decision("", Listing(0, 0, encode(page.ids), 0), len(page.ids), 1, 0) for page in usual]

    def logged(pages):
        rows = unpack_features(pack_features(pages), wanted)
        return [{name: value for name, value in row.items() if value is not None} for row in rows]

    assert logged(formed) == logged(usual)
    assert np.allclose(*(_inputs(glm, SearchBatch(decisions, pages, None)).features for pages in (formed, usual)))


def test_a_known_form_keeps_strings_where_they_are_read_and_is_not_for_sparse_features():
    sent = [{"id": 1, "features": USUAL}, {"id": 2, "features": {"a": 3}}]
    page = primed().page(body(sent, surface="other"), {"default"})
    assert np.array_equal(page.numbers.values, [[1.5, 2, 1], [3, np.nan, np.nan]], equal_nan=True)
    assert (page.features, primed().page(body(sent), {"default"}).features) == ([{"brand": "x"}, {}], ())
    assert primed().page(body(sent[1:]), ()).numbers is None
