"""A worker's view of the deployment: its surfaces, Redis's clocks, and whether there is room to log."""

import time
from contextlib import nullcontext, suppress
from functools import partial
from itertools import count
from random import Random
from typing import Any, NamedTuple

from rankvane.core.cache import ModelCache, load_parameters
from rankvane.core.hashing import Keyring
from rankvane.models.registry import model_of
from rankvane.models.sharing.priors import SharedPriors
from rankvane.models.state import MemoryState
from rankvane.records.log import encode
from rankvane.records.surface import Surface
from rankvane.store.config.deployment import Deployment, DeploymentView, NewerFormat, OlderFormat
from rankvane.store.keys import keys_of
from rankvane.store.log.writer import LogWriter
from rankvane.store.redis.breaker import BreakerClient
from rankvane.store.redis.connection import NodeAddress, StoreFull, StoreUnavailable
from rankvane.store.redis.health import StoreUnfit, read_health
from rankvane.store.state.models import ExpendableState, RedisState

REFRESH_S = 0.1
_MAX_CACHED_BYTES = 48 << 20


class Served(NamedTuple):
    """What a worker needs to answer for one shard of a surface or of an arm state."""

    surface: Surface
    keyring: Keyring
    log: LogWriter
    cache: ModelCache


# A shard of a surface, then the same shard of each of its arm states.
WithArms = list[Served]


class _NodeState(NamedTuple):
    logging: bool
    clock_offset_ms: float


class _SharedParameters:
    """The models' parameters for all shards of one surface or arm. They are read from the first."""

    def __init__(self, client: BreakerClient, surface: Surface) -> None:
        self._surface, self._state = surface, RedisState(client, surface)
        self._latest = load_parameters(surface, MemoryState(Random()), {})

    def read(self, for_first_shard: bool) -> dict[str, Any]:
        # The other shards carry on without the first one's node.
        with nullcontext() if for_first_shard else suppress(StoreUnavailable):
            self._latest = load_parameters(self._surface, self._state, self._latest)
        return self._latest


class ServedSurfaces:
    """Keeps what a worker serves in step with the settings in Redis."""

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
        """Follow the settings, bound the caches and check one node. Call it every `REFRESH_S`."""
        caches = [served.cache for shards in self._served.values() for with_arms in shards for served in with_arms]
        if sum(cache.size for cache in caches) > _MAX_CACHED_BYTES:
            for cache in caches:
                cache.clear()
        self._follow_deployment()
        addresses = self.client.addresses()
        self._check_node(addresses[next(self._refreshes) % len(addresses)])

    def find(self, name: str) -> list[WithArms]:
        """Return a surface's shards, or an empty list if there is no such surface."""
        if self._deployment is None:
            self._follow_deployment()
        return self._served.get(name, [])

    def check_room(self, surface: Surface) -> None:
        """Raise `StoreFull` if the shard's node has no room to log decisions."""
        if not self._node_state(surface).logging:
            raise StoreFull

    def give_up_ms(self, surface: Surface) -> int:
        """Return when this batch will have stopped waiting, on the clock of the shard's node."""
        return int((time.monotonic() + self.client.patience_s) * 1000 + self._node_state(surface).clock_offset_ms)

    def _node_state(self, surface: Surface) -> _NodeState:
        address = self.client.node_of(keys_of(surface).log)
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
            same = {name: self._served[name] for name in surfaces if encode(known.get(name)) == encode(surfaces[name])}
            self._served = {name: same.get(name) or self._serve(surfaces[name], deployment.secret) for name in surfaces}
            self.ranking_by_numbers = {
                name
                for name, shards in self._served.items()
                if all(model_of(policy).needs.traces for each in shards[0] for policy in each.surface.members.values())
            }

    def _serve(self, surface: Surface, secret: bytes) -> list[WithArms]:
        def served(partition: Surface, parameters: _SharedParameters) -> Served:
            state, keyring = RedisState(self.client, partition), Keyring(secret, partition.name)
            pools = state if partition.is_first else ExpendableState(self.client, partition.shards[0])
            read_parameters = partial(parameters.read, partition.is_first)
            cache = ModelCache(partition, state, read_parameters, SharedPriors(pools, keyring.query_key))
            return Served(partition, keyring, LogWriter(self.client, partition), cache)

        shared = [_SharedParameters(self.client, each) for each in surface.with_arms]
        return [list(map(served, shard.with_arms, shared)) for shard in surface.shards]
