"""What all processes on one Redis share: the format, the secret, the surfaces and the room left."""

import re
import secrets
from collections.abc import Callable
from typing import NamedTuple

import msgspec

from rankvane.contract.messages import DEFAULT_SURFACE
from rankvane.contract.settings import Settings, default_settings
from rankvane.errors import CommandError, Refusal
from rankvane.store import keys
from rankvane.store.experiment import Experiment
from rankvane.store.link import Link, StoreDenied, milliseconds, script
from rankvane.store.surface import Surface

FORMAT = 1
MAX_SURFACES = 500
# Decisions stop being logged at this share of `maxmemory`, so that clicks and the learner still have room.
LOGGING_LIMIT = 0.8

_KEYS = keys.DEPLOYMENT, keys.SURFACES
_SURFACE = msgspec.json.Decoder(Surface)


class Deployment(NamedTuple):
    secret: bytes
    revision: bytes
    surfaces: dict[str, Surface]

    def with_lanes(self) -> dict[str, Surface]:
        return {each.name: each for surface in self.surfaces.values() for each in surface.family}


class Vitals(NamedTuple):
    revision: bytes | None
    now_ms: int
    used_bytes: int
    max_bytes: int
    """Zero if Redis has no limit."""

    @property
    def logging(self) -> bool:
        return not self.max_bytes or self.used_bytes < LOGGING_LIMIT * self.max_bytes


def load_deployment(link: Link) -> Deployment:
    default = msgspec.json.encode(Surface.create(DEFAULT_SURFACE, default_settings()))
    fresh = FORMAT, secrets.token_bytes(32), secrets.token_hex(8), DEFAULT_SURFACE, default
    (stored_format, secret, revision), records = link.one(*script("deployment", _KEYS, *fresh))
    if int(stored_format) > FORMAT:
        raise CommandError(
            f"Redis holds state in format {int(stored_format)} and this Rankvane reads up to {FORMAT}. Upgrade it."
        )
    surfaces = sorted(map(_SURFACE.decode, records), key=lambda surface: surface.name)
    return Deployment(secret, revision, {surface.name: surface for surface in surfaces})


def put_surface(link: Link, name: str, settings: Settings) -> Surface:
    while True:
        _, revision, surfaces = load_deployment(link)
        if name not in surfaces and len(surfaces) >= MAX_SURFACES:
            raise Refusal(409, "too_many_surfaces", f"there are already {MAX_SURFACES} surfaces, which is the limit")
        surface = surfaces[name].with_settings(settings) if name in surfaces else Surface.create(name, settings)
        if store_surface(link, revision, surface):
            return surface


def change_surface(link: Link, name: str, change: Callable[[Surface], Surface]) -> None:
    while True:
        _, revision, surfaces = load_deployment(link)
        if store_surface(link, revision, change(surfaces[name])):
            return


def store_surface(link: Link, revision: bytes, surface: Surface, experiment: Experiment | None = None) -> bool:
    """False, with nothing written, if the deployment is no longer at that revision."""
    records = [part for each in (surface, experiment) if each for part in (each.name, msgspec.json.encode(each))]
    return bool(link.one(*script("surface", (*_KEYS, keys.EXPERIMENTS), revision, secrets.token_hex(8), *records)))


def read_vitals(link: Link) -> Vitals:
    revision, time, info = link.call(("HGET", keys.DEPLOYMENT, "revision"), ("TIME",), ("INFO", "memory"))
    used = int(_field(info, "used_memory")) - int(_field(info, "mem_not_counted_for_evict"))
    return Vitals(revision, milliseconds(time), used, int(_field(info, "maxmemory")))


def check_redis(link: Link) -> None:
    """Refuse a Redis on which Rankvane would lose data. One that is merely away raises StoreUnavailable."""
    try:
        server, memory = link.call(("INFO", "server"), ("INFO", "memory"))
    except StoreDenied as error:
        raise CommandError(f"Redis refused the credentials in its address. Correct them. ({error})") from None
    version, policy = _field(server, "redis_version"), _field(memory, "maxmemory_policy")
    if int(version.split(".")[0]) < 7:
        raise CommandError(f"This Redis is version {version}. Use Redis 7 or later, or Valkey.")
    if policy != "noeviction":
        raise CommandError(
            f"This Redis would evict learned state (maxmemory-policy {policy}). Set the policy to noeviction."
        )
    if b"redis_mode:cluster" in server or b"server_mode:cluster" in server:
        raise CommandError("Redis Cluster is not supported. Use a single Redis primary.")
    load_deployment(link)


def _field(info: bytes, name: str) -> str:
    found = re.search(rb"\n%b:(\S+)" % name.encode(), info)
    return found[1].decode() if found else "0"
