"""A worker's view of the deployment: its surfaces, Redis's clocks, and whether there is room to log."""

import time
from itertools import count
from typing import NamedTuple

from rankvane.core.cache import BeliefCache
from rankvane.core.hashing import Keyring
from rankvane.errors import ApiError
from rankvane.records.log import encode
from rankvane.records.surface import Surface
from rankvane.store.config.deployment import Deployment, DeploymentView, NewerFormat, OlderFormat
from rankvane.store.log.writer import LogWriter, Publisher
from rankvane.store.redis.breaker import BreakerClient
from rankvane.store.redis.connection import NodeAddress, StoreFull
from rankvane.store.redis.health import StoreUnfit, read_health

REFRESH_S = 0.1
_MAX_CACHED_BYTES = 48 << 20


class Served(NamedTuple):
    surface: Surface
    keyring: Keyring
    log: LogWriter
    cache: BeliefCache


# A shard of a surface, then the same shard of each of its lanes.
WithArms = list[Served]


class _NodeState(NamedTuple):
    logging: bool
    clock_offset_ms: float


def unknown_surface(name: str) -> ApiError:
    return ApiError(404, "unknown_surface", f"`surface`: there is no {name!r}; create it with PUT /api/surfaces/NAME")


class ServedSurfaces:
    def __init__(self, client: BreakerClient) -> None:
        self.client = client
        self.ranking_by_numbers: set[str] = set()
        """The surfaces on which only linear rankers read features."""
        self._view = DeploymentView(client)
        self._deployment: Deployment | None = None
        self._served: dict[str, list[WithArms]] = {}
        self._node_states: dict[NodeAddress, _NodeState] = {}
        self._refreshes = count()

    def refresh(self) -> None:
        """To be called every `REFRESH_S`. It looks at one node each time."""
        caches = [served.cache for shards in self._served.values() for with_arms in shards for served in with_arms]
        if sum(cache.size for cache in caches) > _MAX_CACHED_BYTES:
            for cache in caches:
                cache.clear()
        self._follow_deployment()
        addresses = self.client.addresses()
        self._check_node(addresses[next(self._refreshes) % len(addresses)])

    def find(self, name: str) -> list[WithArms]:
        """One for each shard. Empty if there is no such surface."""
        if self._deployment is None:
            self._follow_deployment()
        return self._served.get(name, [])

    def check_room(self, surface: Surface) -> None:
        if not self._node_state(surface).logging:
            raise StoreFull

    def give_up_ms(self, surface: Surface) -> int:
        """When this batch will have stopped waiting, on the clock of the shard's node."""
        return int((time.monotonic() + self.client.patience_s) * 1000 + self._node_state(surface).clock_offset_ms)

    def _node_state(self, surface: Surface) -> _NodeState:
        address = self.client.node_of(surface.keys.log)
        return self._node_states.get(address) or self._check_node(address)

    def _check_node(self, address: NodeAddress) -> _NodeState:
        # Taken before the round trip, so Redis's clock is never thought earlier than it is.
        asked = time.monotonic()
        try:
            health = read_health(self.client, address)
        except StoreUnfit:
            self._node_states.pop(address, None)
            raise
        self._node_states[address] = _NodeState(health.logging, health.now_ms + 1 - asked * 1000)
        return self._node_states[address]

    def _follow_deployment(self) -> None:
        try:
            deployment = self._view.latest()
        except (NewerFormat, OlderFormat):
            self._deployment, self._served = None, {}
            raise
        if deployment is not self._deployment:
            former, self._deployment, surfaces = self._deployment, deployment, deployment.surfaces
            known = former.surfaces if former and former.secret == deployment.secret else {}
            self._served = {
                name: self._served[name]
                if encode(known.get(name)) == encode(each)
                else self._serve(each, deployment.secret)
                for name, each in surfaces.items()
            }
            self.ranking_by_numbers = {
                name
                for name, shards in self._served.items()
                if all(each.surface.sources == {"features"} for each in shards[0])
            }

    def _serve(self, surface: Surface, secret: bytes) -> list[WithArms]:
        def served(partition: Surface, publisher: Publisher) -> Served:
            log = LogWriter(self.client, partition, publisher)
            return Served(partition, Keyring(secret, partition.name), log, BeliefCache(partition, log))

        publishers = [Publisher(self.client, each) for each in surface.with_arms]
        return [list(map(served, shard.with_arms, publishers)) for shard in surface.shards]
