"""The stored forms of linear rankers: each has a model, a memory and versions, under its policy's key."""

from collections.abc import Sequence
from typing import NamedTuple

from rankvane.policies.rankers.trace import RankerTrace
from rankvane.policies.rankers.weights import LinearWeights, RankerMemory, Version
from rankvane.records.packing import codec, pack_arrays, unpack_arrays
from rankvane.store.keys import ShardKeys
from rankvane.store.redis.client import RedisClient

PARTS = "model", "memory", "versions"


class RankerState(NamedTuple):
    model: LinearWeights
    memory: RankerMemory
    versions: list[Version] | None
    """None where they have not changed."""


def read_models(client: RedisClient, keys: ShardKeys, rankers: Sequence[str]) -> dict[str, LinearWeights]:
    stored = client.one("HMGET", keys.rankers, *[f"{key}:model" for key in rankers])
    return {key: unpack_arrays(each, LinearWeights) for key, each in zip(rankers, stored, strict=True) if each}


def read_ranker(client: RedisClient, keys: ShardKeys, key: str) -> tuple[LinearWeights, RankerMemory] | None:
    model, memory = client.one("HMGET", keys.rankers, f"{key}:model", f"{key}:memory")
    return (unpack_arrays(model, LinearWeights), unpack_arrays(memory, RankerMemory)) if model else None


def read_versions(client: RedisClient, keys: ShardKeys, key: str) -> list[Version]:
    stored = client.one("HGET", keys.rankers, f"{key}:versions")
    return unpack_arrays(stored, list[Version]) if stored else []


def pack_traces(traces: Sequence[RankerTrace]) -> bytes:
    return codec.compress_quickly(pack_arrays(traces)) if traces else b""


def unpack_traces(packed: bytes) -> list[RankerTrace]:
    return unpack_arrays(codec.decompress(packed), list[RankerTrace]) if packed else []
