"""How each Redis process is doing, and whether it is fit to hold Rankvane's state."""

import re
import time
from typing import NamedTuple

from rankvane.errors import CommandError
from rankvane.store.config.deployment import NewerFormat, load_deployment
from rankvane.store.config.migration import migrate
from rankvane.store.disk import Disk
from rankvane.store.redis.client import RedisClient, milliseconds
from rankvane.store.redis.connection import NodeAddress, StoreDenied, StoreUnavailable
from rankvane.store.redis.embedded import URL_IN_DATA_FOLDER

# Decisions stop being logged at this share of `maxmemory`, so that clicks and the learner still have room.
LOGGING_LIMIT = 0.8


class StoreUnfit(StoreUnavailable):
    """Redis answers, but Rankvane would lose data on it. The message says what to change."""


class NodeHealth(NamedTuple):
    """One Redis process's time and memory."""

    now_ms: int
    used_bytes: int
    max_bytes: int
    """Zero if it has no limit, or does not tell."""
    disk: Disk | None
    """That of the private Redis."""

    @property
    def fullness(self) -> float:
        return self.used_bytes / self.max_bytes if self.max_bytes else 0

    @property
    def logging(self) -> bool:
        """Say whether there is room to log more decisions."""
        return self.fullness < LOGGING_LIMIT and (not self.disk or self.disk.has_room_for_redis(self.used_bytes))


def read_health(client: RedisClient, address: NodeAddress) -> NodeHealth:
    """Read a node's health, and raise if it would evict keys. So a replaced Redis is checked too."""
    time, info = client.call_at(address, ("TIME",), ("INFO", "memory"))
    # Some managed services leave the policy and the limit out.
    if (policy := info_field(info, "maxmemory_policy")) not in ("noeviction", ""):
        raise StoreUnfit(
            f"This Redis would evict learned state (maxmemory-policy {policy}). Set the policy to noeviction; "
            "on ElastiCache, in a parameter group of your own."
        )
    used, spare, limit = (
        int(info_field(info, name) or 0) for name in ("used_memory", "mem_not_counted_for_evict", "maxmemory")
    )
    # The processes of a server with a private Redis run in its data folder.
    disk = Disk.of(".") if client.url == URL_IN_DATA_FOLDER else None
    return NodeHealth(milliseconds(time), used - spare, limit, disk)


def read_all_health(client: RedisClient) -> dict[NodeAddress, NodeHealth]:
    """Return the health of the primaries that answer, and raise if none does."""
    found, cause = {}, None
    for address in client.addresses():
        try:
            found[address] = read_health(client, address)
        except StoreUnavailable as error:
            cause = error
    if cause and not found:
        raise cause
    return found


def check_redis(client: RedisClient) -> None:
    """Refuse a Redis on which Rankvane would lose data, and migrate its state. One that is away raises as usual."""
    try:
        for address in client.addresses():
            check_server(client.call_at(address, ("INFO", "server"))[0])
            read_health(client, address)
        migrate(client)
        load_deployment(client)
    except (NewerFormat, StoreUnfit) as error:
        raise CommandError(str(error)) from None
    except StoreDenied as error:
        raise CommandError(
            f"Redis refused what its address gives. Correct it, or the user's rights. ({error})"
        ) from None


def check_server(info: bytes) -> None:
    """Raise if an answer to INFO is from a sentinel, or from a Redis that is too old."""
    if b"_mode:sentinel" in info:
        raise StoreUnfit("This is a sentinel. Give its address as redis+sentinel://HOST:PORT/PRIMARY_NAME.")
    if (version := info_field(info, "redis_version")) and int(version.split(".")[0]) < 7:
        raise StoreUnfit(f"This Redis is version {version}. Use Redis 7 or later, or Valkey.")


def info_field(info: bytes, name: str) -> str:
    """Return a field of an answer to INFO, or an empty string."""
    found = re.search(rb"\n%b:(\S+)" % name.encode(), info)
    return found[1].decode() if found else ""


def latest_time_ms(client: RedisClient) -> int:
    """Return the time of day on whichever clock is furthest ahead: this machine's, or a Redis node's."""
    return max(round(time.time() * 1000), *(each.now_ms for each in read_all_health(client).values()))
