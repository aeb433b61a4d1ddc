"""Experiments on the real server."""

import json

import pytest

from loadtest.servers import wait_for
from tests.support.commands import rankvane

CANDIDATES = list("abcd")
RANKINGS = {"new": list("dcba"), "odd": list("bdac")}
OLD, NEW, ODD = {"name": "incoming"}, *({"name": "supplied", "ranking": name} for name in RANKINGS)


@pytest.fixture
def shop(frontend_with):
    return frontend_with(policy=OLD, click_window_s=0.5, rewards={"click": 1, "buy": 0})


def put(shop, method="ab", name=None, **settings):
    body = {"surface": shop.name, "method": method, "arms": {"old": OLD, "new": NEW}, **settings}
    return shop.server.api("PUT", f"experiments/{name or shop.name}", json=body)


def act(shop, action, **body):
    return shop.server.api("POST", f"experiments/{shop.name}/{action}", json=body)


def results(shop):
    shop.await_settled()
    return shop.server.read(f"experiments/{shop.name}")


def search(shop, users, **request):
    return shop.select_many(
        [{"candidates": CANDIDATES, "rankings": RANKINGS, "k": 2, "user": each, **request} for each in users]
    )


def tops(answers):
    return [answer["results"][0] for answer in answers]


def test_supplied_keeps_to_the_candidates_and_fills_up_in_the_callers_order(frontend_with):
    frontend = frontend_with(policy=NEW)
    assert frontend.select([1, 2, 3, "4"], rankings={"new": [9, 4, "3", 4]})["results"] == ["4", 3, 1, 2]
    assert frontend.select()["results"] == list("abc")


@pytest.mark.parametrize(
    ("method", "arms"),
    [("ab", {}), ("team_draft", {}), ("probabilistic", {}), ("team_draft", {"odd": ODD}), ("ab", {"odd": ODD})],
)
def test_the_better_ranking_wins_and_is_promoted(shop, method, arms):
    put(shop, method, arms={"old": OLD, "new": NEW, **arms}).raise_for_status()
    assert act(shop, "promote").status_code == 409
    answers = search(shop, range(600), k=1)
    shop.click_many(answers, "d")
    search(shop, [None] * 5), search(shop, range(7), rankings={"other": []})
    found = results(shop)
    assert (found["winner"], found["users"], found["impressions"], found["missing_ranking"]) == ("new", 600, 600, 7)
    effect = found["arms"]["new"]["measures"]["click"]
    assert effect["difference" if method == "ab" else "preference"]["low"] > 0 and ("lift" in effect) == (
        method == "ab"
    )
    assert act(shop, "promote").json()["status"] == "stopped"
    assert set(tops(search(shop, range(50)))) == {"d"} and results(shop)["impressions"] == 600


def test_raising_the_traffic_moves_nobody_and_the_holdout_stays_out(shop):
    shop.configure(policy=ODD, holdout=0.2, click_window_s=0.5)
    held = [top == "a" for top in tops(search(shop, range(1000)))]
    put(shop, traffic=0.3)
    before = tops(search(shop, range(1000), query="x"))
    put(shop, traffic=1)
    after = tops(search(shop, range(1000), query="y", session="another"))
    assert 480 < before.count("b") < 640 and "b" not in after
    assert all(old in ("b", new) for old, new in zip(before, after, strict=True))
    assert results(shop)["users"] == held.count(False)


@pytest.mark.parametrize("method", ["team_draft", "probabilistic"])
def test_interleaving_keeps_pins_and_pages_and_gives_no_arm_away(shop, method):
    put(shop, method, arms={"old": {"name": "thompson"}, "new": NEW})
    short = {"rankings": {"new": ["d", "gone", "b"]}, "offset": 10, "explain": True}
    answers = search(shop, range(60), pinned={"c": 12, "b": 30}, k=3, **short)
    assert {"".join(answer["results"]) for answer in answers} == {"acd", "dca"}
    assert {each["reason"] for answer in answers for each in answer["explain"]} == {"pinned", "experiment"}
    assert not any(word in json.dumps(answers) for word in ("new", "old", "supplied"))
    shop.click_many(answers, "c")
    ragged = [{"candidates": CANDIDATES[:size], "rankings": {"new": []}, "user": size} for size in (0, 1, 4)]
    assert [sorted(each["results"]) for each in shop.select_many(ragged)] == [[], ["a"], CANDIDATES]
    assert not shop.select([], user=1, rankings=RANKINGS)["degraded"]
    assert results(shop)["arms"]["new"]["measures"]["click"]["preference"]["value"] == 0
    assert results(shop)["uncontested"] == 4


@pytest.mark.parametrize(("method", "arm"), [("ab", NEW), ("team_draft", NEW), ("ab", {"name": "ucb"})])
def test_a_conversion_counts_once_whether_it_comes_early_or_late(shop, method, arm):
    put(shop, method, metric="buy:value", arms={"old": OLD, "new": arm})
    answers = search(shop, range(100), k=4)
    shop.click_many(answers, "d")
    shop.click_many(answers[:30], "d", type="buy", value=7)
    shop.await_settled()
    act(shop, "stop")
    shop.click_many(answers[20:60], "d", type="buy", value=7)
    old, new = results(shop)["arms"].values()
    if method == "ab":
        totals = [
            sum(each["measures"][name]["rate"] * each["users"] for each in (old, new)) for name in ("buy", "buy:value")
        ]
    else:
        totals = [100 * new["measures"][name]["preference"]["value"] for name in ("buy", "buy:value")]
    assert totals == pytest.approx([60, 420])


def test_learning_arms_start_warm_learn_apart_and_take_it_along_when_promoted(frontend_with):
    shop, greedy = frontend_with(click_window_s=0.5), {"name": "epsilon_greedy", "epsilon": 0}
    # It has results of its own, so that the other query learns nothing from it.
    known = {"query": "known", "candidates": list("wxyz")}
    shop.click_many(search(shop, range(100), k=4, **known), "y")
    shop.await_read()
    put(shop, arms={"greedy": greedy, "bold": {"name": "epsilon_greedy", "epsilon": 0.5}})
    assert tops(search(shop, range(100, 200), **known)).count("y") > 60
    for start in range(1000, 5000, 1000):
        answers = search(shop, range(start, start + 1000), k=1)
        shop.click_many(answers[::3], "a"), shop.click_many(answers, "d")
        shop.await_read()
    found = results(shop)
    assert len({answer["decision_id"].split(".")[1] for answer in answers}) == 1
    assert found["winner"] == "bold" and shop.counters() == {}
    assert "d" not in shop.server.read("queries", surface=found["arms"]["greedy"]["state"])["documents"]

    act(shop, "promote")
    shop.await_best("d", CANDIDATES)
    tag = f"rankvane:{{{shop.name}:0}}:"
    wait_for(lambda: not shop.server.redis().keys(tag + "1.*:[bqp]*"), "the arm states to be cleared away")
    assert (
        shop.report()["decisions"] == 4200 and results(shop)["arms"]["bold"]["users"] == found["arms"]["bold"]["users"]
    )


def test_a_promoted_portfolio_keeps_its_shares(shop):
    put(shop, arms={"old": OLD, "both": {"name": "portfolio", "policies": {"old": OLD, "new": NEW}}})
    shop.click_many(search(shop, range(600), k=1), "d")
    learned = shop.server.read(f"surfaces/{results(shop)['arms']['both']['state']}")["portfolio"]
    act(shop, "promote")
    wait_for(lambda: shop.report()["portfolio"] == learned, "the shares")
    assert learned["new"]["share"] > 0.9


@pytest.mark.parametrize("method", ["ab", "team_draft"])
def test_the_guardrail_stops_only_the_harmful_arm(shop, method):
    put(shop, method, arms={"old": OLD, "new": NEW, "odd": ODD}, guardrail=0.1)
    answers = search(shop, range(1000), k=1)
    shop.click_many(answers, "a"), shop.click_many(answers, "b")
    wait_for(lambda: results(shop)["arms"]["new"]["stopped"], "the guardrail")
    wait_for(lambda: "d" not in tops(search(shop, range(30), k=1)), "the workers to apply it")
    assert "b" in tops(search(shop, range(30), rankings={"odd": RANKINGS["odd"]}))
    found = results(shop)
    assert found["status"] == "running" and not found["arms"]["odd"]["stopped"] and not found["sample_ratio_alarm"]
    assert (
        f'rankvane_experiment_arm_stopped{{arm="new",experiment="{shop.name}"}} 1.0'
        in shop.server.http.get("/metrics").text
    )


def test_what_would_spoil_an_experiment_is_refused(shop):
    for settings, status in ({"metric": "view"}, 400), ({"surface": "none"}, 404), ({"arms": {"one": OLD}}, 400):
        assert put(shop, **settings).status_code == status
    assert [put(shop).status_code for _ in range(2)] == [200, 200]
    for settings in {"method": "team_draft"}, {"metric": "buy"}, {"arms": {"new": NEW, "old": OLD}}, {"name": "second"}:
        assert put(shop, **settings).status_code == 409
    config, api = shop.report()["config"], shop.server.api
    assert [api("PUT", f"surfaces/{shop.name}", json=config | each).status_code for each in ({}, {"holdout": 0.5})] == [
        200,
        409,
    ]
    assert api("DELETE", f"experiments/{shop.name}").status_code == 409
    act(shop, "stop")
    assert put(shop).status_code == 409
    shop.configure()
    assert [api(method, f"experiments/{shop.name}").status_code for method in ("DELETE", "GET")] == [200, 404]


def test_the_life_cycle_from_a_shell(shop):
    def experiment(*words):
        return rankvane("experiment", *words, "--data-dir", shop.server.folder).stdout

    arms = "--arm", "old=incoming", "--arm", "[new]=supplied:new"
    assert "team_draft" in experiment("start", shop.name, "--surface", shop.name, "--traffic", 0.1, *arms)
    assert json.loads(experiment("ramp", shop.name, 1, "--json"))["config"]["traffic"] == 1
    shop.click_many(search(shop, range(200)), "d")
    shop.await_settled()
    assert "[new] is preferred on click" in experiment("promote", shop.name)
    assert shop.report()["config"]["policy"] == NEW
