"""The event detector on the real server."""

import time

from loadtest.servers import wait_for
from tests.support.commands import rankvane
from tests.support.frontend import events, searches


def announce(frontend, query="chrome"):
    answer = frontend.server.api("POST", "events", json={"surface": frontend.name, "query": query})
    frontend.await_read()
    return answer


def test_a_late_click_counts_for_the_phase_of_its_decision(frontend_with):
    frontend = frontend_with(events={"mode": "oracle"})
    early, _ = searches(frontend, 5), searches(frontend, 2, "paint")
    assert [announce(frontend, " CHROME").status_code for _ in range(2)] == [202, 202]
    frontend.click_many(early, "b")
    frontend.click_many(searches(frontend, 3), "c")
    counted = {name: tuple(each.values()) for name, each in frontend.counters("chrome").items()}
    assert counted == {"a": (3, 0), "b": (3, 0), "c": (3, 3)}
    assert frontend.counters("paint")["a"]["impressions"] == 2
    [event] = events(frontend)
    assert (event["query"], event["state"], event["cause"]) == ("chrome", "testing", "operator")

    words = "--surface", frontend.name, "--data-dir", frontend.server.folder
    assert rankvane("events", "label", event["id"], "false", *words).returncode == 0
    counted = {name: tuple(each.values()) for name, each in frontend.counters("chrome").items()}
    assert counted == {"a": (8, 0), "b": (8, 5), "c": (8, 3)}
    assert frontend.server.read("queries", surface=frontend.name, query="chrome")["restarts"] == 1
    assert "false_alarm" in rankvane("events", "list", *words).stdout
    counted = f'rankvane_events_total{{state="false_alarm",surface="{frontend.name}"}} 1.0'
    assert counted in frontend.server.http.get("/metrics").text


def test_a_surge_is_caught_after_the_learner_has_been_killed(frontend_with):
    frontend = frontend_with(events={"bucket_s": 0.2}, click_window_s=0.5)

    def traffic(seconds, chrome):
        for _ in range(seconds * 10):
            frontend.click_many(searches(frontend, chrome)[::2] + searches(frontend, 10, "paint")[::2], "a")
            time.sleep(0.1 - time.time() % 0.1)

    traffic(3, 10)
    frontend.server.child("learner").kill()
    traffic(1, 10)
    traffic(2, 80)
    [event] = wait_for(lambda: [each for each in events(frontend) if each["state"] != "testing"], "a verdict")
    assert (event["query"], event["state"]) == ("chrome", "false_alarm") and event["features"]["volume"] >= 1
    assert frontend.counters("chrome")["a"]["impressions"] == 2000
    assert [each["id"] for each in frontend.server.read("events/review", surface=frontend.name)["events"]] == [
        event["id"]
    ]


def test_a_story_counts_once_and_several_restart_their_query(frontend_with):
    frontend = frontend_with(events={"bucket_s": 1})
    searches(frontend, 10, "zyzzyva")

    def buckets():
        return frontend.server.read("queries/detail", surface=frontend.name, query="zyzzyva")["signals"]["times"]

    wait_for(buckets, "the query to be watched")

    def post(stories):
        return frontend.server.api("POST", "news", json=stories).json()

    assert post([{"title": "Zyzzyva found"}, {"title": " zyzzyva  FOUND"}] * 10) == {"accepted": 1, "repeats": 19}
    seen = len(buckets())
    wait_for(lambda: len(buckets()) > seen + 1, "the story to be scored")
    assert events(frontend) == []
    post([{"title": f"Weevil {each}", "text": "It is a zyzzyva."} for each in range(8)])
    [event] = wait_for(lambda: events(frontend), "an event")
    assert event["features"]["news"] >= 1


def test_the_event_routes_name_what_is_wrong(frontend_with):
    frontend = frontend_with(events={"mode": "off"})
    assert announce(frontend).json()["status"] == "ignored" and events(frontend) == []
    for method, path, body, status, cause in [
        ("POST", "news", [{}], 400, "title"),
        ("POST", "news", [{"title": "x"}] * 1001, 400, "1000"),
        ("POST", "events", {"surface": "none", "query": "x"}, 404, "surface"),
        ("POST", "events", {}, 400, "query"),
        ("PUT", "events/99999999999999999999999/label", {"label": "real"}, 404, "no event"),
        ("PUT", "events/1/label", {"label": "maybe"}, 400, "label"),
        ("PUT", "surfaces/x", {"policy": {"name": "ucb"}, "events": {"feeds": ["file:///x"]}}, 400, "feeds"),
    ]:
        answer = frontend.server.api(method, path, json=body)
        assert answer.status_code == status and cause in answer.json()["error"]["message"]


def test_an_arms_events_are_listed_and_labelled_with_its_surfaces(frontend_with):
    frontend = frontend_with(events={"mode": "oracle"})
    arms = {"old": {"name": "thompson"}, "new": {"name": "ucb"}}
    experiment = {"surface": frontend.name, "method": "ab", "arms": arms}
    frontend.server.api("PUT", f"experiments/{frontend.name}", json=experiment).raise_for_status()
    announce(frontend)
    wait_for(lambda: len(events(frontend)) == 3, "the events of both arms")
    listed = {each["arm"]: each["id"] for each in events(frontend)}
    assert set(listed) == {None, "old", "new"} and len(set(listed.values())) == 3
    frontend.server.api("PUT", f"events/{listed['new']}/label", json={"surface": frontend.name, "label": "false"})
    wait_for(lambda: [each["arm"] for each in events(frontend) if each["label"]] == ["new"], "the label")


def test_a_change_spreads_to_related_queries_in_other_shards(frontend_with):
    frontend = frontend_with(events={"mode": "oracle", "bucket_s": 0.1}, shards=3)
    rare = [f"eclipse {year}" for year in range(2027, 2035)]

    def traffic(queries, count, liked):
        for query in queries:
            frontend.click_many(searches(frontend, count, query)[::2], liked)
        frontend.await_read()

    def best(query):
        return frontend.select(list("abc"), query=query, learn=False)["results"][0]

    for _ in range(4):
        traffic(["eclipse"], 60, "b")
        traffic(rare, 10, "b")
    announce(frontend, "eclipse")
    for _ in range(4):
        traffic(["eclipse"], 40, "c")
    wait_for(lambda: [best(each) for each in rare] == ["c"] * len(rare), "the related queries to follow")
    assert {each["query"] for each in events(frontend) if each["cause"] == "related"} == set(rare)
