"""A worker's view of the deployment: its surfaces, Redis's clocks, and whether there is room to log."""

import time
from itertools import count
from typing import NamedTuple

from rankvane.engine.cache import BeliefCache
from rankvane.engine.keyring import Keyring
from rankvane.errors import Refusal
from rankvane.store.breaker import BreakerLink
from rankvane.store.deployment import Deployment, DeploymentView, NewerFormat, OlderFormat
from rankvane.store.log import Log, Publisher
from rankvane.store.node import Place, StoreFull
from rankvane.store.records import encode
from rankvane.store.surface import Surface
from rankvane.store.vitals import StoreUnfit, read_vitals

REFRESH_S = 0.1
_MAX_CACHED_BYTES = 48 << 20


class Served(NamedTuple):
    surface: Surface
    keyring: Keyring
    log: Log
    cache: BeliefCache


# A shard of a surface, then the same shard of each of its lanes.
Family = list[Served]


class _Pulse(NamedTuple):
    logging: bool
    clock_offset_ms: float


def unknown_surface(name: str) -> Refusal:
    return Refusal(404, "unknown_surface", f"`surface`: there is no {name!r}; create it with PUT /api/surfaces/NAME")


class Catalog:
    def __init__(self, link: BreakerLink) -> None:
        self.link = link
        self.ranking_by_numbers: set[str] = set()
        """The surfaces on which only linear rankers read features."""
        self._view = DeploymentView(link)
        self._deployment: Deployment | None = None
        self._served: dict[str, list[Family]] = {}
        self._pulses: dict[Place, _Pulse] = {}
        self._refreshes = count()

    def refresh(self) -> None:
        """To be called every `REFRESH_S`. It looks at one node each time."""
        caches = [served.cache for shards in self._served.values() for family in shards for served in family]
        if sum(cache.size for cache in caches) > _MAX_CACHED_BYTES:
            for cache in caches:
                cache.clear()
        self._follow_deployment()
        places = self.link.places()
        self._take_pulse(places[next(self._refreshes) % len(places)])

    def find(self, name: str) -> list[Family]:
        """One for each shard. Empty if there is no such surface."""
        if self._deployment is None:
            self._follow_deployment()
        return self._served.get(name, [])

    def check_room(self, surface: Surface) -> None:
        if not self._pulse(surface).logging:
            raise StoreFull

    def give_up_ms(self, surface: Surface) -> int:
        """When this batch will have stopped waiting, on the clock of the shard's node."""
        return int((time.monotonic() + self.link.patience_s) * 1000 + self._pulse(surface).clock_offset_ms)

    def _pulse(self, surface: Surface) -> _Pulse:
        place = self.link.place_of(surface.keys.log)
        return self._pulses.get(place) or self._take_pulse(place)

    def _take_pulse(self, place: Place) -> _Pulse:
        # Taken before the round trip, so Redis's clock is never thought earlier than it is.
        asked = time.monotonic()
        try:
            vitals = read_vitals(self.link, place)
        except StoreUnfit:
            self._pulses.pop(place, None)
            raise
        self._pulses[place] = _Pulse(vitals.logging, vitals.now_ms + 1 - asked * 1000)
        return self._pulses[place]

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

    def _serve(self, surface: Surface, secret: bytes) -> list[Family]:
        def served(unit: Surface, publisher: Publisher) -> Served:
            log = Log(self.link, unit, publisher)
            return Served(unit, Keyring(secret, unit.name), log, BeliefCache(unit, log))

        publishers = [Publisher(self.link, each) for each in surface.family]
        return [list(map(served, shard.family, publishers)) for shard in surface.shards]
