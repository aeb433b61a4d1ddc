"""What all processes on one Redis share: the format, the secret and the surfaces."""

import secrets
from collections.abc import Callable
from typing import NamedTuple

import msgspec

from rankvane.contract.messages import DEFAULT_SURFACE
from rankvane.contract.settings import Settings, default_settings
from rankvane.errors import ApiError
from rankvane.records.experiment import Experiment
from rankvane.records.surface import Surface
from rankvane.store import keys
from rankvane.store.redis.client import RedisClient, script
from rankvane.store.redis.connection import StoreUnavailable
from rankvane.store.state.progress import read_progress

FORMAT = 3
MAX_SURFACES = 500
_KEYS = keys.DEPLOYMENT, keys.SURFACES
_SURFACE = msgspec.json.Decoder(Surface)
_proposed = [secrets.token_bytes(32)]


class Deployment(NamedTuple):
    """The secret and the surfaces, at one revision."""

    secret: bytes
    revision: bytes
    surfaces: dict[str, Surface]

    def with_arm_states(self) -> dict[str, Surface]:
        """Return every surface and arm state, by name."""
        return {each.name: each for surface in self.surfaces.values() for each in surface.with_arms}

    @property
    def shards(self) -> list[Surface]:
        return [shard for surface in self.surfaces.values() for shard in surface.shards]


class NewerFormat(StoreUnavailable):
    """A later release has written to this Redis."""


class OlderFormat(StoreUnavailable):
    """The state is an earlier release's, and has yet to be migrated."""


def propose_secret(secret: bytes) -> None:
    """Name the secret that this process gives an empty Redis, so that people keep their hashes if it is lost."""
    _proposed[:] = [secret]


def load_deployment(client: RedisClient) -> Deployment:
    """Read it, creating it on an empty Redis. Reading needs no write, so it works while Redis's disk is full."""
    stored_format, migrating, deployment = read_stored_deployment(client)
    if stored_format > FORMAT:
        raise NewerFormat(
            f"Redis holds state in format {stored_format} and this Rankvane reads up to {FORMAT}. Upgrade it."
        )
    if stored_format < FORMAT or migrating:
        raise OlderFormat(f"its state is waiting for a learner to migrate it to format {FORMAT}")
    propose_secret(deployment.secret)
    return deployment


def read_stored_deployment(client: RedisClient) -> tuple[int, bool, Deployment]:
    """Return the format, whether it is being migrated, and the deployment (empty if too new)."""
    # The revision is read first, so surfaces that change meanwhile are taken for stale, never for current.
    head = "HMGET", keys.DEPLOYMENT, "format", "migrating", "secret", "revision"
    (stored_format, migrating, secret, revision), records = client.call(head, ("HVALS", keys.SURFACES))
    if not (stored_format and secret and revision and records):
        default = msgspec.json.encode(Surface.create(DEFAULT_SURFACE, default_settings()))
        client.one(*script("deployment", _KEYS, FORMAT, _proposed[0], secrets.token_hex(8), DEFAULT_SURFACE, default))
        return read_stored_deployment(client)
    surfaces = sorted(map(_SURFACE.decode, records if int(stored_format) <= FORMAT else ()), key=lambda each: each.name)
    return int(stored_format), bool(migrating), Deployment(secret, revision, {each.name: each for each in surfaces})


def put_surface(client: RedisClient, name: str, settings: Settings) -> Surface:
    while True:
        _, revision, surfaces = load_deployment(client)
        if name not in surfaces and len(surfaces) >= MAX_SURFACES:
            raise ApiError("too_many_surfaces", f"there are already {MAX_SURFACES} surfaces, which is the limit")
        surface = surfaces[name].with_settings(settings) if name in surfaces else Surface.create(name, settings)
        if name in surfaces and surface.shard_count != surfaces[name].shard_count:
            _refuse_if_used(client, surfaces[name])
        if store_surface(client, revision, surface):
            return surface


def _refuse_if_used(client: RedisClient, surface: Surface) -> None:
    """Only the first shard keeps its keys, so only there is a search safe that a worker logs meanwhile."""
    progress = read_progress(client, surface.name)
    used = progress.logged or progress.queries or progress.commands or surface.experiments_started
    if used or surface.shard_count > 1:
        message = f"`shards`: {surface.name!r} stays at {surface.shard_count}; import its archive into a new surface"
        raise ApiError("shards_fixed", message)


def change_surface(client: RedisClient, name: str, change: Callable[[Surface], Surface]) -> None:
    while True:
        _, revision, surfaces = load_deployment(client)
        if store_surface(client, revision, change(surfaces[name])):
            return


def store_surface(client: RedisClient, revision: bytes, surface: Surface, experiment: Experiment | None = None) -> bool:
    """Store a surface, with any experiment. Return False, writing nothing, if the revision has changed."""
    records = [part for each in (surface, experiment) if each for part in (each.name, msgspec.json.encode(each))]
    return bool(client.one(*script("surface", (*_KEYS, keys.EXPERIMENTS), revision, secrets.token_hex(8), *records)))


class DeploymentView:
    """Caches the deployment until it changes. While its node is away, the last one stands."""

    def __init__(self, client: RedisClient) -> None:
        self._client = client
        self._known: Deployment | None = None

    def latest(self) -> Deployment:
        try:
            if not self._known or self._client.one("HGET", keys.DEPLOYMENT, "revision") != self._known.revision:
                self._known = load_deployment(self._client)
        except StoreUnavailable as error:
            if isinstance(error, NewerFormat | OlderFormat):
                self._known = None
            if not self._known:
                raise
        return self._known
