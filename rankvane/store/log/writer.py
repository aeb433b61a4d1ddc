"""What workers do in a shard: read learned state, log decisions and accept rewards."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import astuple

from rankvane.models.counters.codec import read_queries
from rankvane.policies.counters.prior import Prior
from rankvane.policies.glm.model import Glm
from rankvane.policies.rankers.weights import LinearWeights
from rankvane.records.log import (
    REWARD_IMPRESSION,
    REWARD_VALUE,
    Entry,
    EntryId,
    Impression,
    ImpressionIndex,
    decode_impression_index,
    encode,
    pack_entry,
    pack_reward,
)
from rankvane.records.packing import plain_size
from rankvane.records.summary import Allocation
from rankvane.records.surface import Surface
from rankvane.store import glm
from rankvane.store.rankers import read_models
from rankvane.store.redis.client import RedisClient, script
from rankvane.store.redis.connection import Argument, StoreUnavailable

_STAGED_MS = 5000
# What can become of a reward, unless it is a repeat.
CLOSED, ACCEPTED = range(2)


class Reward(msgspec.Struct, gc=False):
    entry: EntryId
    place: int
    document: int
    slot: int
    impression: Impression | None
    """None once the entry has settled."""
    value: float | None
    click_window_ms: int


def decode_prior(stored: bytes | None) -> Prior:
    return Prior() if stored is None else msgspec.msgpack.decode(stored, type=Prior)


def decode_allocation(stored: bytes | None) -> Allocation | None:
    return None if stored is None else msgspec.msgpack.decode(stored, type=Allocation)


@dataclass
class Published:
    """What the learner has to tell workers about a whole surface."""

    prior: Prior = field(default_factory=Prior)
    allocation: Allocation | None = None
    glm: Glm = field(default_factory=Glm)
    rankers: dict[str, LinearWeights] = field(default_factory=dict)


class Publisher:
    """Reads it from the first shard."""

    def __init__(self, client: RedisClient, surface: Surface) -> None:
        self._client = client
        self._keys = surface.keys
        self._uses_glm = "glm" in surface.sources
        self._rankers = [key for key, ranker in surface.rankers.items() if ranker.learns]
        self.published = Published()
        self._stored_prior = self._glm_turn = None

    def read(self) -> Published:
        published = self.published
        prior, allocation, glm_turn = self._client.one("HMGET", self._keys.progress, "prior", "allocation", "glm_turn")
        published.allocation = decode_allocation(allocation)
        if prior != self._stored_prior:
            self._stored_prior, published.prior = prior, decode_prior(prior)
        if self._uses_glm and glm_turn != self._glm_turn:
            published.glm, self._glm_turn = glm.unpack(self._client.one("HGET", self._keys.glm, "model"), Glm), glm_turn
        if self._rankers:
            published.rankers = read_models(self._client, self._keys, self._rankers)
        return published


class LogWriter:
    def __init__(self, client: RedisClient, surface: Surface, publisher: Publisher) -> None:
        self._client, self._keys, self._is_first = client, surface.keys, surface.is_first
        self._publisher = publisher

    def read_published(self) -> Published:
        try:
            return self._publisher.read()
        except StoreUnavailable:
            if self._is_first:
                raise
            # The other shards carry on without the first one's node.
            return self._publisher.published

    def read_queries(self, query_keys: Sequence[int]) -> list[bytes | None]:
        return read_queries(self._client, self._keys, query_keys)

    def append(self, entry: Entry, impression_index: ImpressionIndex, give_up_ms: int) -> str:
        keys, (packed, attachment) = self._keys, pack_entry(entry)
        staged = keys.attachment + (secrets.token_hex(8) if attachment else "")
        sizes = plain_size(packed), sum(map(plain_size, filter(None, (entry.features, entry.traces))))
        arguments = (
            packed,
            encode(impression_index),
            len(entry.decisions),
            *sizes,
            impression_index.window_ms,
            give_up_ms,
        )
        stage = [("SET", staged, attachment, "PX", _STAGED_MS)] if attachment else []
        prefixes = keys.entry, keys.impression_index, keys.attachment
        append = script("append", (keys.log, keys.progress, keys.clock, staged), *prefixes, *arguments)
        entry_id: bytes | None = self._client.call(*stage, append)[-1]
        if entry_id is None:
            raise StoreUnavailable("Redis got the entry too late")
        return entry_id.decode()

    def read_impression_indexes(self, entries: Sequence[EntryId]) -> dict[EntryId, ImpressionIndex]:
        """Entries that have settled are left out."""
        stored = self._client.one("MGET", *[f"{self._keys.impression_index}{entry}" for entry in entries])
        return {entry: decode_impression_index(each) for entry, each in zip(entries, stored, strict=True) if each}

    def accept(self, rewards: Sequence[Reward], conversion_window_ms: int) -> list[int]:
        keys = self._keys
        arguments: list[Argument] = [keys.impression_index, keys.rewards, conversion_window_ms, REWARD_IMPRESSION.size]
        for entry, place, document, slot, impression, value, window_ms in map(astuple, rewards):
            packed_value = b"" if value is None else REWARD_VALUE.pack(value)
            arguments += (str(entry), *pack_reward(entry, place, document, slot, impression), packed_value, window_ms)
        outcomes: list[int] = self._client.one(
            *script("reward", (keys.pending, keys.progress, keys.late, keys.clock), *arguments)
        )
        return outcomes
