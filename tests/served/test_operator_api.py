import pytest
from openapi_spec_validator import validate

from loadtest.servers import wait_for
from tests.support.frontend import Frontend, metrics

THOMPSON = {"name": "thompson"}


@pytest.mark.parametrize(
    "route", ["GET status", "GET surfaces", "GET surfaces/default", "PUT surfaces/x", "GET queries"]
)
def test_operator_routes_need_the_token(server, route):
    method, path = route.split()
    for headers in {}, {"Authorization": "Bearer wrong"}, {"Authorization": b"Bearer \xe9"}:
        assert server.http.request(method, f"/api/{path}", headers=headers).status_code == 401


def test_the_default_surface_has_the_documented_settings(server):
    config = server.read("surfaces/default")["config"]
    assert config.pop("policy").items() >= {"name": "thompson", "model": "counters"}.items()
    assert config == {
        "rewards": {"click": 1},
        "segment_by": [],
        "count_delay_s": 30,
        "click_window_s": 600,
        "conversion_window_s": 86400,
        "retention_days": 30,
        "holdout": 0.05,
        "events": {"mode": "classifier", "bucket_s": 60},
    }


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("x", {}, "policy"),
        ("x", {"policy": {"name": "magic"}}, "magic"),
        ("x", {"policy": {"name": "ucb", "epsilon": 0.1}}, "epsilon"),
        ("x", {"policy": THOMPSON, "holdout": 5}, "holdout"),
        ("x", {"policy": THOMPSON, "count_delay_s": 9, "click_window_s": 5}, "count_delay_s"),
        ("x", {"policy": THOMPSON, "rewards": {"click": 0}}, "rewards"),
        ("x", {"policy": THOMPSON, "rewards": {"a\n": 1}}, "rewards"),
        ("x", {"policy": THOMPSON, "rewards": dict.fromkeys("abcdefgh", 1)}, "8 types"),
        ("a}b", {"policy": THOMPSON}, "name"),
    ],
)
def test_bad_settings_are_refused_by_name(server, name, settings, cause):
    response = server.api("PUT", f"surfaces/{name}", json=settings)
    assert response.status_code == 400 and cause in response.json()["error"]["message"]
    assert server.api("GET", f"surfaces/{name}").status_code == 404


def test_a_surfaces_config_can_be_put_back_and_its_counters_stay(frontend):
    frontend.select()
    counters, config = frontend.counters(), frontend.report()["config"]
    assert frontend.server.api("PUT", f"surfaces/{frontend.name}", json=config).json()["config"] == config
    assert frontend.counters() == counters != {}


def test_the_openapi_document_is_valid_and_lists_only_real_routes(server):
    document = server.http.get("/openapi.json").json()
    validate(document)
    for path, operations in document["paths"].items():
        for method in operations.keys() - {"parameters"}:
            status = server.http.request(method, path.format(name="default", id=1)).status_code
            assert str(status) in operations[method]["responses"] and status != 404


def test_metrics_add_up_across_workers_and_outlive_them(own_server):
    frontend, fresh = Frontend(own_server), {"Connection": "close"}
    for round_ in range(3):
        for index in range(10):
            body = {"surface": frontend.name, "candidates": ["a"]}
            answer = own_server.http.post("/select", json=body, headers=fresh).json()
            for document in "aab":
                frontend.click(answer, document, fresh)
            own_server.http.post("/select", json=body | {"surface": f"no-{round_}-{index}"}, headers=fresh)
            own_server.http.request("PATCH", f"/no-{round_}-{index}", headers=fresh)
        frontend.await_read()
        for worker in own_server.workers():
            worker.kill()
            worker.wait(10)
        wait_for(lambda: own_server.http.get("/readyz", headers=fresh), "new workers")

    found = metrics(own_server)
    assert found["rankvane_decisions_total", frontend.name] == 30
    assert found["rankvane_clicks_total", frontend.name] == 30
    assert found["rankvane_refused_clicks_total", "not_shown"] == 30
    assert found["rankvane_errors_total", "unknown_surface", "select"] == 30
    assert found["rankvane_requests_total", "click", "202"] == 60
    assert found["rankvane_request_duration_seconds_count", "select"] == 60
    assert (found["rankvane_redis_up",], found["rankvane_learner_lag_seconds", frontend.name]) == (1, 0)
    assert not [key for key in found if "no-" in "".join(key)]
    files = [each.stat() for each in (own_server.folder / "worker-metrics").glob("counter_*")]
    assert len(files) == 3 and all(512 * each.st_blocks >= each.st_size for each in files)


def test_lag_shows_while_the_learner_is_stuck(own_server):
    frontend, learner = Frontend(own_server), own_server.child("learner")
    learner.suspend()
    try:
        frontend.click(frontend.select(), "a")
        assert (frontend.backlog()["lag"], frontend.backlog()["open"]) == (2, 1)
        wait_for(lambda: metrics(own_server)["rankvane_learner_lag_seconds", frontend.name] > 0.5, "lag in seconds")
    finally:
        learner.resume()
    assert frontend.counters()["a"]["clicks"] == 1
