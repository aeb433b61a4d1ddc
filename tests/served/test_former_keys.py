"""Spellings of one query on a server, and the counters that 0.1.0 kept for each."""

import json

import pytest

from loadtest.drills.audit import SHARED_TOKEN
from loadtest.servers import Server
from rankvane.admin.queries import report_query
from rankvane.contract.messages import SelectRequest
from rankvane.contract.settings import Settings
from rankvane.core import decide
from rankvane.core.hashing import Keyring
from rankvane.folding import fold_case
from rankvane.learner.loop import Learner
from rankvane.models.counters.codec import read_table
from rankvane.models.counters.segments import segment_of
from rankvane.policies.thompson import Thompson
from rankvane.store.config.deployment import load_deployment, put_surface
from rankvane.store.state.models import RedisState
from tests.support.commands import rankvane
from tests.support.frontend import Frontend
from tests.support.learner import catch_up
from tests.support.query_forms import FORMS

# With so many, some are sure to move between shards and some to stay, whatever the secret.
SPELLINGS = {f"{typed} {number}": f"{plain} {number}" for typed, plain in FORMS.items() for number in range(12)}


@pytest.fixture
def select_as_before(select, monkeypatch):
    def run(requests):
        with monkeypatch.context() as patch:
            patch.setattr(decide, "normal_query", fold_case)
            return select(requests)

    return run


def searches(queries, users, surface="shop", **more):
    return [
        {"surface": surface, "query": query, "candidates": ["a", "b"], "user": f"{user} {number}", **more}
        for number, query in enumerate(queries)
        for user in users
    ]


def stored(client, query, segment=0):
    deployment = load_deployment(client)
    surface, key = deployment.surfaces["shop"], Keyring(deployment.secret, "shop").query_key(query)
    return read_table(RedisState(client, surface.shards[surface.shard_of(key)]), [key ^ segment])


def test_searches_and_imports_count_for_one_query(frontend, tmp_path):
    queries = [*FORMS, *FORMS.values()]
    frontend.select_many([{"query": query, "candidates": ["a"]} for query in queries])
    (tmp_path / "log.jsonl").write_text(
        "\n".join(json.dumps({"query": each, "results": ["a"], "clicks": ["a"]}) for each in queries)
    )
    rankvane("import", tmp_path / "log.jsonl", "--surface", frontend.name, "--data-dir", frontend.server.folder)
    assert [frontend.counters(query) for query in queries] == [{"a": {"impressions": 4, "clicks": 2}}] * 6
    assert frontend.report()["queries"] == 3


@pytest.mark.parametrize("shards", [1, 3])
def test_former_counters_are_added_exactly_once(client, redis_url, select_as_before, shards):
    put_surface(client, "shop", Settings(Thompson(), count_delay_s=0, holdout=0, shards=shards))
    earlier = select_as_before(searches(SPELLINGS, "uvw")) + select_as_before(searches(SPELLINGS.values(), "xy"))
    with Server("--redis", redis_url, "--workers", "1", environment=SHARED_TOKEN) as server:
        frontend = Frontend(server)
        frontend.name = "shop"

        def counters():
            frontend.await_read()
            reports = [report_query(client, "shop", query).documents["b"] for query in SPELLINGS]
            return {(each.impressions, each.clicks) for each in reports}

        frontend.click_many([{"decision_id": each.decision_id, "results": each.results} for each in earlier], "b")
        assert counters() == {(2, 2)}
        for again in range(1, 4):
            frontend.select_many(searches(SPELLINGS, [again]))
            assert counters() == {(5 + again, 5)}
        assert "Traceback" not in server.log_file.read_text()


def test_segments_are_merged_and_one_person_stays_one(client, select, select_as_before):
    put_surface(client, "shop", Settings(Thompson(), count_delay_s=0, segment_by=["region"]))
    learner = Learner(client)
    select_as_before(searches(["other"], "abc", region="tr"))
    select_as_before(searches(["sofa\u200b"], "u", region="tr") + searches(["sofa"], "u", region="tr"))
    catch_up(learner)
    select(searches(["sofa\u200b"], "u", region="tr"))
    catch_up(learner)
    segment = segment_of(SelectRequest(["a"], region="tr"), ["region"])
    assert stored(client, "sofa").queries["people"].tolist() == [1]
    for each in 0, segment:
        assert stored(client, "sofa", each).documents["impressions"].tolist() == [3, 3]
        assert not stored(client, "sofa\u200b", each).names
