"""A worker's short memory of learned state."""

import time

from rankvane.engine.beliefs import Knowledge
from rankvane.store.counters import Parts, split_query
from rankvane.store.log import Log

FRESH_S = 0.25
_MAX_BYTES = 32 << 20


class KnowledgeCache:
    """Emptied whole when it is old or large, which is all the bookkeeping it needs."""

    def __init__(self) -> None:
        self._surfaces: dict[Log, dict[int, Parts]] = {}
        self._expires = 0.0
        self._bytes = 0

    def read(self, log: Log, query_keys: set[int]) -> Knowledge:
        now = time.monotonic()
        if now > self._expires or self._bytes > _MAX_BYTES:
            self._surfaces, self._expires, self._bytes = {}, now + FRESH_S, 0
        known = self._surfaces.setdefault(log, {})
        missing = [key for key in query_keys if key not in known]
        if missing:
            for key, stored in zip(missing, log.read_queries(missing, with_prior=not known), strict=True):
                parts = known[key] = split_query(stored)
                self._bytes += len(parts[1]) + len(parts[2])
        return Knowledge(log.prior, known)
