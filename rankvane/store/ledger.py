"""What the learner reads in a shard."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, zip_longest

import msgspec
import numpy as np

from rankvane.arrays import Floats, Keys
from rankvane.policies.counters.prior import Prior
from rankvane.policies.glm.blocks import Blocks
from rankvane.policies.glm.model import Glm
from rankvane.policies.glm.training import Memory
from rankvane.policies.rankers import model
from rankvane.store import glm, rankers
from rankvane.store.counters import PAGE_QUERIES, read_queries
from rankvane.store.entries import PAGE_BYTES, LogReader
from rankvane.store.link import Link, read_fields
from rankvane.store.log import decode_prior
from rankvane.store.node import StoreUnavailable
from rankvane.store.records import (
    REWARD_ENTRY,
    WEIGHTS_FIELD,
    EntryId,
    Receipts,
)
from rankvane.store.surface import Surface

_PAGE_PEOPLE = 2000
_PAGE_RECEIPTS = 32


class Ledger(LogReader):
    def __init__(self, link: Link, surface: Surface, learner: str = "") -> None:
        super().__init__(link, surface.name)
        self.surface = surface
        self.learner = learner

    def pending_rewards(self, until: EntryId, limit: int) -> list[bytes]:
        bound = b"(" + REWARD_ENTRY.pack(*until.next())
        rewards: list[bytes] = self.link.one("ZRANGEBYLEX", self.keys.pending, "-", bound, "LIMIT", 0, limit)
        return rewards

    def read_weights(self, entries: Sequence[EntryId]) -> dict[EntryId, bytes]:
        stored = self.link.call(*[("HGET", f"{self.keys.rewards}{entry}", WEIGHTS_FIELD) for entry in entries])
        return {entry: weights for entry, weights in zip(entries, stored, strict=True) if weights}

    def read_queries(self, query_keys: Sequence[int]) -> list[bytes | None]:
        return read_queries(self.link, self.keys, query_keys)

    def scan_queries(self, cursor: int) -> tuple[int, dict[int, bytes]]:
        after, flat = self.link.one("HSCAN", self.keys.queries, cursor, "COUNT", PAGE_QUERIES)
        return int(after), dict(zip(map(int, flat[::2]), flat[1::2], strict=True))

    def read_adoption_cursor(self) -> int | None:
        """How far a lane's queries have been moved to its surface: None before the start, and zero after the end."""
        cursor, turn = self.link.one("HMGET", self.keys.books, "adopted_to", "turn")
        return int(cursor) if cursor else None if turn else 0

    def read_people(self, experiment: int, people: Keys, width: int) -> Floats:
        stored = read_fields(self.link, f"{self.keys.people}{experiment}", people.tolist(), _PAGE_PEOPLE)
        nobody = bytes(8 * width)
        return np.frombuffer(b"".join([each or nobody for each in stored])).reshape(-1, width)

    def read_glm(self) -> tuple[Glm, Memory]:
        model, memory = self.link.one("HMGET", self.keys.glm, "model", "memory")
        return glm.unpack(model, Glm), glm.unpack(memory, Memory)

    def read_ranker(self, key: str) -> tuple[model.Model, model.Memory] | None:
        return rankers.read_ranker(self.link, self.keys, key)

    def read_versions(self, key: str) -> list[model.Version]:
        return rankers.read_versions(self.link, self.keys, key)

    def read_evidence(self, documents: Keys, width: int) -> Blocks:
        page = max(PAGE_BYTES // (4 * width * (width + 3)), 1)
        return glm.unpack_evidence(read_fields(self.link, self.keys.glm, documents.tolist(), page), width)

    def sample_queries(self, count: int) -> list[bytes]:
        """From all shards that answer, in turn, so that any first part of it is a fair sample too."""
        samples = [self._sample_own(count // self.surface.shard_count)]
        for shard in self.surface.shards[1:]:
            with suppress(StoreUnavailable):
                samples.append(Ledger(self.link, shard)._sample_own(count // shard.shard_count))
        return list(filter(None, chain.from_iterable(zip_longest(*samples))))

    def read_prior(self) -> Prior:
        return decode_prior(self.link.one("HGET", self.surface.shards[0].keys.books, "prior"))

    def _sample_own(self, count: int) -> list[bytes]:
        query_keys = [int(key) for key in self.link.one("HRANDFIELD", self.keys.queries, count)]
        if self.keys.inherited and len(query_keys) < count:
            more = self.link.one("HRANDFIELD", self.keys.inherited.queries, count - len(query_keys))
            query_keys = list({*query_keys, *map(int, more)})
        return [stored for stored in self.read_queries(query_keys) if stored]

    def oldest_receipts(self) -> list[Receipts]:
        stored = self.link.one("LRANGE", self.keys.receipts, 0, _PAGE_RECEIPTS - 1)
        return [msgspec.msgpack.decode(each, type=Receipts) for each in stored]

    def learned_bytes(self) -> int:
        """An estimate of what the queries' counters take up."""
        keys = self.keys.queries, self.keys.once, self.keys.repeated
        return sum(size or 0 for size in self.link.call(*[("MEMORY", "USAGE", key, "SAMPLES", 200) for key in keys]))

    def stale_queries(self, index: str, keep: int, since_ms: int, least: int, most: int) -> list[bytes]:
        """The oldest queries of `keys.once` or `keys.repeated`: those beyond `keep`, or not searched since."""
        size, idle = self.link.call(("ZCARD", index), ("ZCOUNT", index, "-inf", since_ms))
        excess = min(max(size - keep, idle, least), most)
        stale: list[bytes] = self.link.one("ZRANGE", index, 0, excess - 1) if excess > 0 else []
        return stale
