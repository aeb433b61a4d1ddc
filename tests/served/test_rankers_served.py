"""Linear rankers on the real server."""

import itertools
import json

import numpy as np
import pytest

from loadtest.servers import wait_for
from tests.support.commands import rankvane

_users = itertools.count()


def page(values):
    return [
        {"id": at, "features": {"good": good * 100, "noise": noise, "brand": "x"}}
        for at, (good, noise) in enumerate(values)
    ]


def teach(frontend, rounds, liked=0):
    """Users click what is high in one of the two features."""
    rng = np.random.default_rng(next(_users))
    for _ in range(rounds):
        values = rng.random((400, 5, 2))
        answers = frontend.select_many(
            [{"candidates": page(each), "user": next(_users), "k": 2} for each in values.tolist()]
        )
        clicks = [
            {"decision_id": answer["decision_id"], "document": at}
            for answer, each in zip(answers, values, strict=True)
            for at in answer["results"]
            if each[at, liked] > 0.7
        ]
        frontend.server.http.post("/click", json=clicks)
        frontend.await_settled()


def weights(frontend, action="", body=None, **query):
    path, method = (f"weights/{action}", "POST") if action else ("weights", "GET")
    return frontend.server.api(method, path, params={"surface": frontend.name, **query}, json=body)


def test_linear_orders_by_the_raw_sum_and_says_why(frontend_with):
    frontend = frontend_with(policy={"name": "linear", "weights": {"bm25": 1, "price": -0.01, "new": 2}})
    features = [{"bm25": 3, "price": 250}, {"bm25": 1, "price": None}, {"new": True, "price": 50, "x": 1e300}, None]
    answer = frontend.select([{"id": at, "features": each} for at, each in enumerate(features)], explain=True)
    assert answer["results"] == [2, 1, 0, 3] and answer["explain"][0]["features"]["features.new"] == 1.5
    assert frontend.report()["weights"] == {"bm25": 1, "price": -0.01, "new": 2}
    assert weights(frontend, "freeze").status_code == 409
    assert frontend.server.api("PUT", "surfaces/x", json={"policy": {"name": "linear"}}).status_code == 400


def test_weights_are_learned_exported_frozen_and_rolled_back(frontend_with):
    frontend = frontend_with(policy={"name": "pdgd", "weights": {}}, click_window_s=0.4)
    teach(frontend, 2)
    frozen = weights(frontend, "freeze").json()
    learned = frozen["weights"]
    assert frozen["frozen"] and 100 * learned["good"] > 3 * abs(learned["noise"])
    assert weights(frontend, format="solr").json()["params"]["weights"] == learned == frontend.report()["weights"]
    words = "--surface", frontend.name, "--data-dir", frontend.server.folder
    assert (
        json.loads(
            json.loads(rankvane("weights", "export", "opensearch", *words).stdout)["model"]["model"]["definition"]
        )
        == learned
    )

    teach(frontend, 1, liked=1)
    values = np.random.default_rng(0).random((20, 2))
    exported_order = (-values @ [100 * learned["good"], learned["noise"]]).argsort().tolist()
    assert frontend.select(page(values.tolist()))["results"] == exported_order
    assert weights(frontend, "unfreeze").json()["weights"] == learned
    teach(frontend, 1, liked=1)
    assert frontend.report()["weights"]["noise"] > learned["noise"] + 1
    assert f"rollback to {frozen['version']}" in rankvane("weights", "rollback", frozen["version"], *words).stdout
    assert frontend.report()["weights"] == learned
    assert [weights(frontend, "rollback", {"version": 99}).status_code, weights(frontend, version="x").status_code] == [
        404,
        400,
    ]


@pytest.mark.parametrize(("method", "name"), [("ab", "ridge"), ("team_draft", "mgd")])
def test_a_ranker_learns_as_an_arm_and_keeps_it_when_promoted(frontend_with, method, name):
    frontend = frontend_with(click_window_s=0.4)
    arms = {"old": {"name": "incoming"}, "new": {"name": name, "weights": {}}}
    frontend.server.api(
        "PUT", f"experiments/{frontend.name}", json={"surface": frontend.name, "method": method, "arms": arms}
    )
    teach(frontend, 4)
    assert frontend.server.api("POST", f"experiments/{frontend.name}/promote").json()["promoted"] == "new"
    wait_for(lambda: frontend.report()["weights"].get("good", 0) > 0, "the weights")


@pytest.mark.parametrize("policy", ["incoming", "ridge"])
def test_fit_imitates_the_order_in_the_log(frontend_with, policy):
    frontend = frontend_with(policy={"name": policy})
    pages = np.random.default_rng(0).random((40, 10, 2)).tolist()
    frontend.select_many([{"candidates": page(sorted(each, reverse=True))} for each in pages])
    words = "--surface", frontend.name, "--data-dir", frontend.server.folder, "--json"
    printed = json.loads(rankvane("weights", "fit", *words).stdout)
    assert (printed["unused"], printed["agreement"]) == (["noise"], 1) and printed["weights"]["good"] > 0
