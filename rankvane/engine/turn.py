"""One turn of the learner in one shard: count what is due, settle what has closed, forget what is stale.

A turn starts from Redis and ends in one commit, so it can be killed or repeated at any point.
"""

from collections.abc import Container
from dataclasses import dataclass, field

import numpy as np

from rankvane.engine.coaching import MAX_CLICKED
from rankvane.engine.crediting import Crediting
from rankvane.engine.detector import Detector
from rankvane.engine.forgetting import MAX_PEOPLE_BYTES, Squeeze, forget
from rankvane.engine.influence import RepeatCounter
from rankvane.engine.lesson import Lesson
from rankvane.engine.settling import MAX_TRAINING_DECISIONS
from rankvane.engine.study import study
from rankvane.store.books import Books, read_books
from rankvane.store.commit import Commit
from rankvane.store.deployment import load_deployment
from rankvane.store.entries import Logged
from rankvane.store.events import read_events, read_history
from rankvane.store.ledger import Ledger
from rankvane.store.news import read_stories
from rankvane.store.orders import read_orders
from rankvane.store.packing import plain_size
from rankvane.store.records import REWARD, Entry, EntryId, Outcomes, unpack_entry
from rankvane.store.surface import Surface

# These bound a turn, and with it the learner's memory and the time for which a commit occupies Redis.
_TURN_DECISIONS = 10_000
_TURN_CANDIDATES = 250_000
_TURN_BYTES = 32 << 20
_TURN_REWARDS = 8000
_TURN_SETTLED_ENTRIES = 5000
_HEARTBEAT_MS = 1000
_GLM_BYTES_A_MS = 50


@dataclass
class Recollection:
    """What a learner keeps in memory between turns."""

    repeats: RepeatCounter = field(default_factory=RepeatCounter)
    detectors: dict[str, tuple[int, Detector]] = field(default_factory=dict)
    """By surface, each with the turn that it is fit for."""

    def keep_only(self, surfaces: Container[str]) -> None:
        self.detectors = {name: each for name, each in self.detectors.items() if name in surfaces}

    def skip_turns(self, surface: str, commits: int) -> None:
        """For commits that were made between turns."""
        if surface in self.detectors:
            turn, detector = self.detectors[surface]
            self.detectors[surface] = turn + commits, detector

    def take_detector(self, ledger: Ledger, books: Books, surface: Surface) -> Detector:
        """It is put back only when its turn has been committed, so it never sees a search twice."""
        turn, detector = self.detectors.pop(surface.name, (0, None))
        if detector and turn == books.turn and detector.signals.history.bucket_ms == surface.bucket_ms:
            return detector
        return Detector(surface, read_events(ledger.link, surface.name), read_history(ledger.link, surface.name))


def take_turn(
    ledger: Ledger,
    surface: Surface,
    memory: Recollection,
    squeeze: Squeeze | None = None,
    people_bytes: float = MAX_PEOPLE_BYTES,
) -> bool:
    """Returns whether work was left over."""
    if not ledger.hold_lease():
        return False
    books = read_books(ledger.link, surface.name)
    commit = Commit(ledger, books)
    if ledger.keys.inherited and not books.turn:
        commit.copy_models(load_deployment(ledger.link).surfaces[surface.owner], surface)
        commit.mark_read(0, books.now_ms)
        return commit.apply()
    entries, more_entries = _due_entries(ledger, books, surface)
    counted_to = entries[-1][0] if entries else books.counted_to
    # A reward waits for its own decision to be counted, so no click is ever ahead of its showing.
    rewards = ledger.pending_rewards(counted_to, _TURN_REWARDS)
    more_rewards = len(rewards) == _TURN_REWARDS
    behind = more_entries or more_rewards
    idle_for_long = books.now_ms - books.read_ms > _HEARTBEAT_MS

    # Forgetting is written first, so a query that is both stale and searched again is kept.
    if entries or idle_for_long or squeeze:
        forget(ledger, books, surface, commit, squeeze or Squeeze())
    # Only what earlier turns counted settles, so its weights are in Redis by now.
    closed, more_closed = (
        ([], False) if more_rewards or _glm_can_wait(books, surface) else _closed_entries(ledger, books, surface)
    )
    summary, detector = books.summary(), memory.take_detector(ledger, books, surface)
    until_ms = counted_to.ms if more_entries else books.now_ms - surface.count_delay_ms
    follows_news = surface.detects_events and detector.signals.history.watchlist.queries
    lesson = _lesson(ledger, books, entries, rewards, until_ms)._replace(
        orders=read_orders(ledger.link, surface.name) if books.orders else (),
        stories=read_stories(ledger.link, detector.signals.newsroom.last_story) if follows_news else (),
    )
    outcomes = _outcomes(ledger, closed, surface)
    state = books.prior(), summary
    waiting = books.backlog().open
    if changes := study(
        lesson,
        outcomes if surface.learns_on_settling else [],
        surface,
        state,
        ledger,
        memory.repeats,
        detector,
        books.now_ms,
        waiting,
    ):
        commit.store(changes, summary)
    if surface.experiments:
        Crediting(ledger, commit, surface, people_bytes).run(outcomes, _late_outcomes(ledger, books, lesson))
    if lesson.orders:
        commit.mark_obeyed(len(lesson.orders))
    if entries or rewards:
        commit.mark_counted(counted_to, rewards)
    if closed:
        commit.settle(closed, surface.conversion_window_ms)
    counted = sum(summary.evidence)
    if behind:
        commit.mark_read(max(books.read, counted), min(counted_to.ms + surface.count_delay_ms, books.now_ms))
    elif commit or idle_for_long or books.read != books.logged:
        commit.mark_read(max(books.logged, counted), books.now_ms)
    if commit and not commit.apply():
        return False
    memory.detectors[surface.name] = books.turn + bool(commit), detector
    return behind or more_closed or len(lesson.orders) < books.orders


def _due_entries(ledger: Ledger, books: Books, surface: Surface) -> tuple[list[tuple[EntryId, Entry]], bool]:
    entries, decisions, candidates, size = [], 0, 0, 0
    for logged in ledger.entries(books.counted_to, books.now_ms - surface.count_delay_ms):
        entry = unpack_entry(logged.packed)
        entries.append((logged.id, entry))
        decisions += logged.decisions
        size, candidates = size + plain_size(logged.packed), candidates + len(entry.location) // 4
        if decisions >= _TURN_DECISIONS or candidates >= _TURN_CANDIDATES or size >= _TURN_BYTES:
            return entries, True
    return entries, False


def _lesson(
    ledger: Ledger, books: Books, entries: list[tuple[EntryId, Entry]], packed_rewards: list[bytes], until_ms: int
) -> Lesson:
    rewards = np.frombuffer(b"".join(packed_rewards), REWARD)
    earlier = [EntryId(*entry) for entry in set(rewards[["ms", "sequence"]].tolist()) if entry <= books.counted_to]
    return Lesson(entries, rewards, ledger.read_weights(earlier), books.counted_to.ms, until_ms)


def _glm_can_wait(books: Books, surface: Surface) -> bool:
    """Storing the glm costs the same for one decision as for many, so a few wait for company."""
    waited_ms = books.now_ms - books.trained_ms
    gathered = books.backlog().open * waited_ms / surface.click_window_ms
    pause_ms = min(books.trained_bytes / _GLM_BYTES_A_MS, surface.click_window_ms / 4)
    return "glm" in surface.sources and 0 <= waited_ms < pause_ms and gathered < MAX_TRAINING_DECISIONS


def _closed_entries(ledger: Ledger, books: Books, surface: Surface) -> tuple[list[Logged], bool]:
    def window_ms(logged: Logged) -> int:
        # A shortened window holds for waiting decisions too, which would otherwise hold up all behind them.
        return min(logged.window_ms, surface.click_window_ms)

    oldest = next(ledger.entries(books.settled_to, books.counted_to), None)
    closed: list[Logged] = []
    if oldest is None or oldest.id.ms + window_ms(oldest) >= books.now_ms:
        return closed, False
    size = decisions = 0
    for logged in ledger.entries(books.settled_to, books.now_ms - window_ms(oldest)):
        if logged.id > books.counted_to or logged.id.ms + window_ms(logged) >= books.now_ms:
            break
        closed.append(logged if surface.reads_on_settling else logged._replace(packed=b""))
        size += (plain_size(logged.packed) + logged.attached) * surface.reads_on_settling
        decisions += logged.decisions * bool(surface.experiments)
        if len(closed) == _TURN_SETTLED_ENTRIES or size >= _TURN_BYTES or decisions >= _TURN_DECISIONS:
            return closed, True
    return closed, False


def _outcomes(ledger: Ledger, closed: list[Logged], surface: Surface) -> list[tuple[Entry, Outcomes]]:
    if not surface.reads_on_settling:
        return []
    pairs = list(zip(closed, ledger.read_outcomes([logged.id for logged in closed]), strict=True))
    # A ranker learns only from searches that had a click, and only from so many.
    clicked = [(logged, len(outcomes.events)) for logged, outcomes in pairs if outcomes.events and surface.rankers]
    stride = max(sum(clicks for _, clicks in clicked) // MAX_CLICKED, 1)
    attachments = ledger.read_attachments(
        closed if "glm" in surface.sources else [each for each, _ in clicked[::stride]]
    )
    return [(unpack_entry(logged.packed, attachments.get(logged.id)), outcomes) for logged, outcomes in pairs]


def _late_outcomes(ledger: Ledger, books: Books, lesson: Lesson) -> list[Outcomes]:
    """Of the settled entries that have had a conversion since."""
    converted = set(lesson.rewards[lesson.rewards["slot"] > 0][["ms", "sequence"]].tolist())
    return ledger.read_outcomes([EntryId(*entry) for entry in converted if entry <= books.settled_to])
