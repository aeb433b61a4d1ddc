"""Learning across queries on a real server."""

import itertools
import math
import time

import pytest

from loadtest.servers import wait_for
from tests.support.frontend import Frontend

CANDIDATES = list("abcdefgh")
people = itertools.count(1)


def teach(frontend, queries, liked, count=40):
    requests = [{"query": query, "candidates": CANDIDATES, "user": next(people)} for query in queries * count]
    frontend.click_many(frontend.select_many(requests), liked)
    frontend.await_read()


@pytest.mark.parametrize("shards", [1, 3])
def test_a_new_query_is_right_and_says_why(server, shards):
    frontend = Frontend(server, shards=shards, count_delay_s=1)
    spellings = ["running shoes", "shoes running", "runing shoes", "running shose"]
    teach(frontend, spellings, "f")
    # Other shards' queries reach the pools a step later. One that came before them would not know that it differs.
    wait_for(
        lambda: len(server.read("queries", surface=frontend.name, query=spellings[0]).get("related", ())) == 3, "all"
    )
    teach(frontend, ["running shoe for jane doe"], "f", count=2)
    teach(frontend, ["shoe polish"], "c", count=30)
    for query in "running shoe", "trainers", "sneakers", "pumps":
        frontend.await_best("f", CANDIDATES, query=query)
    answer = frontend.select(CANDIDATES, query="running shoe", explain=True, learn=False)
    assert sorted(each["query"] for each in answer["related"]) == sorted(spellings)
    first = answer["explain"][0]
    assert (first["id"], first["impressions"]) == ("f", 0) and math.prod(first["sources"].values()) > 1.5

    detail = server.read("queries/detail", surface=frontend.name, query="running shoes")
    assert sorted(each["query"] for each in detail["related"]) == sorted(spellings[1:])
    assert math.prod(detail["results"][0]["sources"].values()) > 1.5
    assert server.read("queries", surface=frontend.name, query="running shoes")["related"] == detail["related"]
    assert server.read("queries/detail", surface=frontend.name, query="shoe polish")["related"] == []


def test_an_import_warms_other_queries(server):
    frontend = Frontend(server)
    searches = [{"query": "Running  SHOES", "results": CANDIDATES, "rewards": {"click": [5]}}] * 50
    server.api("POST", "imports", json={"id": "1", "surface": frontend.name, "searches": searches}).raise_for_status()
    frontend.await_best("f", CANDIDATES, query="shoes, running")
    [related] = frontend.select(CANDIDATES[::-1], query="shoes, running", explain=True, learn=False)["related"]
    assert related["query"] == "running shoes"


def test_an_arm_starts_from_its_surfaces_pools(server):
    frontend = Frontend(server)
    teach(frontend, ["running shoes"], "f")
    arms = {"old": {"name": "thompson"}, "new": {"name": "ucb"}}
    experiment = {"surface": frontend.name, "method": "ab", "arms": arms}
    server.api("PUT", f"experiments/{frontend.name}", json=experiment).raise_for_status()

    time.sleep(0.3)  # Workers follow the settings every 0.1 s.
    requests = [{"query": "running shoe", "candidates": CANDIDATES, "user": at, "explain": True} for at in range(20)]
    firsts = [answer["explain"][0] for answer in frontend.select_many(requests)]
    assert {(each["id"], each["reason"]) for each in firsts} == {("f", "experiment")}


def test_features_are_learned_before_the_click_window_closes(server):
    frontend = Frontend(server, count_delay_s=0.5)

    def candidates(number):
        return [{"id": f"{number}-{at}", "features": {"sales": 10 ** ((at + number) % 6)}} for at in range(6)]

    numbers = range(150)
    answers = frontend.select_many(
        [{"query": f"q{at}", "candidates": candidates(at), "user": next(people)} for at in numbers]
    )
    clicks = [{"decision_id": answers[at]["decision_id"], "document": f"{at}-{(5 - at) % 6}"} for at in numbers]
    server.http.post("/click", json=clicks).raise_for_status()
    frontend.await_best("601-4", candidates(601), query="new")
    first = frontend.select(candidates(601), query="new", explain=True, learn=False)["explain"][0]
    assert max(first["features"], key=first["features"].get) == "features.sales"
