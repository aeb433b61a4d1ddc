"""What a release stored opens whole in the present code. Only public behaviour is used, so internals may change."""

import gzip
import json
import shutil
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest

from loadtest.redises import redis_with_clock
from loadtest.servers import Server, wait_for
from tests.support.commands import rankvane

STATES = sorted(Path(__file__).parent.glob("*/state-*"))
KEY = "k" * 32
SECRETS = {"RANKVANE_API_KEY": KEY, "RANKVANE_OPERATOR_TOKEN": "t" * 32}
# By then the old learner's leases have run out.
DOWNTIME_S = 10


def assert_contains(found, expected, path):
    """Objects may have gained fields."""
    if isinstance(expected, dict):
        for name, each in expected.items():
            assert name in found, f"{path} lacks {name}"
            assert_contains(found[name], each, f"{path} {name}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), path
        for at, each in enumerate(expected):
            assert_contains(found[at], each, f"{path} {at}")
    else:
        assert found == (pytest.approx(expected, rel=1e-4) if isinstance(expected, float) else expected), path


def counted(report):
    """Leave out a query's estimates, which also draw on other queries."""
    if isinstance(report, list):
        return list(map(counted, report))
    if isinstance(report, dict):
        return {name: counted(each) for name, each in report.items() if name not in ("gain", "rate")}
    return report


def post(server, path, body):
    return server.http.post(path, json=body, headers={"Authorization": f"Bearer {KEY}"}).raise_for_status().json()


def report(server, path):
    return server.api("GET", path).raise_for_status().json()


def await_read(server):
    wait_for(lambda: (status := server.read("status"))["learner"] and not status["lag"], "the learner")


def rows(folder):
    return [row for file in folder.rglob("*.parquet") for row in pq.ParquetFile(file).read().to_pylist()]


def check_what_was_learned(server, old):
    # The release counted the snapshots of a query under test as queries, and they have been merged back.
    for surface, snapshots in ("counters", 2), ("exp3", 1):
        old.reports[f"surfaces/{surface}"]["queries"] -= snapshots
    for path, expected in old.reports.items():
        assert_contains(report(server, path), counted(expected) if path.startswith("queries/") else expected, path)
    for each in old.best:
        assert post(server, "/select", each["request"])["results"][0] == each["results"][0], each
    [counters] = [each["request"] for each in old.best if each["request"]["surface"] == "counters"]
    new_spelling = counters | {"query": "crhome"}
    wait_for(lambda: post(server, "/select", new_spelling)["results"][0] == old.liked, "old counters to be shared")
    assert server.api("POST", "news", json=old.stories).json() == {"accepted": 0, "repeats": len(old.stories)}
    for surface, counters in old.given_back.items():
        [event] = old.reports[f"events?surface={surface}"]["events"]
        server.api("PUT", f"events/{event['id']}/label", json={"surface": surface, "label": "false"}).raise_for_status()
        await_read(server)
        assert_contains(server.read("queries", surface=surface, query="paint"), counters, surface)


def carry_on(server, old):
    """Each surface gets one more click on an open decision, a repeat, and a new search. Returns all decisions' ids."""
    decisions = Counter(each for ids in old.decisions.values() for each in ids)
    for each in old.best:
        surface = each["request"]["surface"]
        new = post(server, "/select", each["request"] | {"learn": True, "user": "new"})["decision_id"]
        decisions[new] += 1
        for decision_id in old.unclicked[surface][0], old.clicked[surface][0], new:
            assert post(server, "/click", {"decision_id": decision_id, "document": old.liked})["status"] == "accepted"
    # A decision that the old release archived takes a conversion, and the two that had one take no second.
    for decision_id in old.decisions["ab"][3], *old.bought:
        post(server, "/click", {"decision_id": decision_id, "document": old.liked, "type": "purchase", "value": 7})
    await_read(server)
    return decisions


def check_learning_went_on(server, old):
    def gain(path, *fields):
        now, before = report(server, path), old.reports[path]
        for field in fields:
            now, before = now[field], before[field]
        return now - before

    for surface in old.decisions:
        assert [gain(f"surfaces/{surface}", each) for each in ("decisions", "clicks")] == [1, 2], surface
    for surface in "counters", "exp3":
        assert gain(f"queries?surface={surface}&query=chrome", "documents", old.liked, "clicks") == 2
    assert gain("queries?surface=glm&query=chrome", "documents", old.liked, "impressions") == 5
    assert gain("weights?surface=ranker", "searches") > 0
    assert gain("experiments/ab", "impressions") == 5 and gain("experiments/mixed", "impressions") > 0


def check_archive(archive, old, decisions):
    archived = rows(archive / "decisions")
    assert Counter(row["decision_id"] for row in archived) == decisions
    by_id = {row["decision_id"]: row for row in archived}
    for row in old.rows:
        assert_contains(by_id[row["decision_id"]], row, "an old row")
    for surface, unclicked in old.unclicked.items():
        settled = [by_id[each] for each in unclicked + old.clicked[surface]]
        assert [len(row["rewards"]) for row in settled] == [1, 0, 1, 1]
        assert all(row["user"] and row["session"] for row in settled)
    assert sorted(row["value"] for row in rows(archive / "conversions")) == [7, 25, 40]

    exported = rankvane("export", archive, "--surface", "counters", "--json")
    judged = [each for each in json.loads(exported.stdout)["judgments"] if each["document"] == old.liked]
    assert sum(each["impressions"] for each in judged) == len(old.decisions["counters"]) + 1
    # This policy needs the logged features.
    policy = json.dumps({"name": "linear", "weights": {"quality": 1}})
    evaluated = rankvane("evaluate", archive, "--surface", "glm", "--policy", policy, "--json")
    assert json.loads(evaluated.stdout)["rows"] == len(old.decisions["glm"]) + 1


@pytest.mark.parametrize("state", STATES, ids=lambda state: f"{state.parent.name}-{state.name}")
def test_a_releases_state_opens_whole(state, tmp_path):
    old = SimpleNamespace(**json.loads((state / "expected.json").read_text()))
    archive = tmp_path / "archive"
    shutil.unpack_archive(state / "archive.tar.xz", archive)
    old.rows = rows(archive / "decisions")
    offset_s = old.time + DOWNTIME_S - time.time()
    with redis_with_clock(offset_s, gzip.decompress((state / "redis.rdb.gz").read_bytes())) as (redis, set_offset):
        options = "--redis", redis.url, "--archive", str(archive), "--workers", "1"
        with Server(*options, environment=SECRETS) as server:
            await_read(server)
            check_what_was_learned(server, old)
            decisions = carry_on(server, old)
            # A larger step would be taken for a wrong clock.
            for passed_s in range(0, 2 * int(old.reports["surfaces/glm"]["config"]["click_window_s"]), 40):
                set_offset(offset_s + passed_s + 40)
                time.sleep(1)
            server.await_settled()
            check_learning_went_on(server, old)
            assert "Traceback" not in server.log_file.read_text()
    check_archive(archive, old, decisions)
