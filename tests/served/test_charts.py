"""The figures behind the dashboard."""

import time

import pytest

from loadtest.servers import wait_for
from rankvane.admin.time_series import report_timeline
from rankvane.store.charts import STEPS_S, ChartTransaction, Sample
from rankvane.store.config.deployment import load_deployment
from rankvane.store.log.reader import LogReader
from rankvane.store.redis.client import RedisClient
from rankvane.store.state.progress import read_progress


def test_a_timeline_adds_up_to_the_traffic_and_is_flat_while_there_is_none(frontend):
    def timeline():
        return frontend.server.read("timeline", surface=frontend.name)

    wait_for(lambda: timeline()["times"], "a quiet start")
    frontend.click_many(frontend.select_many([{"candidates": ["a"]}] * 100)[:30], "a")
    time.sleep(2)
    found = wait_for(
        lambda: (each := timeline())["searches_per_s"][-1] == 0 and any(each["searches_per_s"]) and each, "calm"
    )
    searches = [rate * found["step_s"] for rate in found["searches_per_s"]]
    assert sum(searches) == pytest.approx(100, abs=0.1)
    clicks = sum(count * (rate or 0) for count, rate in zip(searches, found["clicks_per_search"], strict=True))
    assert clicks == pytest.approx(30, abs=0.1)
    assert frontend.server.api("GET", "timeline", params={"span_s": "long"}).status_code == 400


@pytest.mark.parametrize(("span_s", "step_s", "points"), [(600, 2, 300), (21_600, 60, 360), (10**9, 21_600, 359)])
def test_a_long_span_comes_from_coarser_samples(redis_url, span_s, step_s, points):
    with RedisClient(redis_url, 5) as client:
        surface, progress = load_deployment(client).surfaces["default"], read_progress(client, "default")
        commit = ChartTransaction(LogReader(client, "default"), progress)
        for step in STEPS_S:
            for ago_s in range(400 * step, -1, -step):
                total = 10 * (10**8 - ago_s)
                commit.add_sample(
                    step, Sample(progress.now_ms - 1000 * ago_s, total, total // 4, 0, (0, 0, 0), [total] + [0] * 13)
                )
        assert commit.apply()
        found = report_timeline(client, surface, span_s)
    assert found.step_s == step_s and len(found.times) == pytest.approx(points, abs=1)
    assert (found.searches_per_s[-1], found.clicks_per_search[-1], found.median_ms[-1]) == (10, 0.25, 0.05)


def test_a_querys_learned_order_is_the_one_that_searches_get(frontend_with):
    frontend, candidates = frontend_with(policy={"name": "random"}), list("abcde")
    answers = frontend.select_many([{"candidates": candidates, "query": "Q"}] * 600)
    for document, clicks in ("d", 300), ("b", 100), ("e", 30):
        frontend.click_many(answers[:clicks], document)
    frontend.configure()
    frontend.await_best("d", candidates, query="q")
    frontend.await_read()
    detail = frontend.server.read("queries/detail", surface=frontend.name, query=" q")
    results = detail["results"]
    assert [each["id"] for each in results][:3] == frontend.select(candidates, query="q", learn=False)["results"][:3]
    assert [(each["id"], each["incoming_position"], each["clicks"]) for each in results[:2]] == [
        ("d", 4, 300),
        ("b", 2, 100),
    ]
    assert all(each["rate"]["low"] < each["rate"]["value"] < each["rate"]["high"] for each in results)
    [row] = frontend.server.read("queries/top", surface=frontend.name)["busiest"]
    # These users click wherever a result is, so once position bias is fitted no order gains anything.
    assert (row["query"], row["searches"]) == ("q", 600) and row["gain"] >= 0


def test_searches_are_answered_while_the_flask_worker_is_stuck(own_server):
    flask_worker = wait_for(own_server.flask_worker, "the Flask worker")
    flask_worker.suspend()
    try:
        assert not own_server.http.post("/select", json={"candidates": ["a"]}).json()["degraded"]
        assert own_server.http.get("/readyz").status_code == 200
    finally:
        flask_worker.kill()
    assert own_server.read("surfaces/default")["decisions"] == 1
