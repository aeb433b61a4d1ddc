"""The learner: the only writer of learned state. It takes turns in its share of the shards until it is stopped."""

import logging
import secrets
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from rankvane.engine.chronicle import Chronicle
from rankvane.engine.forgetting import Room, room_in
from rankvane.engine.recollection import Recollection
from rankvane.engine.sharing import Share
from rankvane.engine.stewarding import steward
from rankvane.engine.turn import take_turn
from rankvane.store.clock import advance_clock
from rankvane.store.damage import setting_damage_aside
from rankvane.store.deployment import DeploymentView, OlderFormat
from rankvane.store.ledger import Ledger
from rankvane.store.link import Link
from rankvane.store.migration import migrate
from rankvane.store.node import Place, StoreUnavailable
from rankvane.store.surface import Surface
from rankvane.store.timeline import STEPS_S
from rankvane.store.vitals import read_all_vitals

log = logging.getLogger(__name__)

REDIS_TIMEOUT_S = 5
_PAUSE_PER_WORK = 30
_LEAST_PAUSE_S = 0.05
_LONGEST_PAUSE_S = 0.5
_STEWARD_EVERY_S = 0.25


class Learner:
    def __init__(self, link: Link, archiving: bool = False) -> None:
        self._link = link
        self._archiving = archiving
        self.name = secrets.token_hex(8)
        self.share = Share(link, self.name)
        self._view = DeploymentView(link)
        self._memory = Recollection()
        self._chronicles: dict[str, Chronicle] = {}
        self._stewarded_at = self._recorded_in = 0.0
        self._waiting_for: type[StoreUnavailable] | None = None

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            started = time.process_time()
            if not self.step():
                # Under load, longer pauses let more searches share each query's read and write.
                stop.wait(min(max(_PAUSE_PER_WORK * (time.process_time() - started), _LEAST_PAUSE_S), _LONGEST_PAUSE_S))

    def step(self) -> bool:
        """One turn in each of its shards. Returns whether any has work left over."""
        failures: list[StoreUnavailable] = []
        try:
            behind = self._round(failures)
        except OlderFormat:
            behind = False
            with suppress(StoreUnavailable):
                migrate(self._link)
        except StoreUnavailable as error:
            behind, failures = False, [error]
        if failures and type(failures[0]) is not self._waiting_for:
            log.warning("The learner is waiting for Redis: %s", failures[0])
        self._waiting_for = type(failures[0]) if failures else None
        return behind

    def _round(self, failures: list[StoreUnavailable]) -> bool:
        vitals, shards = read_all_vitals(self._link), self._view.latest().shards
        places = {each.name: self._link.place_of(each.keys.books) for each in shards}
        hosted: dict[Place, list[Surface]] = {place: [] for place in vitals}
        for shard in (reachable := [each for each in shards if places[each.name] in vitals]):
            hosted[places[shard.name]].append(shard)
        rooms = {place: room_in(self._link, vitals[place], hosted[place]) for place in vitals}
        stewarding, recording = self._chores_due()
        behind = False
        for shard in self.share.turns(reachable):
            try:
                behind |= self._attend(shard, rooms[places[shard.name]], stewarding)
                if recording and shard.is_first:
                    chronicle = self._chronicles.pop(shard.name, None) or Chronicle(self._link, shard.name)
                    chronicle.record(shard)
                    self._chronicles[shard.name] = chronicle
            except StoreUnavailable as error:
                failures.append(error)
            except Exception:
                log.exception("A turn failed in surface %s. Nothing is lost, and it will be tried again", shard.name)
        self._keep_only([each for each in shards if each.name in self.share.held])
        return behind

    def _attend(self, shard: Surface, room: Room, stewarding: bool) -> bool:
        behind = False
        advance_clock(self._link, shard.keys)
        # Lanes come before their surface, which may retire them.
        for each in reversed(shard.family):
            ledger = Ledger(self._link, each, self.name)
            with setting_damage_aside(ledger):
                behind |= take_turn(ledger, self._memory, room, self._archiving)
        if stewarding and shard.experiments:
            self._memory.skip_turns(shard.name, steward(Ledger(self._link, shard, self.name)))
        return behind

    def _chores_due(self) -> tuple[bool, bool]:
        now, step = time.monotonic(), time.time() // STEPS_S[0]
        stewarding, recording = now > self._stewarded_at + _STEWARD_EVERY_S, step != self._recorded_in
        self._stewarded_at, self._recorded_in = now if stewarding else self._stewarded_at, step
        return stewarding, recording

    def _keep_only(self, held: Sequence[Surface]) -> None:
        names = {each.name for shard in held for each in shard.family}
        self._memory.keep_only(names)
        self._chronicles = {name: each for name, each in self._chronicles.items() if name in names}
