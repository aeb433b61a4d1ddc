import pytest

from loadtest.servers import Server, wait_for
from rankvane.models.state import EXAMPLES, POOLS, PROFILES
from rankvane.store.keys import ShardKeys
from tests.support.frontend import Frontend

SHOP = {"click": 1, "purchase": 20}


def test_a_click_counts_once_however_it_is_sent(shadow):
    answer = shadow.select([7, "b"])
    for document in 7, "7", 7:
        response = shadow.click(answer, document)
        assert (response.status_code, response.json()) == (202, {"status": "accepted"})
    assert shadow.click_many([answer, answer], 7) == [{"status": "accepted"}] * 2
    assert shadow.counters() == {"7": {"impressions": 1, "clicks": 1}, "b": {"impressions": 1, "clicks": 0}}
    assert shadow.report()["clicks"] == 1


def test_errors_name_their_cause(shadow):
    answer, neighbour = shadow.select_many([{"candidates": ["a", "b"], "k": 1}, {"candidates": ["b"]}])
    real = answer["decision_id"]
    forged = [
        real[:-1] + ("1" if real[-1] == "0" else "0"),
        neighbour["decision_id"][:-24] + real[-24:],
        "",
        "\u00e9.é",
    ]
    assert [shadow.click({"decision_id": each}, "a").status_code for each in forged] == [404] * 4
    for response, status, field in (
        (shadow.click(answer, "b"), 422, "`document`"),
        (shadow.click(answer, "a", type="purchase"), 422, "`type`"),
        (shadow.click(answer, "a", value=3), 400, "`value`"),
    ):
        assert response.status_code == status and field in response.json()["error"]["message"]
    assert shadow.report()["clicks"] == 0


def test_a_bad_click_spoils_no_other_in_its_array(shadow):
    answer = shadow.select()
    good = {"decision_id": answer["decision_id"], "document": "a"}
    answers = shadow.server.http.post("/click", json=[5, good | {"document": "x"}, good]).json()
    assert [each.get("status") or each["error"]["code"] for each in answers] == [
        "invalid_request",
        "not_shown",
        "accepted",
    ]


def test_an_impression_waits_for_its_delay_and_brings_its_clicks(frontend_with):
    frontend = frontend_with(count_delay_s=600)
    answer = frontend.select()
    frontend.click(answer, "a")
    assert frontend.counters() == {}
    frontend.configure(count_delay_s=0)
    assert wait_for(frontend.counters, "counting")["a"] == {"impressions": 1, "clicks": 1}
    frontend.click(answer, "b")
    assert frontend.counters()["b"] == {"impressions": 1, "clicks": 1}
    assert frontend.backlog()["open"] == 1


def test_a_settled_decision_refuses_clicks_and_leaves_nothing_behind(frontend_with):
    frontend = frontend_with(click_window_s=1, shards=1)
    answer = frontend.select()
    assert frontend.click(answer, "a").status_code == 202
    frontend.await_archived()
    assert frontend.click(answer, "b").status_code == 410
    redis, keys = frontend.server.redis(), ShardKeys(frontend.name)
    assert redis.xlen(keys.log) == 0
    left = {key.decode() for key in redis.keys(f"*{frontend.name}:*") if b":timeline:" not in key}
    assert left - {keys.readings} == {
        keys.log, keys.progress, keys.queries, keys.once, keys.lease, keys.clock,
        *(keys.prefix + each for each in (PROFILES, POOLS, EXAMPLES)),
    }  # fmt: skip


def test_a_late_conversion_is_taken_once_and_only_on_a_clicked_result(frontend_with):
    frontend = frontend_with(click_window_s=1, conversion_window_s=3600, rewards=SHOP, shards=1)
    answer = frontend.select()
    frontend.click(answer, "a")
    assert frontend.click(answer, "c", type="purchase").status_code == 202
    frontend.await_archived()
    assert [frontend.click(answer, each, type="purchase", value=9.5).status_code for each in "aab"] == [202, 202, 410]
    assert frontend.report()["conversions"] == 2
    redis, conversion_index = frontend.server.redis(), ShardKeys(frontend.name).rewards + "*"
    assert len(redis.keys(conversion_index)) == 1
    frontend.configure(click_window_s=1, conversion_window_s=0.5, rewards=SHOP, shards=1)
    assert frontend.click(answer, "a", type="purchase").status_code == 410
    wait_for(lambda: not redis.keys(conversion_index), "the click to be dropped")


def test_late_purchases_move_the_order_by_their_weight(frontend_with):
    frontend = frontend_with(policy={"name": "random"}, click_window_s=2, rewards=SHOP)
    answers = frontend.select_many([{"candidates": ["bait", "bought"]}] * 400)
    frontend.click_many(answers[:200], "bait")
    frontend.click_many(answers[:80], "bought")
    frontend.await_settled()
    frontend.click_many(answers[:40], "bought", type="purchase")
    frontend.await_best("bought", ["bait", "bought"])
    frontend.configure(rewards={"purchase": 0, "click": 1})
    frontend.await_best("bait", ["bait", "bought"])


def test_a_beacon_from_another_origin_may_click_and_nothing_more(frontend_with):
    frontend = frontend_with(rewards=SHOP)
    answer, browser = frontend.select(), {"Origin": "https://shop.example", "Content-Type": "text/plain"}
    preflight = frontend.server.http.options("/click", headers=browser)
    click = frontend.click(answer, "a", browser)
    assert (preflight.status_code, click.status_code) == (200, 202)
    for response in preflight, click:
        assert response.headers["access-control-allow-origin"] == "https://shop.example"
    assert frontend.click(answer, "a", browser, type="purchase").status_code == 401
    assert "access-control-allow-origin" not in frontend.server.http.post("/select", json={}, headers=browser).headers


def test_the_api_key_guards_select_and_conversions_but_not_clicks(tmp_path):
    (tmp_path / "key").write_text("sesame\r\n")
    with Server(environment={"RANKVANE_API_KEY_FILE": str(tmp_path / "key")}) as server:
        frontend, key = Frontend(server, rewards=SHOP), {"Authorization": "Bearer sesame"}
        body = {"surface": frontend.name, "candidates": ["a"]}
        for wrong in {}, {"Authorization": "Bearer sesam"}, {"Authorization": f"Bearer {server.token}"}:
            assert server.http.post("/select", json=body, headers=wrong).status_code == 401
        answer = server.http.post("/select", json=body, headers=key).json()
        assert frontend.click(answer, "a").status_code == 202
        assert frontend.click(answer, "a", {}, type="purchase").status_code == 401
        assert frontend.click(answer, "a", key, type="purchase").status_code == 202
        assert server.http.get("/api/status", headers=key).status_code == 401


@pytest.mark.parametrize("identity", ["user", "session"])
def test_one_person_clicking_a_thousand_times_does_not_put_a_result_on_top(frontend, identity):
    candidates = list("abcde")
    for _ in range(10):
        answers = frontend.select_many([{"candidates": candidates, identity: "mallory"}] * 100)
        frontend.await_read()
        frontend.click_many(answers, "e")
    assert frontend.counters()["e"]["clicks"] == 1000
    frontend.configure()
    assert frontend.select(candidates, learn=False)["results"][0] == "a"
    assert frontend.report()["discounted"] > 0.99


def test_a_shortened_window_holds_for_waiting_decisions(frontend):
    answer = frontend.select()
    frontend.configure(click_window_s=0.2)
    frontend.await_settled()
    assert frontend.click(answer, "a").status_code == 410


def test_clicks_kept_for_conversions_give_way_before_redis_fills(own_server):
    frontend, redis = Frontend(own_server, click_window_s=1, rewards=SHOP), own_server.redis()
    batches = []
    for _ in range(3):
        batches.append(frontend.select_many([{"candidates": list("abcdefghij")}] * 1000))
        for document in "abcde":
            frontend.click_many(batches[-1], document)
        frontend.await_archived()
    redis.config_set("maxmemory", int(redis.info("memory")["used_memory"] * 1.5))
    wait_for(lambda: frontend.click(batches[0][0], "a", type="purchase").status_code == 410, "the oldest to go")
    assert frontend.click(batches[-1][-1], "a", type="purchase").status_code == 202
