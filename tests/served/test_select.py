import pytest

from rankvane.records.packing import codec
from rankvane.store.keys import ShardKeys
from tests.support.frontend import Frontend

DOCUMENTS = [f"d{index}" for index in range(10)]


def test_the_default_surface_answers_as_the_contract_says(server):
    candidates = ["a", "b", {"id": "c", "features": {"bm25": 3.2, "brand": "acme", "gone": None}}]
    answer = server.http.post("/select", json={"query": "chrome", "candidates": candidates, "k": 2}).json()
    assert set(answer) == {"decision_id", "results", "degraded"}
    assert answer["decision_id"] and answer["degraded"] is False
    assert len(set(answer["results"]) & {"a", "b", "c"}) == 2


def test_ids_come_back_as_sent_and_repeats_count_once(shadow):
    assert shadow.select([42, "42", "7", {"id": 8}, 7, 2**70])["results"] == [42, "7", 8, 2**70]


@pytest.mark.parametrize(("candidates", "k", "size"), [(0, None, 0), (0, 5, 0), (3, 10, 3), (3, 0, 0), (1000, 7, 7)])
def test_results_hold_at_most_k(frontend, candidates, k, size):
    assert len(set(frontend.select(range(candidates), k=k)["results"])) == size
    assert sum(each["impressions"] for each in frontend.counters().values()) == size


def test_spellings_of_a_query_share_counters(frontend):
    for query in "Caf\u00e9 Noir", "  cafe\u0301   noir ", "CAF\u00c9\u00a0\uff2eOIR":
        frontend.select(query=query)
    assert frontend.counters("caf\u00e9 NOIR")["a"]["impressions"] == 3
    assert frontend.counters("cafe noir") == {}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"pinned": {"e": 1, "a": 3}}, "ebacd"),
        ({"pinned": {"a": 4}, "k": 3}, "bcd"),
        ({"pinned": {"a": 7}, "k": 5}, "bcde"),
        ({"pinned": {"a": 7}, "k": 6}, "bcdea"),
        ({"pinned": {"e": 12, "gone": 11}, "offset": 10, "k": 3}, "aeb"),
        ({"pinned": {"c": 2}, "offset": 10, "k": 3}, "abc"),
    ],
)
def test_pins_stay_put_or_wait_for_their_page(shadow, options, expected):
    assert "".join(shadow.select("abcde", **options)["results"]) == expected


def test_a_session_keeps_its_order_and_others_get_their_own(frontend_with):
    frontend = frontend_with(policy={"name": "random"})

    def orders(requests):
        return {tuple(frontend.select(DOCUMENTS, **request)["results"]) for request in requests}

    assert len(orders([{"session": "s"}] * 10)) == 1
    assert len(orders([{"session": "s", "offset": offset} for offset in (0, 10, 20)])) == 3
    assert len(orders([{"session": "s", "query": query} for query in "xyz"])) == 3
    assert len(orders([{"session": number} for number in range(10)])) == 10
    assert len(orders([{"user": "u"}] * 10)) == 10


def test_workers_agree_on_a_session_and_never_on_a_nonce(frontend_with):
    frontend = frontend_with(policy={"name": "random"})
    body = {"surface": frontend.name, "candidates": list(range(20))}

    def orders(request):
        answers = [
            frontend.server.http.post("/select", json=request, headers={"Connection": "close"}) for _ in range(40)
        ]
        return {tuple(answer.json()["results"]) for answer in answers}

    assert len(orders(body | {"session": "s"})) == 1
    assert len(orders(body)) == 40


def test_learn_false_logs_nothing_and_starts_from_the_callers_order(frontend):
    assert frontend.select(DOCUMENTS, learn=False) == {"decision_id": None, "results": DOCUMENTS, "degraded": False}
    assert frontend.report()["decisions"] == 0


def test_value_alone_moves_nothing(frontend):
    candidates = [{"id": "a", "value": 1}, "b", {"id": "c", "value": 50}, {"id": "d", "value": 899}]
    assert frontend.select(candidates, learn=False)["results"] == ["a", "b", "c", "d"]


def test_a_batch_keeps_its_order_across_sizes_surfaces_and_errors(shadow):
    answers = shadow.select_many(
        [
            {"candidates": ["a", "b"]},
            {"candidates": "oops"},
            {"candidates": list(range(300)), "k": 2},
            {"candidates": ["z"], "surface": "nowhere"},
            {"candidates": ["c"], "learn": False},
            {"candidates": []},
        ]
    )
    assert [each.get("results", each.get("error", {}).get("code")) for each in answers] == [
        ["a", "b"], "invalid_request", [0, 1], "unknown_surface", ["c"], [],
    ]  # fmt: skip
    assert shadow.select_many([]) == []


def test_the_largest_batch_is_counted_whole(frontend):
    answers = frontend.select_many([{"candidates": DOCUMENTS[: 1 + index % 10]} for index in range(1000)])
    assert len({answer["decision_id"] for answer in answers}) == 1000
    assert frontend.counters() == {f"d{i}": {"impressions": 1000 - 100 * i, "clicks": 0} for i in range(10)}


def test_shadow_mode_keeps_the_order_and_switches_on_warm(shadow):
    answers = shadow.select_many([{"candidates": DOCUMENTS, "user": user} for user in range(200)])
    shadow.click_many(answers[::2], "d6")
    shadow.await_read()
    assert shadow.select(DOCUMENTS)["results"] == shadow.select(DOCUMENTS, learn=False)["results"] == DOCUMENTS
    shadow.configure()
    top = shadow.select(DOCUMENTS, explain=True, pinned={"d0": 2})["explain"][:2]
    assert [(each["id"], each["position"], each["incoming_position"], each["reason"]) for each in top] == [
        ("d6", 1, 7, "best_known"),
        ("d0", 2, 1, "pinned"),
    ]
    assert (top[0]["clicks"], top[0]["estimate"] > 10 * top[1]["estimate"]) == (100, True)


def test_the_holdout_is_sticky_keeps_the_callers_order_and_measures_lift(frontend_with):
    frontend = frontend_with(policy={"name": "random"}, holdout=0.3)
    requests = [{"candidates": DOCUMENTS, "user": user} for user in range(1000)]
    first, second = frontend.select_many(requests), frontend.select_many(requests)
    held = [answer["results"] == DOCUMENTS for answer in first]
    assert held == [answer["results"] == DOCUMENTS for answer in second]
    assert 230 < sum(held) < 370
    anonymous = frontend.select_many([{"candidates": DOCUMENTS}] * 100)
    assert all(answer["results"] != DOCUMENTS for answer in anonymous)

    frontend.click_many(first, "d0")
    frontend.click_many([answer for answer, kept in zip(second, held, strict=True) if not kept], "d0")
    frontend.click_many(anonymous, "d0")
    frontend.await_read()
    lift = frontend.report()["lift"]
    assert lift["value"] == pytest.approx(1)
    assert lift["holdout"] == {"searches": 2 * sum(held), "clicks": sum(held)}
    frontend.configure(holdout=0.3)
    assert frontend.report()["lift"]["value"] is None


def test_user_and_session_ids_reach_redis_only_as_hashes(own_server):

    frontend = Frontend(own_server)
    frontend.select(query="plain query", user="alice@example.com", session="cookie-value")
    [entry] = own_server.redis().keys(ShardKeys(frontend.name).entry + "*")
    stored = codec.decompress(own_server.redis().get(entry))
    stored += b"".join(file.read_bytes() for file in own_server.folder.glob("appendonlydir/*"))
    assert b"plain query" in stored
    assert b"alice" not in stored and b"cookie" not in stored
