"""The stored forms of linear rankers: each has a model, a memory and versions, under its policy's key."""

from collections.abc import Sequence
from typing import NamedTuple

from rankvane.policies.rankers.model import Memory, Model, Version
from rankvane.policies.rankers.play import Play
from rankvane.store.keys import ShardKeys
from rankvane.store.link import Link
from rankvane.store.packing import codec, pack_arrays, unpack_arrays

PARTS = "model", "memory", "versions"


class RankerState(NamedTuple):
    model: Model
    memory: Memory
    versions: list[Version] | None
    """None where they have not changed."""


def read_models(link: Link, keys: ShardKeys, rankers: Sequence[str]) -> dict[str, Model]:
    stored = link.one("HMGET", keys.rankers, *[f"{key}:model" for key in rankers])
    return {key: unpack_arrays(each, Model) for key, each in zip(rankers, stored, strict=True) if each}


def read_ranker(link: Link, keys: ShardKeys, key: str) -> tuple[Model, Memory] | None:
    model, memory = link.one("HMGET", keys.rankers, f"{key}:model", f"{key}:memory")
    return (unpack_arrays(model, Model), unpack_arrays(memory, Memory)) if model else None


def read_versions(link: Link, keys: ShardKeys, key: str) -> list[Version]:
    stored = link.one("HGET", keys.rankers, f"{key}:versions")
    return unpack_arrays(stored, list[Version]) if stored else []


def pack_plays(plays: Sequence[Play]) -> bytes:
    return codec.compress_quickly(pack_arrays(plays)) if plays else b""


def unpack_plays(packed: bytes) -> list[Play]:
    return unpack_arrays(codec.decompress(packed), list[Play]) if packed else []
