"""The learner: the only writer of learned state. It takes turns in every surface until it is stopped."""

import logging
import secrets
import threading
import time
from contextlib import suppress

from rankvane.engine.forgetting import squeeze_for
from rankvane.engine.turn import Recollection, take_turn
from rankvane.store.deployment import Deployment, load_deployment, read_vitals
from rankvane.store.ledger import Ledger
from rankvane.store.link import Link, StoreUnavailable

log = logging.getLogger(__name__)

REDIS_TIMEOUT_S = 5
_PAUSE_PER_WORK = 30
_LEAST_PAUSE_S = 0.05
_LONGEST_PAUSE_S = 0.5


class Learner:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._name = secrets.token_hex(8)
        self._memory = Recollection()
        self._deployment = Deployment(b"", b"", {})

    def run(self, stop: threading.Event) -> None:
        failing = False
        while not stop.is_set():
            started, behind = time.process_time(), False
            try:
                behind = self.step()
                failing = False
            except StoreUnavailable as error:
                if not failing:
                    log.warning("The learner is waiting for Redis: %s", error)
                failing = True
            if not behind:
                # Under load, longer pauses let more searches share each query's read and write.
                stop.wait(min(max(_PAUSE_PER_WORK * (time.process_time() - started), _LEAST_PAUSE_S), _LONGEST_PAUSE_S))
        with suppress(StoreUnavailable):
            for name in self._deployment.surfaces:
                Ledger(self._link, name, self._name).release_lease()

    def step(self) -> bool:
        """One turn in each surface. Returns whether any has work left over."""
        vitals = read_vitals(self._link)
        if vitals.revision != self._deployment.revision:
            self._deployment = load_deployment(self._link)
        surfaces = self._deployment.surfaces
        ledgers = {name: Ledger(self._link, name, self._name) for name in surfaces}
        squeeze = squeeze_for(vitals, list(ledgers.values()), list(surfaces.values()))
        behind = False
        for name, surface in surfaces.items():
            try:
                behind |= take_turn(ledgers[name], surface, self._memory, squeeze)
            except StoreUnavailable:
                raise
            except Exception:
                log.exception("A turn failed in surface %s. Nothing is lost, and it will be tried again", name)
        return behind
