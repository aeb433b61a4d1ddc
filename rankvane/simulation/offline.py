"""A whole surface in one process, on a virtual clock."""

from collections import deque
from random import Random

import numpy as np

from rankvane.arrays import text_key
from rankvane.contract.messages import SelectRequest
from rankvane.contract.page import lay_out
from rankvane.contract.settings import Settings
from rankvane.engine.beliefs import Knowledge, believe
from rankvane.engine.deciding import decide, log_records, open_decision, showing_of
from rankvane.engine.influence import RepeatCounter
from rankvane.engine.keyring import Keyring
from rankvane.engine.learning import Lesson, learn, refit_prior
from rankvane.policies.counters.prior import Prior
from rankvane.store.counters import pack_table, split_query
from rankvane.store.records import REWARD, Entry, EntryId, unpack_ids
from rankvane.store.summary import Summary
from rankvane.store.surface import Surface


class Offline:
    """The server's own deciding and learning, with a dictionary for Redis and the clock passed in."""

    def __init__(self, settings: Settings, seed: int = 0) -> None:
        self.surface = Surface.create("simulated", settings)
        self.prior = Prior()
        self.summary = Summary()
        self.queries: dict[int, bytes] = {}
        self._random = Random(seed)
        self._keyring = Keyring(self._random.randbytes(32), self.surface.name)
        self._repeats = RepeatCounter()
        self._waiting: deque[tuple[EntryId, Entry, list[tuple[int, ...]]]] = deque()
        self._logged = 0

    def select(self, requests: list[SelectRequest], now_s: float, explore: bool = True) -> list[list[int]]:
        """For each request, the indexes of the candidates to show."""
        self._learn_until(round(now_s * 1000))
        decisions = [open_decision(lay_out(each), self.surface, self._keyring, self._random) for each in requests]
        known = {key: split_query(self.queries.get(key)) for key in {each.query_key for each in decisions}}
        beliefs = believe(
            [each.listing for each in decisions], Knowledge(self.prior, known), self.surface.reward_weights
        )
        decided = decide(decisions, beliefs, self.surface.settings.policy, explore)
        if explore:
            entry, self._tickets = log_records(decided, self.surface)
            self._logged += 1
            self._waiting.append((EntryId(round(now_s * 1000), self._logged), entry, []))
        return decided.orders

    def reward(self, request: int, candidate: int, kind: str = "click") -> None:
        """Reward a shown candidate of the latest `select`."""
        entry_id, entry, rewards = self._waiting[-1]
        document = text_key(unpack_ids(entry.decisions[request].listing[2])[candidate])
        showing = showing_of(self._tickets, request, document)
        if showing is None:
            raise ValueError("that candidate was not shown")
        rewards.append((*entry_id, request, document, self.surface.slots.index(kind), *showing))

    def _learn_until(self, now_ms: int) -> None:
        due = []
        while self._waiting and self._waiting[0][0].ms + self.surface.count_delay_ms <= now_ms:
            due.append(self._waiting.popleft())
        if not due:
            return
        rewards = np.array([reward for _, _, rewards in due for reward in rewards], REWARD)
        lesson = Lesson([(entry_id, entry) for entry_id, entry, _ in due], rewards, {})
        table, _ = learn(lesson, self.surface, self.prior, self.summary, self._repeats, self._read)
        self.queries.update(zip(table.queries["key"].tolist(), pack_table(table), strict=True))
        self.prior = refit_prior(self.prior, self.summary, now_ms, self._sample) or self.prior

    def _read(self, keys: list[int]) -> list[bytes | None]:
        return [self.queries.get(key) for key in keys]

    def _sample(self, count: int) -> list[bytes]:
        return self._random.sample(list(self.queries.values()), min(count, len(self.queries)))
