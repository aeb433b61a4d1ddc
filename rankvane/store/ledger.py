"""What the learner reads in a shard."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from rankvane.store.keys import ShardKeys
from rankvane.store.link import Link, script
from rankvane.store.records import REWARD_ENTRY, WEIGHTS_FIELD, EntryId

LEASE_MS = 3000
# Replies stay near this size, so that Redis is never kept from the workers for long.
_PAGE_BYTES = 1 << 19
_PAGE_ENTRIES = 1000
_PAGE_QUERIES = 500


class Logged(NamedTuple):
    id: EntryId
    decisions: int
    window_ms: int
    packed: bytes


class Ledger:
    def __init__(self, link: Link, surface: str, learner: str) -> None:
        self.link = link
        self.keys = ShardKeys(surface)
        self.learner = learner

    def hold_lease(self) -> bool:
        return bool(self.link.one(*script("lease", [self.keys.lease], self.learner, LEASE_MS)))

    def release_lease(self) -> None:
        self.link.one(*script("lease", [self.keys.lease], self.learner, 0))

    def entries(self, after: EntryId, until: EntryId | int) -> Iterator[Logged]:
        """Read lazily, in growing pages. `until` is an entry or a time, and is included."""
        count = 1
        while True:
            page = self.link.one("XRANGE", self.keys.log, f"({after}", str(until), "COUNT", count)
            largest = 1
            for entry_id, (_, decisions, _, window_ms, _, packed) in page:
                after, largest = EntryId.parse(entry_id), max(largest, len(packed))
                yield Logged(after, int(decisions), int(window_ms), packed)
            if len(page) < count:
                return
            count = max(min(16 * count, _PAGE_ENTRIES, _PAGE_BYTES // largest), 1)

    def pending_rewards(self, until: EntryId, limit: int) -> list[bytes]:
        bound = b"(" + REWARD_ENTRY.pack(until.ms, until.sequence + 1)
        rewards: list[bytes] = self.link.one("ZRANGEBYLEX", self.keys.pending, "-", bound, "LIMIT", 0, limit)
        return rewards

    def read_weights(self, entries: Sequence[EntryId]) -> dict[EntryId, bytes]:
        stored = self.link.call(*[("HGET", f"{self.keys.rewards}{entry}", WEIGHTS_FIELD) for entry in entries])
        return {entry: weights for entry, weights in zip(entries, stored, strict=True) if weights}

    def read_queries(self, query_keys: list[int]) -> list[bytes | None]:
        pages = [query_keys[at : at + _PAGE_QUERIES] for at in range(0, len(query_keys), _PAGE_QUERIES)]
        return list(chain.from_iterable(self.link.one("HMGET", self.keys.queries, *page) for page in pages))

    def sample_queries(self, count: int) -> list[bytes]:
        query_keys = [int(key) for key in self.link.one("HRANDFIELD", self.keys.queries, count)]
        return [stored for stored in self.read_queries(query_keys) if stored]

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
