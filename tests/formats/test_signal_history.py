"""The detector goes on from the history that release 0.1.0 stored."""

import gzip
from pathlib import Path

import numpy as np
import pytest

from loadtest.redises import redis_with_clock
from rankvane.event_detector.signals import History, Signals
from rankvane.records.packing import codec, unpack_arrays
from rankvane.store.keys import ShardKeys
from rankvane.store.redis.client import RedisClient
from rankvane.store.state.events import read_history


@pytest.mark.parametrize("state", sorted(Path(__file__).parent.glob("0.1.0/state-*")), ids=lambda state: state.name)
def test_watched_queries_keep_their_levels(state):
    with redis_with_clock(0, gzip.decompress((state / "redis.rdb.gz").read_bytes())) as (redis, _):
        client = RedisClient(redis.url, timeout_s=5)
        old = unpack_arrays(codec.decompress(client.one("GET", ShardKeys("portfolio").signals)), History).watchlist
        history = read_history(client, "portfolio")
    assert history.watchlist.queries == old.queries and "metal" in old.queries
    assert np.array_equal(history.watchlist.rows["volume"]["usual"][:, 0], old.rows["volume"]["level"])

    signals, key = Signals(history), int(old.rows["key"][old.queries.index("metal")])
    for searches, alarms in (3, []), (60, ["metal"]):
        signals.add([(key, "metal", b"", b"", None)] * searches)
        signals.advance(history.bucket + 1)
        assert [alarm.query for alarm in signals.alarms.values()] == alarms
