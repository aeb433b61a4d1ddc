"""On a real three-node cluster with TLS and an ACL user, two learners, and surfaces of three shards."""

import signal
import time

import pyarrow.parquet as pq
import pytest
from redis.crc import key_slot

from loadtest.servers import Server, wait_for
from rankvane.records.surface import shard_name
from rankvane.store.keys import DEPLOYMENT, ShardKeys
from tests.support.cluster import clustered
from tests.support.frontend import Frontend, archived

QUERIES = [f"query {number}" for number in range(30)]


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    with clustered(tmp_path_factory.mktemp("cluster")) as running:
        yield running


@pytest.fixture
def sharded(deployment):
    return lambda **settings: Frontend(deployment.server, **settings)


def holders(deployment, frontend):
    leases = [ShardKeys(shard_name(frontend.name, shard, 3)).lease for shard in range(3)]
    return [node_of(deployment, lease).run("GET", lease) for lease in leases]


def node_of(deployment, key):
    nodes = deployment.redis.primaries
    slot = key_slot(key.encode())
    [port] = [owner[1] for first, last, owner in nodes[0].run("CLUSTER", "SLOTS") if first <= slot <= last]
    return next(node for node in nodes if node.port == port)


def play(frontend, clicker):
    """Each user searches several queries, so their totals span shards. What is shown depends on no secret."""
    name, rankings = f"of-{frontend.name}", {"one": ["b", "a"], "two": ["b", "a"]}
    arms = {each: {"name": "supplied", "ranking": each} for each in rankings}
    frontend.server.api("PUT", f"experiments/{name}", json={"surface": frontend.name, "method": "ab", "arms": arms})
    past = [{"query": query, "results": ["a", "z"], "rewards": {"click": [1]}} for query in QUERIES]
    for _ in range(2):
        frontend.server.api("POST", "imports", json={"surface": frontend.name, "id": "past", "searches": past})
    requests = [{"query": QUERIES[at % 29], "user": at % 40, "request_id": at} for at in range(600)]
    answers = frontend.select_many([{"candidates": ["a", "b", "c"], "rankings": rankings, **each} for each in requests])
    frontend.server, own = clicker, frontend.server
    frontend.click_many(answers[::3], "a")
    frontend.server = own
    frontend.await_settled()
    frontend.click_many(answers[::6], "a", type="buy", value=2)
    frontend.await_archived()
    result, report = frontend.server.read(f"experiments/{name}"), frontend.report()
    return {
        "counters": [frontend.counters(query) for query in QUERIES],
        "totals": [report[field] for field in ("decisions", "clicks", "conversions", "queries")],
        "experiment": (result["users"], result["impressions"]),
        "measures": {
            measure: round(
                sum(arm["measures"][measure]["rate"] * arm["impressions"] for arm in result["arms"].values())
            )
            for measure in ("click", "buy", "buy:value")
        },
        "archive": sorted(
            (row["request_id"], row["query"], row["results"], row["rewards"]) for row in archived(frontend)
        ),
        "conversions": len(archived(frontend, "conversions")),
        "busiest": len(frontend.server.read("queries/top", surface=frontend.name)["busiest"]),
    }


def test_the_results_are_those_of_one_redis(deployment, sharded, frontend_with):
    settings = {"click_window_s": 3, "rewards": {"click": 1, "buy": 1}}
    alone, spread = frontend_with(**settings), sharded(**settings)
    expected = play(alone, alone.server)
    assert expected["totals"] == [600, 200, 100, 30] and expected["experiment"] == (40, 600)
    assert expected["measures"] == {"click": 200, "buy": 100, "buy:value": 200}
    assert play(spread, deployment.other) == expected
    assert len(set(holders(deployment, spread))) == 2
    assert {row["decision_id"].split(".")[1] for row in archived(spread)} == {"0", "1", "2"}
    assert all(node.run("DBSIZE") for node in deployment.redis.primaries)


@pytest.mark.parametrize("policy", [{"name": "pdgd"}, {"name": "thompson", "model": "glm"}], ids=str)
def test_a_model_learns_from_the_other_shards_and_serves_them_all(sharded, policy):
    frontend = sharded(policy=policy, click_window_s=1)
    candidates = [{"id": name, "features": {"good": int(name == "c")}} for name in "abc"]
    answers = frontend.select_many([{"candidates": candidates, "query": query} for query in QUERIES])
    shard_of = {query: answer["decision_id"].split(".")[1] for query, answer in zip(QUERIES, answers, strict=True)}
    elsewhere = [query for query in QUERIES if shard_of[query] != "0"]

    def learned():
        frontend.click_many(frontend.select_many([{"candidates": candidates, "query": q} for q in elsewhere * 10]), "c")
        frontend.await_settled()
        best = frontend.select_many([{"candidates": candidates, "query": query, "learn": False} for query in QUERIES])
        return all(each["results"][0] == "c" for each in best)

    wait_for(learned, "the model")


def test_events_of_all_shards_are_listed_and_labelled_as_one(sharded):
    frontend = sharded()
    server, surface = frontend.server, {"surface": frontend.name}
    for query in QUERIES:
        server.api("POST", "events", json=surface | {"query": query})
    frontend.await_read()
    events = server.read("events", **surface)["events"]
    assert len({event["id"] for event in events}) == len(QUERIES)
    for event in events[:10]:
        server.api("PUT", f"events/{event['id']}/label", json=surface | {"label": "real"}).raise_for_status()
    frontend.await_read()
    assert [event["label"] for event in server.read("events", **surface)["events"]] == ["real"] * 10 + [None] * 20


def test_a_promoted_arm_takes_every_shards_counters_along_and_its_arm_states_go(deployment, sharded):
    frontend = sharded(click_window_s=1)
    server, name = frontend.server, f"of-{frontend.name}"
    arms = {"old": {"name": "incoming"}, "new": {"name": "thompson"}}
    server.api("PUT", f"experiments/{name}", json={"surface": frontend.name, "method": "ab", "arms": arms})
    requests = [{"candidates": ["a", "b"], "query": QUERIES[user % 30], "user": user} for user in range(900)]
    frontend.click_many(frontend.select_many(requests), "b")
    frontend.await_settled()
    arm_state = server.read(f"experiments/{name}")["arms"]["new"]["state"]
    learned = [server.read("queries", surface=arm_state, query=query)["documents"] for query in QUERIES]
    server.api("POST", f"experiments/{name}/promote", json={"arm": "new"}).raise_for_status()
    wait_for(lambda: server.api("GET", f"surfaces/{arm_state}").status_code == 404, "the arm states to retire")
    assert all(learned) and [frontend.counters(query) for query in QUERIES] == learned
    assert (frontend.report()["decisions"], server.read(f"experiments/{name}")["users"]) == (900, 900)
    assert not [key for node in deployment.redis.primaries for key in node.run("KEYS", f"*{{{frontend.name}:*}}:1.*")]


def test_a_person_is_forgotten_in_every_shard(sharded):
    frontend = sharded(click_window_s=0.5)
    requests = [{"candidates": ["a"], "query": q, "user": user} for q in QUERIES for user in ("leaves", "stays")]
    frontend.select_many(requests)
    frontend.await_archived()
    frontend.select_many(requests)
    erasure = frontend.server.api("POST", "forget", json={"user": "leaves"}).json()["id"]
    wait_for(lambda: frontend.server.read(f"forget/{erasure}")["state"] == "done", "the erasure")
    frontend.await_archived()
    rows = archived(frontend)
    assert (len(rows), len({row["user"] for row in rows})) == (60, 1)


@pytest.mark.parametrize("used", [True, False])
def test_shards_are_set_once_and_before_the_first_search(server, used):
    def put(**settings):
        return server.api("PUT", f"surfaces/fixed-{used}", json={"policy": {"name": "ucb"}, **settings})

    assert put().status_code == 200
    if used:
        server.http.post("/select", json={"surface": f"fixed-{used}", "candidates": ["a"]})
    else:
        assert [put(shards=2).status_code, put().status_code, put(shards=2).status_code] == [200] * 3
    assert put(shards=3).json()["error"]["code"] == "shards_fixed"


def test_while_a_node_hangs_the_others_shards_are_served_settled_and_archived(deployment, sharded):
    """The node is the one with the settings, and it has the first shard too."""
    meta = node_of(deployment, DEPLOYMENT)
    frontend = next(
        each
        for each in iter(lambda: sharded(click_window_s=0.5), None)
        if node_of(deployment, ShardKeys(each.name).log) is meta
    )
    wait_for(lambda: None not in holders(deployment, frontend), "the learners")
    meta.process.send_signal(signal.SIGSTOP)
    try:
        requests = [{"candidates": ["a"], "query": query} for query in QUERIES]
        frontend.select_many(requests)
        served = {each["decision_id"] for each in frontend.select_many(requests * 10)} - {None}
        assert {name.split(".")[1] for name in served} == {"1", "2"}
        files = f"decisions/surface={frontend.name}/*/[0-9]*.parquet"
        archive = frontend.server.folder / "archive"
        wait_for(
            lambda: (
                served
                <= {name for file in archive.glob(files) for name in pq.read_table(file)["decision_id"].to_pylist()}
            ),
            "the archive",
        )
    finally:
        meta.process.send_signal(signal.SIGCONT)
    wait_for(lambda: frontend.server.api("GET", "status").is_success, "the node")
    frontend.await_archived()
    wait_for(lambda: not any(each["degraded"] for each in frontend.select_many(requests)), "recovery")


def test_a_slot_that_moves_degrades_its_shard_meanwhile_and_loses_nothing(deployment, sharded):
    frontend = sharded(shards=1, click_window_s=60)
    answer, log = frontend.select(), ShardKeys(frontend.name).log
    frontend.await_read()
    slot, source = key_slot(log.encode()), node_of(deployment, log)
    target = next(node for node in deployment.redis.primaries if node is not source)
    target.run("CLUSTER", "SETSLOT", slot, "IMPORTING", source.run("CLUSTER", "MYID"))
    source.run("CLUSTER", "SETSLOT", slot, "MIGRATING", target.run("CLUSTER", "MYID"))
    while keys := source.run("CLUSTER", "GETKEYSINSLOT", slot, 3):
        assert frontend.select()["degraded"] and frontend.click(answer, "a").status_code == 503
        source.run("MIGRATE", "127.0.0.1", target.port, "", 0, 5000, "AUTH", "admin", "KEYS", *keys)
        time.sleep(0.1)
    for node in sorted(deployment.redis.primaries, key=lambda each: each is not target):
        node.run("CLUSTER", "SETSLOT", slot, "NODE", target.run("CLUSTER", "MYID"))
    wait_for(lambda: frontend.click(answer, "a").status_code == 202, "the click")
    wait_for(lambda: not frontend.select()["degraded"], "recovery")
    assert frontend.counters()["a"] == {"impressions": 2, "clicks": 1}


def test_wrong_credentials_get_one_line(deployment):
    with pytest.raises(RuntimeError, match=r"^rankvane: Redis refused .*\n$"):
        Server(
            "--redis", deployment.redis.url.replace("p%40ss", "no"), environment=deployment.server.environment
        ).start()


def test_the_shards_of_a_learner_that_dies_are_taken_over(deployment, sharded):
    frontend = sharded()
    wait_for(lambda: len(set(holders(deployment, frontend)) - {None}) == 2, "both learners")
    learner = deployment.other.child("learner")
    learner.suspend()
    try:
        frontend.select_many([{"candidates": ["a"], "query": query} for query in QUERIES])
        assert [frontend.counters(query)["a"]["impressions"] for query in QUERIES] == [1] * 30
        assert len(set(holders(deployment, frontend))) == 1
    finally:
        learner.resume()
    wait_for(lambda: len(set(holders(deployment, frontend)) - {None}) == 2, "sharing again")
    assert [frontend.counters(query)["a"]["impressions"] for query in QUERIES] == [1] * 30
