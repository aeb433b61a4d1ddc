"""Which process has which keys: the one at the address, the primary that sentinels name, or a node of a cluster.

redis-py's own Sentinel and Cluster clients wait and resend on a failure, and a search can afford neither.
"""

import threading
import time
from bisect import bisect_left
from functools import cache, lru_cache
from typing import Any, NamedTuple

from redis.crc import REDIS_CLUSTER_HASH_SLOTS, key_slot

from rankvane.store.redis.address import parse_redis_url
from rankvane.store.redis.connection import Connection, NodeAddress, StoreDenied, StoreUnavailable

# A primary that sentinels have replaced may still take writes, and lose them. So they are asked this often.
RECHECK_S = 0.25
_TIMEOUT_S = 1


class Layout(NamedTuple):
    """Which primary has which slots."""

    addresses: list[NodeAddress]
    """One for each range of slots."""
    last_slots: list[int]

    @classmethod
    def single(cls, address: NodeAddress) -> "Layout":
        return cls([address], [REDIS_CLUSTER_HASH_SLOTS])

    def node_of(self, key: str) -> NodeAddress:
        if len(self.addresses) == 1:
            return self.addresses[0]
        return self.addresses[bisect_left(self.last_slots, _slot(key.partition("}")[0]), hi=len(self.addresses) - 1)]


@lru_cache(4096)
def _slot(key_up_to_its_tag: str) -> int:
    return key_slot(key_up_to_its_tag.encode() + b"}")


class Topology:
    """Finds and remembers the layout. All clients of one process share it."""

    def __init__(self, url: str) -> None:
        self.url = parse_redis_url(url)
        self.fixed = not self.url.seeds[0][0]
        """Whether it is known to be one Redis, with no sentinels."""
        self.layout = Layout.single(self.url.seeds[0]) if self.fixed else None
        self.checked_at = 0.0
        self._informants: dict[NodeAddress, Connection | None] = dict.fromkeys(self.url.seeds)
        self._asking = threading.Lock()

    def check(self) -> Layout:
        """Ask for the layout again. If nobody answers, what was last known stands."""
        called_at, cause = time.monotonic(), StoreUnavailable("Redis is not answering")
        with self._asking:
            for address in list(self._informants) if not self.fixed and self.checked_at < called_at else ():
                try:
                    self.layout = self._ask(address)
                    break
                except StoreUnavailable as error:
                    cause = cause if isinstance(cause, StoreDenied) else error
                    self._informants[address] = self._informants.pop(address)  # It is asked last from now on.
            self.checked_at = time.monotonic()
        if not self.layout:
            raise cause
        return self.layout

    def _ask(self, address: NodeAddress) -> Layout:
        node = self._informants[address] or Connection(self.url.seed_options, address, _TIMEOUT_S)
        self._informants[address] = node
        if service := self.url.service:
            [primary] = node.exchange([("SENTINEL", "GET-MASTER-ADDR-BY-NAME", service)])
            if not primary:
                raise StoreDenied(f"the sentinel at {address[0]}:{address[1]} knows no primary named {service!r}")
            return Layout.single(_address(primary, address))
        if not self.layout and b"cluster_enabled:1" not in node.exchange([("INFO", "cluster")])[0]:
            self.fixed = True
            node.close()
            return Layout.single(address)
        ranges = sorted(node.exchange([("CLUSTER", "SLOTS")])[0], key=lambda each: each[0])
        if not ranges:
            raise StoreUnavailable(f"the cluster node at {address[0]}:{address[1]} knows of no slots")
        # Any member can tell the layout, so the one in the address may go away.
        members = [address, *(_address(member, address) for each in ranges for member in each[2:]), *self.url.seeds]
        self._informants = {each: self._informants.get(each) for each in members}
        return Layout([_address(each[2], address) for each in ranges], [each[1] for each in ranges])


def _address(reply: list[Any], asked: NodeAddress) -> NodeAddress:
    """A node that does not know a host means the one at which it was asked."""
    return reply[0].decode() if reply[0] else asked[0], int(reply[1])


topology_of = cache(Topology)
