"""Clients that wait for a failing node only once, so that it holds up neither searches nor the other nodes' shards."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from rankvane.store.redis.client import RedisClient
from rankvane.store.redis.connection import (
    Connection,
    NodeAddress,
    RedisCommand,
    StoreDenied,
    StoreRefusing,
    StoreUnavailable,
)
from rankvane.store.redis.health import StoreUnfit, check_server
from rankvane.store.redis.topology import RECHECK_S, Layout

log = logging.getLogger(__name__)

# What a batch may spend waiting for Redis, out of the 100 ms in which /select answers.
PATIENCE_S = 0.07
_LEAST_WAIT_S = 0.01
_PROBE_PAUSE_S = 0.05
_FIRST_CONNECTION_S = 1
# A script that may write, since a Redis that answers PING can still be holding back writes.
_PROBE = ("EVAL", "#!lua flags=allow-oom\nreturn 1", 0)


class ProbedClient(RedisClient):
    """A client whose calls to a failed node fail at once, until a background probe finds it answering.

    Only the probe's thread connects, so no name look-up, handshake or sentinel ever holds up a caller.
    """

    def __init__(self, url: str, timeout_s: float) -> None:
        super().__init__(url, timeout_s)
        self.patience_s, self._last_error = timeout_s, ""
        self._failed, self._connected = threading.Event(), threading.Event()
        threading.Thread(target=self._probe, name="redis-probe", daemon=True).start()
        self._connected.wait(_FIRST_CONNECTION_S)

    def call_at(self, address: NodeAddress, *commands: RedisCommand) -> list[Any]:
        node = self._connections.get(address)
        if not node:
            raise StoreUnavailable("Redis is not answering")
        try:
            return node.exchange(commands, self.patience_s)
        except StoreRefusing:
            raise
        except StoreUnavailable as error:
            log.warning("Redis failed, and is not asked again until it is back: %s", error)
            self._connections.pop(address, None)
            self._failed.set()
            raise

    def _layout(self) -> Layout:
        if not self._topology.layout:
            raise StoreUnavailable("Redis is not answering")
        return self._topology.layout

    def _probe(self) -> None:
        while True:
            self._failed.clear()
            if not self._connect():
                time.sleep(_PROBE_PAUSE_S)
            else:
                self._connected.set()
                self._failed.wait(None if self._topology.fixed else RECHECK_S)

    def _connect(self) -> bool:
        """Connect to the primaries that have no connection, and return whether all of them answer."""
        try:
            addresses = set(self._topology.check().addresses)
        except StoreUnavailable:
            return False
        working = set(self._connections.copy())
        for address in working - addresses:
            self._connections.pop(address, None)
        for address in addresses - working:
            with self._noting_why():
                node = Connection(self._topology.url.options, address, self._timeout_s)
                check_server(node.exchange([("INFO", "server")], PATIENCE_S)[0])
                node.exchange([_PROBE], PATIENCE_S)
                self._connections[address] = node
                if self._connected.is_set():
                    log.info("Redis is back")
        return all(address in self._connections for address in addresses)

    @contextmanager
    def _noting_why(self) -> Iterator[None]:
        """Log once why a Redis is unfit or refuses the credentials, since that does not mend itself."""
        try:
            yield
        except (StoreUnfit, StoreDenied) as error:
            if self._last_error != str(error):
                log.error("Redis cannot be used: %s", error)
            self._last_error = str(error)
        except StoreUnavailable:
            pass


class BreakerClient(ProbedClient):
    """The event loop's client, in which all calls of one batch share one short deadline."""

    def __init__(self, url: str) -> None:
        super().__init__(url, PATIENCE_S)

    def begin_batch(self) -> None:
        self.patience_s = PATIENCE_S

    def call_at(self, address: NodeAddress, *commands: RedisCommand) -> list[Any]:
        started = time.monotonic()
        try:
            return super().call_at(address, *commands)
        finally:
            # Only waiting counts. A worker that is slow on a busy machine is no sign of a sick Redis.
            self.patience_s = max(self.patience_s - (time.monotonic() - started), _LEAST_WAIT_S)
