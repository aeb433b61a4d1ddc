"""Send commands to whichever Redis process has their keys."""

import re
import time
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, Self

from rankvane.store import keys
from rankvane.store.redis.connection import (
    Argument,
    Connection,
    NodeAddress,
    RedisCommand,
    StoreMoved,
    StoreRefusing,
    StoreUnavailable,
)
from rankvane.store.redis.topology import RECHECK_S, Layout, topology_of


@cache
def _source(name: str) -> bytes:
    text = (files(__package__) / "scripts" / f"{name}.lua").read_bytes()
    text = re.sub(rb"-- include (\w+)", lambda found: _source(found[1].decode()), text)
    # Sent whole each time, which needs no care after a restart, so it goes without its comments.
    return re.sub(rb" *-- .*", b"", text)


def script(name: str, names: Sequence[str], *arguments: Argument) -> RedisCommand:
    """Build the command that runs one of the Lua scripts."""
    # A cluster refuses a command that names a missing key of a moving slot. So no script finds half its keys gone.
    absent = names[0].partition("}")[0] + "}:absent"
    return ("EVAL", _source(name), len(names) + 1, *names, absent, *arguments)


def even_when_full(name: str, key: str, *arguments: Argument) -> RedisCommand:
    """Build a write that Redis takes even at its `maxmemory`."""
    return script("write", [key], name, *arguments)


def milliseconds(time_reply: list[bytes]) -> int:
    return int(time_reply[0]) * 1000 + int(time_reply[1]) // 1000


def now_ms(client: "RedisClient", key: str = keys.DEPLOYMENT) -> int:
    """Return the time of day on the Redis process that has the key."""
    return milliseconds(client.call_at(client.node_of(key), ("TIME",))[0])


def read_fields(client: "RedisClient", key: str, fields: Sequence[Argument], page: int) -> list[bytes | None]:
    """Read a hash's fields, `page` at a time so that Redis is never kept from others for long."""
    stored = []
    for at in range(0, len(fields), page):
        stored += client.one("HMGET", key, *fields[at : at + page])
    return stored


class RedisClient:
    """A client for a single Redis, sentinels or a cluster. Only one thread may use it."""

    def __init__(self, url: str, timeout_s: float) -> None:
        self.url = url
        self._topology = topology_of(url)
        self._timeout_s = timeout_s
        self._connections: dict[NodeAddress, Connection] = {}

    def call(self, *commands: RedisCommand) -> list[Any]:
        """Send the commands together and return their raw replies. All their keys must have one hash tag."""
        try:
            return self.call_at(self._node_for(commands), *commands) if commands else []
        except StoreMoved:
            return self.call_at(self._node_for(commands), *commands)

    def one(self, *command: Argument) -> Any:
        """Send one command and return its raw reply."""
        return self.call(command)[0]

    def call_at(self, address: NodeAddress, *commands: RedisCommand) -> list[Any]:
        if address not in self._connections:
            self._connections[address] = Connection(self._topology.url.options, address, self._timeout_s)
        try:
            return self._connections[address].exchange(commands)
        except StoreRefusing:
            raise
        except StoreUnavailable:
            self._topology.checked_at = 0
            raise

    def node_of(self, key: str) -> NodeAddress:
        return self._layout().node_of(key)

    def addresses(self) -> list[NodeAddress]:
        """Return the addresses of all primaries."""
        return sorted(set(self._layout().addresses))

    def _node_for(self, commands: Sequence[RedisCommand]) -> NodeAddress:
        layout = self._layout()
        if len(layout.addresses) == 1:
            return layout.addresses[0]
        named = (each for command in commands for each in command[1:4] if isinstance(each, str))
        return layout.node_of(next((each for each in named if each.startswith(keys.PREFIX)), keys.DEPLOYMENT))

    def _layout(self) -> Layout:
        topology = self._topology
        recent = topology.fixed or time.monotonic() < topology.checked_at + RECHECK_S
        return topology.layout if topology.layout and recent else topology.check()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for node in self._connections.copy().values():
            node.close()
