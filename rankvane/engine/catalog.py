"""A worker's view of the deployment: its surfaces, Redis's clock, and whether there is room to log."""

import time
from typing import NamedTuple

from rankvane.engine.cache import BeliefCache
from rankvane.engine.keyring import Keyring
from rankvane.errors import Refusal
from rankvane.store.breaker import BreakerLink
from rankvane.store.deployment import load_deployment, read_vitals
from rankvane.store.log import Log
from rankvane.store.surface import Surface

REFRESH_S = 0.1
_MAX_CACHED_BYTES = 48 << 20


class Served(NamedTuple):
    surface: Surface
    keyring: Keyring
    log: Log
    cache: BeliefCache


def unknown_surface(name: str) -> Refusal:
    return Refusal(404, "unknown_surface", f"`surface`: there is no {name!r}; create it with PUT /api/surfaces/NAME")


class Catalog:
    def __init__(self, link: BreakerLink) -> None:
        self.link = link
        self.logging = True
        self.ranking_by_numbers: set[str] = set()
        """The surfaces on which only linear rankers read features."""
        self._served: dict[str, list[Served]] = {}
        self._revision: bytes | None = None
        self._clock_offset_ms = 0.0

    def refresh(self) -> None:
        """To be called every `REFRESH_S`."""
        caches = [served.cache for family in self._served.values() for served in family]
        if sum(cache.size for cache in caches) > _MAX_CACHED_BYTES:
            for cache in caches:
                cache.clear()
        asked = time.monotonic()
        vitals = read_vitals(self.link)
        # Taken before the round trip, so Redis's clock is never thought earlier than it is.
        self._clock_offset_ms = vitals.now_ms + 1 - asked * 1000
        self.logging = vitals.logging
        if vitals.revision is None or vitals.revision != self._revision:
            secret, self._revision, surfaces = load_deployment(self.link)
            self._served = {
                name: [self._serve(each, secret) for each in surface.family] for name, surface in surfaces.items()
            }
            self.ranking_by_numbers = {
                name
                for name, surface in surfaces.items()
                if all(each.sources == {"features"} for each in surface.family)
            }

    def _serve(self, surface: Surface, secret: bytes) -> Served:
        log = Log(self.link, surface)
        return Served(surface, Keyring(secret, surface.name), log, BeliefCache(surface, log))

    def find(self, name: str) -> list[Served]:
        """A surface, then its lanes. Empty if there is none."""
        if self._revision is None:
            self.refresh()
        return self._served.get(name, [])

    def redis_time_ms(self) -> int:
        return int(time.monotonic() * 1000 + self._clock_offset_ms)
