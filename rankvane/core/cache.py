"""A worker's short memory of what one surface has learned."""

import math
import time
from collections.abc import Sequence
from typing import Protocol

from rankvane.models.counters.beliefs import Beliefs, Knowledge, believe, keys_to_read
from rankvane.models.counters.codec import Parts, split_query
from rankvane.records.log import Listing
from rankvane.records.surface import Surface
from rankvane.store.log.writer import Published

# Counters are `count_delay_s` old by design, so under steady traffic they may be up to half as old again.
_FRESH_S = 0.25, 2.5
# With gaps this long there is time to read Redis for every search.
_QUIET_S = 0.1
_RECORD_OVERHEAD_BYTES = 300


class Reader(Protocol):
    def read_published(self) -> Published: ...

    def read_queries(self, query_keys: Sequence[int]) -> Sequence[bytes | None]: ...


class BeliefCache:
    """Emptied whole when it is old, which is all the bookkeeping it needs."""

    published: Published
    """Set by `begin_batch`."""

    def __init__(self, surface: Surface, reader: Reader) -> None:
        self.weights = surface.reward_weights
        self._reader = reader
        self._fresh_s = min(max(surface.count_delay_ms / 2000, _FRESH_S[0]), _FRESH_S[1])
        self._expires = self._used_at = -math.inf
        self.clear()

    def clear(self) -> None:
        self._queries: dict[int, Parts] = {}
        self._beliefs: dict[Listing, Beliefs] = {}
        self.size = 0
        """In bytes, roughly."""

    def begin_batch(self) -> None:
        now = time.monotonic()
        if now > self._expires or now - self._used_at > _QUIET_S:
            self.clear()
            self.published, self._expires = self._reader.read_published(), now + self._fresh_s
        self._used_at = now

    def beliefs(self, listings: Sequence[Listing]) -> list[Beliefs]:
        cached = self._beliefs
        if missing := list({listing for listing in listings if listing not in cached}):
            knowledge = self.knowledge(keys_to_read(missing))
            for listing, beliefs in zip(missing, believe(missing, knowledge, self.weights), strict=True):
                cached[listing] = beliefs
                self.size += len(listing[2]) + len(beliefs.candidates) + _RECORD_OVERHEAD_BYTES
        return [cached[listing] for listing in listings]

    def knowledge(self, query_keys: set[int]) -> Knowledge:
        known = self._queries
        if missing := [key for key in query_keys if key not in known]:
            for key, stored in zip(missing, self._reader.read_queries(missing), strict=True):
                query, documents, _ = split_query(stored)
                known[key] = query, documents, b""
                self.size += len(documents) + _RECORD_OVERHEAD_BYTES
        return Knowledge(self.published.prior, known)
