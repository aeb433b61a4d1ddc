"""A link for the event loop, which can afford to wait for Redis only briefly and only once."""

import logging
import threading
import time
from typing import Any

from rankvane.store.link import Command, Link, StoreFull, StoreUnavailable

log = logging.getLogger(__name__)

# What a batch may spend waiting for Redis, out of the 100 ms in which /select answers.
PATIENCE_S = 0.07
_LEAST_WAIT_S = 0.01
_PROBE_PAUSE_S = 0.05
# A script that may write, since a Redis that answers PING can still be holding back writes.
_PROBE = ("EVAL", "#!lua flags=allow-oom\nreturn 1", 0)


class BreakerLink(Link):
    """After a failure every call fails at once, until a background probe finds Redis answering again."""

    def __init__(self, url: str) -> None:
        super().__init__(url, PATIENCE_S)
        self._broken = False
        self.patience_s = PATIENCE_S

    def begin_batch(self) -> None:
        self.patience_s = PATIENCE_S

    def call(self, *commands: Command) -> list[Any]:
        if self._broken:
            raise StoreUnavailable("Redis is not answering")
        started = time.monotonic()
        try:
            return self._exchange(commands, self.patience_s)
        except StoreFull:
            raise
        except StoreUnavailable as error:
            log.warning("Redis failed, so answers are degraded until it is back: %s", error)
            self._broken = True
            threading.Thread(target=self._probe, name="redis-probe", daemon=True).start()
            raise
        finally:
            # Only waiting counts. A worker that is slow on a busy machine is no sign of a sick Redis.
            self.patience_s = max(self.patience_s - (time.monotonic() - started), _LEAST_WAIT_S)

    def _probe(self) -> None:
        """Has the connection to itself while the breaker is open."""
        while True:
            try:
                self._exchange([_PROBE], PATIENCE_S)
            except StoreUnavailable:
                time.sleep(_PROBE_PAUSE_S)
            else:
                log.info("Redis is back")
                self._broken = False
                return
