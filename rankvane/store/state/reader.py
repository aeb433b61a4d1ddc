"""What the learner reads in a shard."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, zip_longest

import msgspec
import numpy as np

from rankvane.arrays import Floats, Keys
from rankvane.models.counters.codec import PAGE_QUERIES, read_queries
from rankvane.policies.counters.prior import Prior
from rankvane.policies.glm.blocks import Blocks
from rankvane.policies.glm.model import Glm
from rankvane.policies.glm.training import GlmMemory
from rankvane.policies.rankers import weights as model
from rankvane.records.log import (
    REWARD_ENTRY,
    WEIGHTS_FIELD,
    ConversionIndex,
    EntryId,
)
from rankvane.records.surface import Surface
from rankvane.store import glm, rankers
from rankvane.store.log.reader import PAGE_BYTES, LogReader
from rankvane.store.log.writer import decode_prior
from rankvane.store.redis.client import RedisClient, read_fields
from rankvane.store.redis.connection import StoreUnavailable

_PAGE_PEOPLE = 2000
_PAGE_CONVERSION_INDEXES = 32


class ShardReader(LogReader):
    def __init__(self, client: RedisClient, surface: Surface, learner: str = "") -> None:
        super().__init__(client, surface.name)
        self.surface = surface
        self.learner = learner

    def pending_rewards(self, until: EntryId, limit: int) -> list[bytes]:
        bound = b"(" + REWARD_ENTRY.pack(*until.next())
        rewards: list[bytes] = self.client.one("ZRANGEBYLEX", self.keys.pending, "-", bound, "LIMIT", 0, limit)
        return rewards

    def read_weights(self, entries: Sequence[EntryId]) -> dict[EntryId, bytes]:
        stored = self.client.call(*[("HGET", f"{self.keys.rewards}{entry}", WEIGHTS_FIELD) for entry in entries])
        return {entry: weights for entry, weights in zip(entries, stored, strict=True) if weights}

    def read_queries(self, query_keys: Sequence[int]) -> list[bytes | None]:
        return read_queries(self.client, self.keys, query_keys)

    def scan_queries(self, cursor: int) -> tuple[int, dict[int, bytes]]:
        after, flat = self.client.one("HSCAN", self.keys.queries, cursor, "COUNT", PAGE_QUERIES)
        return int(after), dict(zip(map(int, flat[::2]), flat[1::2], strict=True))

    def read_adoption_cursor(self) -> int | None:
        """How far a lane's queries have been moved to its surface: None before the start, and zero after the end."""
        cursor, turn = self.client.one("HMGET", self.keys.progress, "adopted_to", "turn")
        return int(cursor) if cursor else None if turn else 0

    def read_people(self, experiment: int, people: Keys, width: int) -> Floats:
        stored = read_fields(self.client, f"{self.keys.people}{experiment}", people.tolist(), _PAGE_PEOPLE)
        nobody = bytes(8 * width)
        return np.frombuffer(b"".join([each or nobody for each in stored])).reshape(-1, width)

    def read_glm(self) -> tuple[Glm, GlmMemory]:
        model, memory = self.client.one("HMGET", self.keys.glm, "model", "memory")
        return glm.unpack(model, Glm), glm.unpack(memory, GlmMemory)

    def read_ranker(self, key: str) -> tuple[model.LinearWeights, model.RankerMemory] | None:
        return rankers.read_ranker(self.client, self.keys, key)

    def read_versions(self, key: str) -> list[model.Version]:
        return rankers.read_versions(self.client, self.keys, key)

    def read_evidence(self, documents: Keys, width: int) -> Blocks:
        page = max(PAGE_BYTES // (4 * width * (width + 3)), 1)
        return glm.unpack_evidence(read_fields(self.client, self.keys.glm, documents.tolist(), page), width)

    def sample_queries(self, count: int) -> list[bytes]:
        """From all shards that answer, in turn, so that any first part of it is a fair sample too."""
        samples = [self._sample_own(count // self.surface.shard_count)]
        for shard in self.surface.shards[1:]:
            with suppress(StoreUnavailable):
                samples.append(ShardReader(self.client, shard)._sample_own(count // shard.shard_count))
        return list(filter(None, chain.from_iterable(zip_longest(*samples))))

    def read_prior(self) -> Prior:
        return decode_prior(self.client.one("HGET", self.surface.shards[0].keys.progress, "prior"))

    def _sample_own(self, count: int) -> list[bytes]:
        query_keys = [int(key) for key in self.client.one("HRANDFIELD", self.keys.queries, count)]
        if self.keys.inherited and len(query_keys) < count:
            more = self.client.one("HRANDFIELD", self.keys.inherited.queries, count - len(query_keys))
            query_keys = list({*query_keys, *map(int, more)})
        return [stored for stored in self.read_queries(query_keys) if stored]

    def oldest_conversion_indexes(self) -> list[ConversionIndex]:
        stored = self.client.one("LRANGE", self.keys.conversion_index, 0, _PAGE_CONVERSION_INDEXES - 1)
        return [msgspec.msgpack.decode(each, type=ConversionIndex) for each in stored]

    def learned_bytes(self) -> int:
        """An estimate of what the queries' counters take up."""
        keys = self.keys.queries, self.keys.once, self.keys.repeated
        return sum(size or 0 for size in self.client.call(*[("MEMORY", "USAGE", key, "SAMPLES", 200) for key in keys]))

    def stale_queries(self, index: str, keep: int, since_ms: int, least: int, most: int) -> list[bytes]:
        """The oldest queries of `keys.once` or `keys.repeated`: those beyond `keep`, or not searched since."""
        size, idle = self.client.call(("ZCARD", index), ("ZCOUNT", index, "-inf", since_ms))
        excess = min(max(size - keep, idle, least), most)
        stale: list[bytes] = self.client.one("ZRANGE", index, 0, excess - 1) if excess > 0 else []
        return stale
