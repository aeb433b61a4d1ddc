"""A whole surface in one process, on a virtual clock."""

from collections import deque
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Flags, Ints, Keys, text_key
from rankvane.contract.messages import SelectRequest
from rankvane.contract.page import lay_out
from rankvane.contract.settings import Settings
from rankvane.core.cache import BeliefCache
from rankvane.core.decide import decide, impression_of, log_records, open_decision
from rankvane.core.hashing import Keyring, normal_query
from rankvane.core.restarts.detector import Detector
from rankvane.core.update import study
from rankvane.event_detector.events import Announcement
from rankvane.models.batches import TrainingBatch
from rankvane.models.counters.codec import pack_table
from rankvane.models.counters.repeats import RepeatCounter
from rankvane.policies.glm.blocks import Blocks
from rankvane.policies.glm.model import Glm
from rankvane.policies.glm.training import GlmMemory
from rankvane.policies.rankers import weights as model
from rankvane.records.log import (
    REWARD,
    REWARD_IMPRESSION,
    Entry,
    EntryId,
    ImpressionIndex,
    Outcomes,
    pack_reward,
    unpack_ids,
)
from rankvane.records.summary import Summary
from rankvane.records.surface import Surface
from rankvane.store.changes import Changes
from rankvane.store.config.news import StoredStory
from rankvane.store.glm import pack_evidence, unpack_evidence
from rankvane.store.log.writer import Published
from rankvane.store.rankers import RankerState
from rankvane.store.state.commands import Command


class _Logged(NamedTuple):
    id: EntryId
    entry: Entry
    impression_index: ImpressionIndex
    events: list[tuple[int, int, int]]
    rewards: bytearray


class Shelf:
    """Learned state in dictionaries, where the server has Redis."""

    def __init__(self, random: Random) -> None:
        self._random = random
        self.published = Published()
        self.memory = GlmMemory()
        self.queries: dict[int, bytes] = {}
        self.evidence: dict[int, bytes] = {}
        self.rankers: dict[str, RankerState] = {}

    def read_published(self) -> Published:
        return self.published

    def read_queries(self, query_keys: Sequence[int]) -> list[bytes | None]:
        return [self.queries.get(key) for key in query_keys]

    def sample_queries(self, count: int) -> list[bytes]:
        return self._random.sample(list(self.queries.values()), min(count, len(self.queries)))

    def read_glm(self) -> tuple[Glm, GlmMemory]:
        return self.published.glm, self.memory

    def read_evidence(self, documents: Keys, width: int) -> Blocks:
        return unpack_evidence([self.evidence.get(key) for key in documents.tolist()], width)

    def read_ranker(self, key: str) -> tuple[model.LinearWeights, model.RankerMemory] | None:
        return self.rankers[key][:2] if key in self.rankers else None

    def read_versions(self, key: str) -> list[model.Version]:
        return self.rankers[key].versions or [] if key in self.rankers else []

    def apply(self, changes: Changes) -> None:
        published = self.published
        published.prior = changes.prior or published.prior
        published.allocation = changes.allocation or published.allocation
        for key, packed in changes.rewritten.items():
            self.queries.pop(key, None)
            self.queries.update({key: packed} if packed else {})
        if changes.table:
            self.queries.update(zip(changes.table.queries["key"].tolist(), pack_table(changes.table), strict=True))
        for name, state in changes.rankers.items():
            if state:
                self.rankers[name] = state._replace(versions=state.versions or self.read_versions(name))
                published.rankers[name] = state.model
        if changes.glm:
            published.glm, self.memory, keys, evidence, dropped = changes.glm
            self.evidence.update(zip(keys.tolist(), pack_evidence(evidence), strict=True))
            for key in dropped.tolist():
                self.evidence.pop(key, None)


class Offline:
    """The server's own deciding and learning, with the clock passed in."""

    def __init__(self, settings: Settings, seed: int = 0) -> None:
        self.surface = Surface.create("simulated", settings)
        self.summary = Summary()
        self._random = Random(seed)
        self.shelf = Shelf(self._random)
        self._keyring = Keyring(self._random.randbytes(32), self.surface.name)
        self._repeats = RepeatCounter()
        self._uncounted: deque[_Logged] = deque()
        self._unsettled: deque[_Logged] = deque()
        self._weights: dict[EntryId, bytes] = {}
        self.settled: list[tuple[Entry, Outcomes]] | None = None
        """Make it a list to keep what an archive would."""
        self._latest: dict[int, tuple[_Logged, int]] = {}
        self._entries = self._open = self._counted_ms = self._story_count = 0
        self.detector = Detector(self.surface)
        self._orders: list[Command] = []
        self._stories: list[StoredStory] = []

    def select(
        self, requests: list[SelectRequest], now_s: float, explore: bool = True, log: bool = True
    ) -> list[list[int]]:
        """For each request, the indexes of the candidates to show."""
        now_ms = round(now_s * 1000)
        self._learn(now_ms)
        if not requests:
            return []
        pages = list(map(lay_out, requests))
        decisions = [open_decision(page, self.surface, self._keyring, self._random) for page in pages]
        orders: dict[int, list[int]] = {}
        for rows, decided in decide(decisions, pages, self.surface, BeliefCache(self.surface, self.shelf), explore):
            orders.update(zip(rows, decided.orders, strict=True))
            if explore and log:
                self._entries, self._open = self._entries + 1, self._open + len(rows)
                logged = _Logged(EntryId(now_ms, self._entries), *log_records(decided, self.surface), [], bytearray())
                self._uncounted.append(logged)
                self._latest.update({row: (logged, place) for place, row in enumerate(rows)})
        return [orders[row] for row in range(len(requests))]

    def reward(self, request: int, candidate: int, kind: str = "click") -> None:
        """Reward a shown candidate of the latest `select`."""
        logged, place = self._latest[request]
        document = text_key(unpack_ids(logged.entry.decisions[place].listing[2])[candidate])
        impression = impression_of(logged.impression_index, place, document)
        if impression is None:
            raise ValueError("that candidate was not shown")
        event = place, document, self.surface.slots.index(kind)
        logged.events.append(event)
        logged.rewards.extend(b"".join(pack_reward(logged.id, *event, impression)))

    def click(self, orders: Ints, clicks: Flags) -> None:
        """Both have a row for each request of the latest `select`, and a column for each place."""
        for request, candidate in zip(clicks.nonzero()[0].tolist(), orders[clicks].tolist(), strict=True):
            self.reward(request, candidate)

    def announce(self, query: str, now_s: float) -> None:
        """As POST /api/events does."""
        query = normal_query(query)
        self._orders.append(Announcement(self._keyring.query_key(query), query, round(now_s * 1000) - 1))

    def publish(self, story: str, now_s: float) -> None:
        """As POST /api/news does."""
        self._story_count += 1
        self._stories.append(StoredStory(str(self._story_count), round(now_s * 1000), story))

    def _learn(self, now_ms: int) -> None:
        due = _take(self._uncounted, now_ms - self.surface.count_delay_ms)
        self._study(due, [], now_ms)
        self._unsettled += due
        self._study([], _take(self._unsettled, now_ms - self.surface.click_window_ms), now_ms)

    def _study(self, due: list[_Logged], closed: list[_Logged], now_ms: int) -> None:
        rewards = np.frombuffer(b"".join([each.rewards for each in due]), REWARD)
        entries, until_ms = [(each.id, each.entry) for each in due], now_ms - self.surface.count_delay_ms
        batch = TrainingBatch(entries, rewards, {}, self._counted_ms, until_ms, 0, self._orders, self._stories)
        self._counted_ms, self._orders, self._stories = due[-1].id.ms if due else self._counted_ms, [], []
        outcomes = [
            (each.entry, Outcomes(each.id, each.events, self._weights.pop(each.id, b""), _impressions(each)))
            for each in closed
        ]
        if self.settled is not None:
            self.settled += outcomes
        state = self.shelf.published.prior, self.summary
        if not self.surface.learns_on_settling:
            outcomes = []
        changes = study(
            batch, outcomes, self.surface, state, self.shelf, self._repeats, self.detector, now_ms, self._open
        )
        self.shelf.apply(changes)
        self._weights.update(changes.weights)
        self._open -= sum(len(each.entry.decisions) for each in closed)


def _impressions(logged: _Logged) -> list[bytes]:
    ends = range(REWARD.itemsize, len(logged.rewards) + 1, REWARD.itemsize)
    return [bytes(logged.rewards[end - REWARD_IMPRESSION.size : end]) for end in ends]


def _take(queue: deque[_Logged], until_ms: int) -> list[_Logged]:
    taken = []
    while queue and queue[0].id.ms <= until_ms:
        taken.append(queue.popleft())
    return taken
