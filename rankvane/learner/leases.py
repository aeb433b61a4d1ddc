"""Share the shards out among learners. Each takes free leases up to its fair share, and gives up any beyond it."""

import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress

from rankvane.records.surface import Surface
from rankvane.store.redis.client import RedisClient
from rankvane.store.redis.connection import StoreUnavailable
from rankvane.store.state.leases import hold_lease, release_lease, send_heartbeat

_HEARTBEAT_S = 0.5


class Leases:
    """The shards that one learner holds."""

    def __init__(self, client: RedisClient, learner: str) -> None:
        self._client, self._learner = client, learner
        self.held: set[str] = set()
        self._learners, self._called_at = 1, -math.inf

    def claim(self, shards: Iterable[Surface]) -> Iterator[Surface]:
        """Yield this learner's shards. Each lease is renewed just before its step, however long the round takes."""
        # A surface is split because it is busy, so its shards are spread evenly whatever else a learner has.
        pools: defaultdict[str, list[Surface]] = defaultdict(list)
        for shard in shards:
            pools[shard.owner if shard.shard_count > 1 else ""].append(shard)
        for pool in pools.values():
            taken = 0
            for shard in sorted(pool, key=lambda each: each.name not in self.held):
                if self._hold(shard.name, taken < math.ceil(len(pool) / self._count_learners())):
                    taken += 1
                    yield shard

    def resign(self) -> None:
        """Give up every lease, so that other learners need not wait for them to expire."""
        for name in list(self.held):
            self._hold(name, False)
        with suppress(StoreUnavailable):
            send_heartbeat(self._client, self._learner, staying=False)

    def _hold(self, name: str, wanted: bool) -> bool:
        had = name in self.held
        self.held.discard(name)
        with suppress(StoreUnavailable):
            if wanted and hold_lease(self._client, name, self._learner):
                self.held.add(name)
            elif had:
                release_lease(self._client, name, self._learner)
        return name in self.held

    def _count_learners(self) -> int:
        if time.monotonic() > self._called_at + _HEARTBEAT_S:
            with suppress(StoreUnavailable):
                self._learners = send_heartbeat(self._client, self._learner)
            self._called_at = time.monotonic()
        return self._learners
