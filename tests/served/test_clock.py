"""A wrong clock deletes nothing, and learning goes on."""

import time

import pyarrow.parquet as pq
import pytest

from loadtest.drills.audit import SHARED_TOKEN
from loadtest.redises import redis_with_clock
from loadtest.servers import Server, wait_for
from rankvane.records.log import EntryId
from rankvane.serving.select import Selector
from rankvane.serving.surfaces import ServedSurfaces
from rankvane.store.redis.breaker import BreakerClient
from rankvane.store.redis.client import RedisClient
from tests.support.frontend import Frontend

DAY_S = 86_400


@pytest.mark.parametrize("days", [400, -400])
def test_a_clock_that_is_wrong_for_a_while(days):
    with (
        redis_with_clock() as (redis, set_offset),
        Server("--redis", redis.url, "--workers", "1", environment=SHARED_TOKEN) as server,
    ):
        quick = Frontend(server, click_window_s=0.5, rewards={"click": 1, "buy": 1})
        slow = Frontend(server, click_window_s=30)
        settled, unsettled = quick.select(query="before"), slow.select()
        quick.click(settled, "a"), quick.await_archived()

        def search(query, **more):
            answer = wait_for(lambda: (each := quick.select(query=query, **more))["decision_id"] and each, "logging")
            assert quick.click(answer, "b").status_code == 202
            quick.await_archived()
            assert quick.counters(query)["b"] == {"impressions": 1, "clicks": 1}

        set_offset(days * DAY_S)
        # A new learner looks at the archive's age at once.
        server.child("learner").terminate()
        search("meanwhile", user="gone")
        set_offset(0)
        search("after")

        assert quick.counters("before")["a"] == {"impressions": 1, "clicks": 1}
        assert quick.click(settled, "a", type="buy").status_code == slow.click(unsettled, "a").status_code == 202

        def days_off():
            rows = pq.read_table(server.folder / "archive/decisions").to_pylist()
            return {row["query"]: round((row["time"].timestamp() - time.time()) / DAY_S) for row in rows}

        assert days_off() == {"before": 0, "meanwhile": days, "after": 0}
        erasure = server.api("POST", "forget", json={"user": "gone"}).json()["id"]
        wait_for(lambda: server.read(f"forget/{erasure}")["state"] == "done", "the erasure")
        assert days_off() == {"before": 0, "after": 0}


def test_a_restored_redis_gives_out_no_id_again():
    def first_id(client):
        selector = Selector(ServedSurfaces(BreakerClient(client.url)), lambda *_: None, lambda *_: None)
        return EntryId.parse(selector.answer([b'{"candidates": ["a"]}'])[0].decision_id.split(".")[2])

    with redis_with_clock() as (redis, set_offset), RedisClient(redis.url, 5) as client:
        first_id(client)
        snapshot, ids = {key: client.one("DUMP", key) for key in client.one("KEYS", "*")}, []
        for offset_s in 100, 200:
            set_offset(offset_s)
            client.call(("FLUSHALL",), *[("RESTORE", key, 0, dumped) for key, dumped in snapshot.items()])
            ids.append(first_id(client))
    assert abs(ids[0].ms - ids[1].ms) < 1000 < abs(ids[0].sequence - ids[1].sequence)
