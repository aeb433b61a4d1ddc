import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rankvane.contract.messages import ClickRequest, SelectRequest


def body(**fields):
    return json.dumps({"candidates": ["a"], **fields}).encode()


def names(count, value=1, prefix=""):
    return {f"{prefix}{at}": value for at in range(count)}


def tagged(count):
    return [{"id": at, "features": names(500, prefix=f"{at}:")} for at in range(count)]


BAD_SELECTS = {
    "too many rankings": (body(rankings=names(129, [])), "128"),
    "far too many rankings": (body(rankings=names(20_000, [])), "`rankings` has more than 128"),
    "far too many ranked ids": (body(rankings={"a": [1] * 200_000}), "a list has more than 1,000"),
    "far too many pins": (body(pinned=names(20_000)), "`pinned` has more than 1,000"),
    "far too much context": (body(context=names(20_000)), "`context` has more than 512"),
    "far too many features": (body(candidates=[{"id": 1, "features": names(20_000)}]), "more than 512 features"),
    "far too many candidates": (body(candidates=[1] * 50_000), "`candidates` has more than 1,000"),
    "too many feature names": (body(candidates=[*tagged(20), {"id": "x", "features": {"x": 1}}], k=1), "10,000"),
    "many long numbers": (body(candidates=[10**4000] * 20), "512 digits"),
    "a field hidden by its repeat": (body(pinned=names(20_000))[:-1] + b', "pinned": null}', "repeated"),
    "a large unknown field": (body(extra=[1] * 50_000), "extra"),
    "NaN in a large body": (body(candidates=tagged(20), context={"x": float("nan")}), "NaN"),
    "empty": (b"", "not valid JSON"),
    "cut short": (b'{"candidates": ["a"', "not valid JSON"),
    "no candidates": (b"{}", "candidates"),
    "not an object": (b"3", "Expected `object`"),
    "unknown field": (body(qeury="x"), "qeury"),
    "unknown field in a candidate": (body(candidates=[{"id": 1, "score": 2}]), "score"),
    "boolean id": (body(candidates=[True]), "candidates[0]"),
    "fractional id": (body(candidates=[1.5]), "candidates[0]"),
    "NaN": (body(context={"x": float("nan")}), "NaN"),
    "overflow": (b'{"candidates": [{"id": 1, "value": 1e999}]}', "value"),
    "negative value": (body(candidates=[{"id": 1, "value": -1}]), "value"),
    "negative k": (body(k=-1), "$.k"),
    "huge offset": (body(offset=10**30), "offset"),
    "k missing": (body(candidates=list(range(21))), "`k` is required"),
    "too many candidates": (body(candidates=list(range(1001)), k=1), "1000"),
    "long query": (body(query="q" * 1025), "query"),
    "long id": (body(candidates=["i" * 513]), "512"),
    "long number": (body(candidates=[10**600]), "512"),
    "too many features": (body(candidates=[{"id": 1, "features": dict.fromkeys(map(str, range(513)), 1)}]), "512"),
    "nested context": (body(context={"a": {"b": 1}}), "context"),
    "pins collide": (body(candidates=["a", "b"], pinned={"a": 1, "b": 1}), "pinned"),
    "pin at zero": (body(pinned={"a": 0}), "pinned"),
    "deep nesting": (b"[" * 200_000, "nested too deeply"),
    "invalid UTF-8": (b'{"candidates": ["\xff"]}', "UTF-8"),
    "half an emoji": (body(query="cut \ud83d"), "UTF-8"),
    "too many items": (b"[" + b"{}," * 1000 + b"{}]", "1,000"),
}


@pytest.mark.parametrize("case", BAD_SELECTS)
def test_a_bad_select_is_a_400_that_names_the_cause(server, case):
    content, cause = BAD_SELECTS[case]
    response = server.http.post("/select", content=content)
    assert response.status_code == 400
    assert cause in response.json()["error"]["message"]


def test_a_search_at_every_limit_is_answered_whatever_its_strings_hold(shadow):
    marks = '\\",:NaN\\'
    answer = shadow.select(
        tagged(20),
        query="7" * 1024,
        context=names(512, marks, marks),
        pinned=names(1000, prefix=marks),
        rankings=names(128, [",:"] * 1000, marks),
        learn=False,
    )
    assert len(answer["results"]) == 20 and not answer["degraded"]


def test_an_oversized_item_spoils_only_itself(shadow):
    huge, fine = shadow.select_many([{"candidates": [1] * 50_000}, {"candidates": [1]}])
    click = {"decision_id": fine["decision_id"], "document": 1}
    padded, taken = shadow.server.http.post("/click", json=[click | {"type": "x" * 70_000}, click]).json()
    assert [huge["error"]["code"], padded["error"]["code"]] == ["invalid_request", "too_large"]
    assert taken == {"status": "accepted"}


def test_bad_unicode_spoils_only_its_own_item(server):
    items = [
        body(query="\ud83d"),
        body(query="\U0001f600 \\ud83d \0"),
        b'{"candidates": ["\xff"]}',
        body(user="\udc00"),
    ]
    answers = server.http.post("/select", content=b"[" + b",".join(items) + b"]").json()
    assert ["results" in answer for answer in answers] == [False, True, False, False]


def test_nan_spoils_only_its_own_item(shadow):
    values = [float("nan"), 1, float("-inf")]
    items = [body(surface=shadow.name, candidates=['NaN "Infinity'], context={"x": value}) for value in values]
    nan, fine, infinite = shadow.server.http.post("/select", content=b"[" + b",".join(items) + b"]").json()
    assert fine["results"] == ['NaN "Infinity']
    assert "NaN" in nan["error"]["message"] and "context" in infinite["error"]["message"]


@pytest.mark.parametrize("chunked", [False, True])
@pytest.mark.parametrize("path", ["/select", "/click", "/api/surfaces/x"])
def test_a_huge_body_is_a_413(server, path, chunked):
    parts = [b" " * (1 << 20)] * 9
    response = server.http.post(path, content=iter(parts) if chunked else b"".join(parts))
    assert (response.status_code, response.json()["error"]["code"]) == (413, "too_large")


def test_odd_text_is_counted_as_it_was_sent(shadow):
    ids = ["", " ", "\0", "a\r\nb", "{x}*", "<script>", "\U0001f600" * 512]
    answer = shadow.select(ids, query="}:{\0 \u202e", region="\n", request_id=10**40)
    assert [shadow.click(answer, each).status_code for each in ids] == [202] * len(ids)
    assert shadow.counters("}:{\0 \u202e") == {each: {"impressions": 1, "clicks": 1} for each in ids}


scalars = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(max_size=5)
)
ids = st.integers(0, 9) | st.text("ab", max_size=2)
flat = st.dictionaries(st.text("xyz", max_size=2), scalars, max_size=3)
detailed = st.fixed_dictionaries({"id": ids}, optional={"value": st.floats(0, 1e15), "features": flat})
plausible = st.fixed_dictionaries(
    {"candidates": st.lists(ids | detailed, max_size=8)},
    optional={
        "query": st.text("aA ", max_size=2),
        "k": st.integers(0, 9),
        "offset": st.integers(0, 3) | st.just(10**6),
        "pinned": st.dictionaries(ids.map(str), st.integers(1, 9), max_size=3),
        "user": ids,
        "session": ids,
        "region": st.text(max_size=2),
        "context": flat,
        "learn": st.booleans(),
        "explain": st.booleans(),
    },
)
fields = st.sampled_from(SelectRequest.__struct_fields__ + ClickRequest.__struct_fields__)
wild = st.recursive(scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(fields, inner, max_size=4))


POLICIES = {"a": {"name": "thompson"}, "b": {"name": "ucb", "model": "glm"}, "c": {"name": "exp3"}}


@pytest.mark.parametrize("policy", [*POLICIES.values(), {"name": "portfolio", "policies": POLICIES}], ids="abcd")
def test_no_request_breaks_the_server_or_stops_the_learner(frontend_with, policy):
    frontend = frontend_with(policy=policy, click_window_s=0.2, segment_by=["region", "x"], holdout=0.2)

    @given(st.lists(plausible, max_size=6), wild)
    @settings(max_examples=150)
    def check(requests, noise):
        for request, answer in zip(requests, frontend.select_many(requests), strict=True):
            if "error" in answer:
                assert "pinned" in answer["error"]["message"]
                continue
            sent = {str(each["id"] if isinstance(each, dict) else each) for each in request["candidates"]}
            results = list(map(str, answer["results"]))
            assert not answer["degraded"]
            if answer["decision_id"] and results:
                frontend.click(answer, results[-1])
            assert len(set(results)) == len(results) <= request.get("k", 9) and set(results) <= sent
        for path in "/select", "/click":
            assert frontend.server.http.post(path, content=json.dumps(noise)).status_code < 500

    check()
    frontend.await_settled()
    assert frontend.report()["queries"] > 0
