"""The contextual policies through the real server."""

import time

import numpy as np
import pytest

from loadtest.servers import wait_for
from rankvane.store.keys import ShardKeys
from tests.support.frontend import Frontend

GLM = {"name": "thompson", "model": "glm"}


def teach(frontend, requests, wanted, rounds):
    for _ in range(rounds):
        for document, answers in zip(wanted, map(frontend.select_many, requests), strict=True):
            frontend.click_many(answers, document)
        frontend.await_settled()


@pytest.mark.parametrize("settings", [{"segment_by": ["region", "device"]}, {"policy": GLM}], ids=["segments", "glm"])
def test_each_audience_gets_its_own_order(frontend_with, settings):
    frontend = frontend_with(click_window_s=0.5, **settings)
    audiences = [{"region": "IN", "context": {"device": "phone"}}, {"region": "US", "context": {"device": "desktop"}}]
    teach(frontend, [[{"candidates": list("abc"), **each}] * 100 for each in audiences], "cb", rounds=3)
    for audience, best in zip(audiences, "cb", strict=True):
        frontend.await_best(best, "abc", **audience)
    assert frontend.counters()["a"]["impressions"] == 600
    assert frontend.report()["segments"] == 2 * ("segment_by" in settings)
    assert frontend.select("abc", region="FR", learn=False)["results"][2] == "a"


def test_the_glm_lives_in_redis_and_explains_itself(own_server):
    frontend, rng = Frontend(own_server, policy=GLM, click_window_s=0.5), np.random.default_rng(0)
    for turn in range(3):
        prices = rng.uniform(100, 900, (200, 4)).round(2).tolist()
        lists = [
            [
                {"id": f"{turn}-{row}-{at}", "features": {"price": price, "brand": "acme"}}
                for at, price in enumerate(each)
            ]
            for row, each in enumerate(prices)
        ]
        answers = frontend.select_many([{"candidates": each} for each in lists])
        clicks = [
            {"decision_id": answer["decision_id"], "document": min(each, key=lambda it: it["features"]["price"])["id"]}
            for answer, each in zip(answers, lists, strict=True)
        ]
        own_server.http.post("/click", json=clicks).raise_for_status()
        frontend.await_settled()
    own_server.stop()
    own_server.start()
    new = [{"id": "dear", "features": {"price": 800}}, "bare", {"id": "cheap", "features": {"price": 120, "odd": "x"}}]
    top, _, bottom = frontend.select(new, explain=True, learn=False)["explain"]
    assert (top["id"], bottom["id"]) == ("cheap", "dear")
    assert next(iter(top["features"])) == "features.price"
    assert top["features"]["features.price"] > 1 > -1 > bottom["features"]["features.price"]


def test_late_purchases_count_under_the_glm(frontend_with):
    frontend = frontend_with(policy=GLM, click_window_s=1, rewards={"click": 1, "purchase": 20})
    answers = frontend.select_many([{"candidates": ["bait", "bought"]}] * 400)
    frontend.click_many(answers[:200], "bait")
    frontend.click_many(answers[:80], "bought")
    frontend.await_settled()
    frontend.await_best("bait", ["bait", "bought"])
    frontend.click_many(answers[:40], "bought", type="purchase")
    frontend.await_best("bought", ["bait", "bought"])


def test_a_portfolio_shows_each_policys_share_and_reward(frontend_with):
    policies = {"caller": {"name": "incoming"}, "exp3": {"name": "exp3"}, "glm": GLM}
    frontend = frontend_with(policy={"name": "portfolio", "policies": policies}, click_window_s=0.5)
    assert [each["share"] for each in frontend.report()["portfolio"].values()] == pytest.approx([1 / 3] * 3, abs=0.001)
    assert len({frontend.select(session="s", explain=True)["explain"][0]["policy"] for _ in range(5)}) == 1
    teach(frontend, [[{"candidates": ["a", "b"], "k": 1}] * 300], "b", rounds=5)
    arms = frontend.report()["portfolio"]
    assert sum(each["decisions"] for each in arms.values()) == 1505
    assert (arms["caller"]["reward"], arms["caller"]["share"]) == (0, 0)
    assert max(each["reward"] for each in arms.values()) > 0.7
    frontend.await_best("b", ["a", "b"])
    frontend.configure(policy={"name": "portfolio", "policies": {"only": {"name": "random"}}})
    assert frontend.report()["portfolio"] == {"only": {"share": 1, "reward": 0, "decisions": 0}}


@pytest.mark.parametrize("policy", [GLM, {"name": "thompson"}, {"name": "exp3"}], ids=["glm", "segments", "exp3"])
def test_one_person_cannot_push_a_result_up_past_bystanders(frontend_with, policy):
    frontend, candidates = frontend_with(policy=policy, click_window_s=1, segment_by=["region"]), list("abcdefghij")
    frontend.select_many([{"candidates": candidates, "user": user} for user in range(3)])
    robot = [{"candidates": candidates, "user": "robot", "region": "own", "offset": at % 20} for at in range(1000)]
    frontend.click_many(frontend.select_many(robot), "j")
    frontend.await_settled()
    assert wait_for(lambda: frontend.counters()["j"]["clicks"] == 1000, "the clicks")
    frontend.configure(policy=policy, segment_by=["region"])
    assert frontend.select(candidates, region="own", learn=False)["results"][0] != "j"


def test_a_trickle_of_decisions_does_not_rewrite_the_glm_for_each(frontend_with):
    frontend = frontend_with(policy=GLM, click_window_s=4)
    redis, progress, writes = frontend.server.redis(), ShardKeys(frontend.name).progress, set()
    for at in range(60):
        frontend.select(context={f"x{each}": at * each for each in range(30)})
        writes.add(redis.hget(progress, "glm_turn"))
        time.sleep(0.1)
    settled = 60 - frontend.backlog()["open"]
    assert 2 <= len(writes) <= 2 + settled / 3
