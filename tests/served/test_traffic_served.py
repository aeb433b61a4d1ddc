"""Robots, pins and missing clicks, through the server and its commands."""

import csv
import json

from tests.support.commands import rankvane
from tests.support.frontend import metrics


def test_a_robot_in_an_imported_log_moves_nothing(frontend, tmp_path):
    people = [{"user": each, "clicks": ["b"] if each % 10 == 0 else []} for each in range(1000)]
    searches, log = people + [{"user": "robot", "clicks": ["e"]}] * 100, tmp_path / "log.jsonl"
    log.write_text("\n".join(json.dumps({"query": "q", "results": list("abcde")} | each) for each in searches))
    rankvane("import", log, "--surface", frontend.name, "--data-dir", frontend.server.folder)
    frontend.await_read()
    frontend.await_best("b", list("abcde"), query="q")
    assert frontend.counters("q")["e"]["clicks"] == 100


def test_a_pinned_result_gets_no_judgment(frontend_with):
    frontend = frontend_with(click_window_s=1)
    answers = frontend.select_many([{"candidates": ["a", "ad"], "pinned": {"ad": 1}, "user": n} for n in range(50)])
    frontend.click_many(answers, "ad")
    frontend.await_archived()
    printed = rankvane("export", frontend.server.folder, "--surface", frontend.name).stdout
    assert [each["document"] for each in csv.DictReader(printed.splitlines())] == ["a"]


def test_status_and_metrics_tell_of_missing_clicks_and_of_robots(frontend_with):
    frontend = frontend_with(click_window_s=1, shards=1)
    for user in (lambda n: n), (lambda n: "robot"):
        frontend.select_many([{"candidates": ["a", "b"], "query": f"q{n % 9}", "user": user(n)} for n in range(1000)])
        frontend.await_settled()
    own = frontend.backlog()
    assert own["click_level"] < 0.1 and 0.45 < own["robot_share"] < 0.7
    found = metrics(frontend.server)
    assert found["rankvane_robot_share", frontend.name] == own["robot_share"]
    printed = rankvane("status", "--data-dir", frontend.server.folder).stdout
    assert f"of the usual on {frontend.name}" in printed and f"searches on {frontend.name} are set aside" in printed
