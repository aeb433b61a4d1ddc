from loadtest.drills.audit import SHARED_TOKEN
from loadtest.drills.processes import kill_at_random
from loadtest.load import search
from loadtest.redises import RedisNode, make_certificate, sentinels
from loadtest.servers import RANKVANE, Server, running, wait_for
from rankvane.store.config.deployment import FORMAT
from tests.support.frontend import Frontend, metrics


def assert_degraded(frontend):
    answer = frontend.select([1, "b", "c", 1, "d"], k=3, pinned={"d": 2})
    assert answer == {"decision_id": None, "results": [1, "d", "b"], "degraded": True}
    assert frontend.server.http.get("/readyz").status_code == 200


def await_recovery(frontend):
    wait_for(lambda: not frontend.select(query="probe")["degraded"], "recovery")


def test_a_hung_redis_degrades_searches_refuses_clicks_and_recovers(own_server):
    frontend, redis = Frontend(own_server), own_server.child("redis.sock")
    answer = frontend.select()
    redis.suspend()
    try:
        for _ in range(3):
            assert_degraded(frontend)
        click = {"decision_id": answer["decision_id"], "document": "a"}
        for body in click, [click, {}]:
            response = own_server.http.post("/click", json=body)
            assert (response.status_code, response.headers["retry-after"]) == (503, "1")
        found = metrics(own_server)
        assert (found["rankvane_redis_up",], found["rankvane_degraded_answers_total", "redis_unavailable"]) == (0, 3)
        assert own_server.api("GET", "status").status_code == 503
    finally:
        redis.resume()
    await_recovery(frontend)
    assert frontend.click(answer, "a").status_code == 202
    assert frontend.counters() == {each: {"impressions": 1, "clicks": int(each == "a")} for each in "abc"}


def test_a_killed_redis_comes_back_with_everything(own_server):
    frontend = Frontend(own_server)
    answer = frontend.select()
    own_server.child("redis.sock").kill()
    await_recovery(frontend)
    wait_for(lambda: frontend.click(answer, "a").status_code == 202, "the click")
    assert frontend.counters()["a"] == {"impressions": 1, "clicks": 1}


def test_a_full_redis_keeps_taking_clicks_and_empties_by_itself():
    with Server("--redis-mb", "8") as server:
        frontend = Frontend(server, click_window_s=5, count_delay_s=5)
        batch = [search(query % 50) | {"request_id": str(3**query)[-400:]} for query in range(1000)]
        first = frontend.select()
        wait_for(lambda: frontend.select_many(batch[:500])[0]["degraded"], "a full Redis")
        assert_degraded(frontend)
        assert not frontend.select(learn=False)["degraded"]
        assert frontend.click(first, "a").status_code == 202
        await_recovery(frontend)


def test_at_maxmemory_clicks_are_refused_and_the_learner_carries_on(own_server):
    frontend = Frontend(own_server, click_window_s=2, count_delay_s=1)
    answer = frontend.select()
    own_server.redis().config_set("maxmemory", 1)
    assert_degraded(frontend)
    assert frontend.click(answer, "a").status_code == 503
    frontend.await_settled()
    own_server.redis().config_set("maxmemory", 0)
    await_recovery(frontend)


def test_kill_9_under_load_loses_nothing_and_counts_nothing_twice():
    audit = kill_at_random(seconds=6)
    assert audit.mishaps["unanswered"] and audit.clicks.acknowledged > 100
    assert audit.balances, audit


def test_replicas_share_one_redis_and_a_learner_of_their_own(redis_url):
    options = "--redis", redis_url, "--no-learner"
    with Server(*options, environment=SHARED_TOKEN) as first, Server(*options, environment=SHARED_TOKEN) as second:
        frontend = Frontend(first)
        answer = frontend.select()
        frontend.server = second
        assert frontend.click(answer, "b").status_code == 202
        assert (frontend.backlog()["lag"], frontend.backlog()["learner"]) == (2, False)
        with running([*RANKVANE, "learner", "--redis", redis_url, "--archive", "off"]):
            assert frontend.counters()["b"] == {"impressions": 1, "clicks": 1}


def test_a_server_whose_redis_is_away_from_the_start_still_answers_and_checks_it_when_it_comes():
    redis = RedisNode("maxmemory-policy volatile-lru")
    with Server("--redis", redis.url, environment=SHARED_TOKEN) as server:
        answer = server.http.post("/select", json={"candidates": ["a", "b"], "surface": "any"}).json()
        assert (answer["results"], answer["degraded"]) == (["a", "b"], True)
        with redis:
            wait_for(lambda: "ElastiCache" in server.log_file.read_text(), "the advice")
            assert "noeviction" in server.api("GET", "status").json()["error"]["message"]
            assert server.http.post("/select", json={"candidates": ["a"]}).json()["degraded"]
            redis.run("CONFIG", "SET", "maxmemory-policy", "noeviction")
            await_recovery(Frontend(server))


def test_sentinels_name_the_new_primary_over_tls(tmp_path):
    with (
        sentinels(certificate=make_certificate(tmp_path)) as redis,
        Server("--redis", redis.url, "--workers", "1", environment=SHARED_TOKEN) as server,
    ):
        frontend = Frontend(server)
        answer = frontend.select()
        wait_for(lambda: redis.replicas[0].run("KEYS", "*tickets*"), "replication")
        redis.primaries[0].kill()
        assert_degraded(frontend)
        await_recovery(frontend)
        assert frontend.click(answer, "a").status_code == 202
        assert frontend.counters()["a"] == {"impressions": 1, "clicks": 1}


def test_a_later_format_stops_a_running_server_from_writing(own_server):
    frontend, deployment = Frontend(own_server), "rankvane:{meta}:deployment"
    own_server.redis().hset(deployment, mapping={"format": 99, "revision": "later"})
    wait_for(lambda: frontend.select()["degraded"], "the error")
    assert "format 99" in own_server.api("GET", "status").json()["error"]["message"]
    own_server.redis().hset(deployment, "format", FORMAT)
    await_recovery(frontend)
