"""A whole surface in one process, on a virtual clock."""

import heapq
from collections import deque
from random import Random
from typing import Any, NamedTuple

import numpy as np

from rankvane.arrays import Flags, Ints, text_key
from rankvane.contract.messages import SelectRequest
from rankvane.contract.page import lay_out
from rankvane.contract.settings import Settings
from rankvane.core.cache import ModelCache, load_parameters
from rankvane.core.decide import decide, impression_of, log_records, open_decision
from rankvane.core.hashing import Keyring, normal_query
from rankvane.core.restarts.detector import Detector
from rankvane.core.rules import apply_rules
from rankvane.core.update import update
from rankvane.event_detector.events import Announcement
from rankvane.models.batches import Counted, TrainingBatch
from rankvane.models.counters.model import COUNTERS
from rankvane.models.counters.repeats import RepeatCounter
from rankvane.models.sharing.priors import SharedPriors
from rankvane.models.state import REWARDS, MemoryState
from rankvane.policies.counters.prior import Prior
from rankvane.records.commands import Command, StoredStory
from rankvane.records.log import (
    REWARD,
    REWARD_IMPRESSION,
    VIEWS_FIELD,
    WEIGHTS_FIELD,
    Entry,
    EntryId,
    ImpressionIndex,
    Outcomes,
    pack_reward,
    unpack_ids,
)
from rankvane.records.summary import Summary
from rankvane.records.surface import Surface


class _Logged(NamedTuple):
    id: EntryId
    entry: Entry
    impression_index: ImpressionIndex
    events: list[tuple[int, int, int]]
    rewards: bytearray


class Offline:
    """The server's own deciding and learning, with the clock passed in."""

    def __init__(self, settings: Settings, seed: int = 0) -> None:
        self.surface = Surface.create("simulated", settings)
        self.summary = Summary()
        self._random = Random(seed)
        self.state = MemoryState(self._random)
        self._parameters = load_parameters(self.surface, self.state, {})
        self._keyring = Keyring(self._random.randbytes(32), self.surface.name)
        self._repeats = RepeatCounter()
        self._uncounted: deque[_Logged] = deque()
        self._unsettled: deque[_Logged] = deque()
        self._arriving: list[tuple[int, EntryId, int, bytes]] = []
        self.settled: list[tuple[Entry, Outcomes]] | None = None
        """Make it a list to keep what an archive would."""
        self._latest: dict[int, tuple[_Logged, int]] = {}
        self._entries = self._open = self._counted_ms = self._story_count = 0
        self.detector = Detector(self.surface)
        self.spreads = True
        """Whether related queries are told of a change. A benchmark clears it to see what that is worth."""
        self._commands: list[Command] = []
        self._stories: list[StoredStory] = []

    @property
    def prior(self) -> Prior:
        prior: Prior = self.parameters()[COUNTERS.source]
        return prior

    def parameters(self) -> dict[str, Any]:
        """Read the models' present parameters, as a worker does."""
        self._parameters = load_parameters(self.surface, self.state, self._parameters)
        return self._parameters

    def select(
        self, requests: list[SelectRequest], now_s: float, explore: bool = True, log: bool = True
    ) -> list[list[int]]:
        """Learn what is due, then return the indexes of the candidates to show for each request."""
        now_ms = round(now_s * 1000)
        self._learn(now_ms)
        if not requests:
            return []
        pages = [apply_rules(lay_out(request)) for request in requests]
        cache = ModelCache(self.surface, self.state, self.parameters, SharedPriors(self.state, self._keyring.query_key))
        decisions = [open_decision(page, self.surface, self._keyring, self._random) for page in pages]
        orders: dict[int, list[int]] = {}
        for rows, decided in decide(decisions, pages, self.surface, cache, explore):
            orders.update(zip(rows, decided.orders, strict=True))
            if explore and log:
                self._entries, self._open = self._entries + 1, self._open + len(rows)
                logged = _Logged(EntryId(now_ms, self._entries), *log_records(decided, self.surface), [], bytearray())
                self._uncounted.append(logged)
                self._latest.update({row: (logged, place) for place, row in enumerate(rows)})
        return [orders[row] for row in range(len(requests))]

    def reward(self, request: int, candidate: int, kind: str = "click", after_s: float = 0) -> None:
        """Reward a shown candidate of the latest `select`, at once or so many seconds later."""
        logged, place = self._latest[request]
        document = text_key(unpack_ids(logged.entry.decisions[place].listing.packed_ids)[candidate])
        impression = impression_of(logged.impression_index, place, document)
        if impression is None:
            raise ValueError("that candidate was not shown")
        event = place, document, self.surface.slots.index(kind)
        packed = b"".join(pack_reward(logged.id, *event, impression))
        logged.events.append(event)
        logged.rewards.extend(packed)
        arrival_ms = logged.id.ms + max(round(after_s * 1000), self.surface.count_delay_ms)
        heapq.heappush(self._arriving, (arrival_ms, logged.id, len(logged.events), packed))

    def click(self, orders: Ints, clicks: Flags) -> None:
        """Click results of the latest `select`. Both arrays have a row for each request and a column for each place."""
        for request, candidate in zip(clicks.nonzero()[0].tolist(), orders[clicks].tolist(), strict=True):
            self.reward(request, candidate)

    def announce(self, query: str, now_s: float) -> None:
        """Announce an event, as POST /api/events does."""
        query = normal_query(query)
        self._commands.append(Announcement(self._keyring.query_key(query), query, round(now_s * 1000) - 1))

    def publish(self, story: str, now_s: float) -> None:
        """Publish a story, as POST /api/news does."""
        self._story_count += 1
        self._stories.append(StoredStory(str(self._story_count), round(now_s * 1000), story))

    def _learn(self, now_ms: int) -> None:
        due = _take(self._uncounted, now_ms - self.surface.count_delay_ms)
        self._update(due, [], now_ms)
        self._unsettled += due
        self._update([], _take(self._unsettled, now_ms - self.surface.click_window_ms), now_ms)

    def _update(self, due: list[_Logged], closed: list[_Logged], now_ms: int) -> None:
        arrived = []
        while self._arriving and self._arriving[0][0] <= now_ms:
            arrived.append(heapq.heappop(self._arriving))
        rewards = np.frombuffer(b"".join([packed for *_, packed in arrived]), REWARD)
        fields = {each: self.state.hashes.get(f"{REWARDS}{each}", {}) for each in {entry for _, entry, _, _ in arrived}}
        entries, until_ms = [(each.id, each.entry) for each in due], now_ms - self.surface.count_delay_ms
        prior = COUNTERS.load(self.state, self.surface, self._parameters[COUNTERS.source])
        batch = TrainingBatch(
            *(self.surface, self.summary, prior, self._repeats, now_ms, entries, rewards, self._counted_ms, until_ms),
            counted_earlier={
                key: Counted(each.get(WEIGHTS_FIELD), each.get(VIEWS_FIELD)) for key, each in fields.items() if each
            },
            open_decisions=self._open,
            commands=self._commands,
            stories=self._stories,
            hash_text=self._keyring.query_key,
            has_features=any(each.features for _, each in entries),
            read_features=lambda wanted: [
                (at, each.features) for at, each in entries if each.features and at in wanted
            ],
        )
        self._counted_ms, self._commands, self._stories = due[-1].id.ms if due else self._counted_ms, [], []
        outcomes = []
        for each in closed:
            weights = self.state.hashes.pop(f"{REWARDS}{each.id}", {}).get(WEIGHTS_FIELD, b"")
            outcomes.append((each.entry, Outcomes(each.id, each.events, weights, _impressions(each))))
        if self.settled is not None:
            self.settled += outcomes
        update(batch, self.state, self.state, self.detector, outcomes)
        self._commands += [command for _, command in self.detector.spreadings if self.spreads]
        self._open -= sum(len(each.entry.decisions) for each in closed)


def _impressions(logged: _Logged) -> list[bytes]:
    ends = range(REWARD.itemsize, len(logged.rewards) + 1, REWARD.itemsize)
    return [bytes(logged.rewards[end - REWARD_IMPRESSION.size : end]) for end in ends]


def _take(queue: deque[_Logged], until_ms: int) -> list[_Logged]:
    taken = []
    while queue and queue[0].id.ms <= until_ms:
        taken.append(queue.popleft())
    return taken
