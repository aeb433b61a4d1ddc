"""What the learner reads in a shard."""

from collections.abc import Sequence

import msgspec
import numpy as np

from rankvane.arrays import Floats, Keys
from rankvane.models.batches import Counted
from rankvane.models.state import MEMBERS, POOLS, PROFILES
from rankvane.records.log import (
    REWARD_ENTRY,
    VIEWS_FIELD,
    WEIGHTS_FIELD,
    ConversionIndex,
    EntryId,
)
from rankvane.records.surface import Surface
from rankvane.store.log.reader import LogReader
from rankvane.store.redis.client import RedisClient, read_fields

_PAGE_PEOPLE, _PAGE_QUERIES = 2000, 500
_PAGE_CONVERSION_INDEXES = 32


class ShardReader(LogReader):
    """Reads a shard's log and its learned state, on behalf of one learner."""

    def __init__(self, client: RedisClient, surface: Surface, learner: str = "") -> None:
        super().__init__(client, surface.name)
        self.surface = surface
        self.learner = learner

    def pending_rewards(self, until: EntryId, limit: int) -> list[bytes]:
        bound = b"(" + REWARD_ENTRY.pack(*until.next())
        rewards: list[bytes] = self.client.one("ZRANGEBYLEX", self.keys.pending, "-", bound, "LIMIT", 0, limit)
        return rewards

    def read_counted(self, entries: Sequence[EntryId]) -> dict[EntryId, Counted]:
        """Read how the decisions of these entries were counted, for those in which any was not counted as usual."""
        stored = self.client.call(
            *[("HMGET", f"{self.keys.rewards}{each}", WEIGHTS_FIELD, VIEWS_FIELD) for each in entries]
        )
        return {entry: Counted(*each) for entry, each in zip(entries, stored, strict=True) if any(each)}

    def scan_queries(self, cursor: int) -> tuple[int, dict[int, bytes]]:
        after, flat = self.client.one("HSCAN", self.keys.queries, cursor, "COUNT", _PAGE_QUERIES)
        return int(after), dict(zip(map(int, flat[::2]), flat[1::2], strict=True))

    def read_adoption_cursor(self) -> int | None:
        """Return how far an arm state's queries have moved to its surface: None at first, and 0 when done."""
        cursor, turn = self.client.one("HMGET", self.keys.progress, "adopted_to", "turn")
        return int(cursor) if cursor else None if turn else 0

    def read_people(self, experiment: int, people: Keys, width: int) -> Floats:
        """Return each person's row of an experiment's totals, which is zeros for a newcomer."""
        stored = read_fields(self.client, f"{self.keys.people}{experiment}", people.tolist(), _PAGE_PEOPLE)
        nobody = bytes(8 * width)
        return np.frombuffer(b"".join([each or nobody for each in stored])).reshape(-1, width)

    def oldest_conversion_indexes(self) -> list[ConversionIndex]:
        stored = self.client.one("LRANGE", self.keys.conversion_index, 0, _PAGE_CONVERSION_INDEXES - 1)
        return [msgspec.msgpack.decode(each, type=ConversionIndex) for each in stored]

    def learned_bytes(self) -> int:
        """Estimate the bytes that the queries' counters and the pools take up."""
        shared = [self.keys.prefix + name for name in (PROFILES, POOLS, MEMBERS)]
        keys = self.keys.queries, self.keys.once, self.keys.repeated, *shared
        return sum(size or 0 for size in self.client.call(*[("MEMORY", "USAGE", key, "SAMPLES", 200) for key in keys]))

    def stale_queries(self, index: str, keep: int, since_ms: int, least: int, most: int) -> list[bytes]:
        """Return an index's oldest queries: those beyond `keep` or idle since `since_ms`, within the limits."""
        size, idle = self.client.call(("ZCARD", index), ("ZCOUNT", index, "-inf", since_ms))
        excess = min(max(size - keep, idle, least), most)
        return self.client.one("ZRANGE", index, 0, excess - 1) if excess > 0 else []
