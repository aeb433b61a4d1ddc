"""A surface's events and the history of its signals."""

from collections.abc import Iterable

import msgspec

from rankvane.event_detector.events import Event
from rankvane.event_detector.signals import History
from rankvane.event_detector.upgrade import upgrade
from rankvane.records.packing import codec, pack_arrays, unpack_arrays
from rankvane.records.surface import Surface
from rankvane.store.keys import ShardKeys, keys_of
from rankvane.store.redis.client import RedisClient

_EVENT = msgspec.msgpack.Decoder(Event)


def read_events(client: RedisClient, shards: Iterable[Surface]) -> list[Event]:
    return [_EVENT.decode(each) for shard in shards for each in client.one("HVALS", keys_of(shard).events)]


def pack_history(history: History) -> bytes:
    return codec.compress(pack_arrays(history))


def read_history(client: RedisClient, surface: str) -> History | None:
    stored = client.one("GET", ShardKeys(surface).signals)
    if not stored:
        return None
    history = unpack_arrays(codec.decompress(stored), History)
    upgrade(history.watchlist)
    return history
