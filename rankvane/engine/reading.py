"""What one turn of the learner reads from the log."""

import numpy as np

from rankvane.engine.coaching import MAX_CLICKED
from rankvane.engine.lesson import Lesson
from rankvane.engine.settling import MAX_TRAINING_DECISIONS
from rankvane.store.books import Books
from rankvane.store.entries import Logged
from rankvane.store.ledger import Ledger
from rankvane.store.records import REWARD, Entry, EntryId, Outcomes
from rankvane.store.surface import Surface

# These bound a turn, and with it the learner's memory and the time for which a commit occupies Redis.
_TURN_DECISIONS = 10_000
_TURN_CANDIDATES = 250_000
_TURN_BYTES = 32 << 20
TURN_REWARDS = 8000
_TURN_SETTLED_ENTRIES = 5000
_GLM_BYTES_A_MS = 50


def due_entries(ledger: Ledger, books: Books, surface: Surface) -> tuple[list[tuple[EntryId, Entry]], EntryId, bool]:
    """The entries to count, the place up to which they reach, and whether more are due."""
    due, decisions, size, more = [], 0, 0, False
    for logged in ledger.entries(books.counted_to, books.now_ms - surface.count_delay_ms):
        due.append(logged)
        decisions, size = decisions + logged.decisions, size + logged.size
        if more := decisions >= _TURN_DECISIONS or size >= _TURN_BYTES:
            break
    entries, candidates = [], 0
    for entry_id, entry in ledger.read_entries(due):
        entries.append((entry_id, entry))
        if (candidates := candidates + len(entry.location) // 4) >= _TURN_CANDIDATES:
            return entries, entry_id, True
    return entries, due[-1].id if due else books.counted_to, more


def read_lesson(
    ledger: Ledger, books: Books, entries: list[tuple[EntryId, Entry]], packed_rewards: list[bytes], until_ms: int
) -> Lesson:
    rewards = np.frombuffer(b"".join(packed_rewards), REWARD)
    earlier = [EntryId(*entry) for entry in set(rewards[["ms", "sequence"]].tolist()) if entry <= books.counted_to]
    return Lesson(entries, rewards, ledger.read_weights(earlier), books.counted_to.ms, until_ms, books.clock.skew_ms)


def glm_can_wait(books: Books, surface: Surface) -> bool:
    """Storing the glm costs the same for one decision as for many, so a few wait for company."""
    waited_ms = books.now_ms - books.trained_ms
    gathered = books.backlog().open * waited_ms / surface.click_window_ms
    pause_ms = min(books.trained_bytes / _GLM_BYTES_A_MS, surface.click_window_ms / 4)
    return "glm" in surface.sources and 0 <= waited_ms < pause_ms and gathered < MAX_TRAINING_DECISIONS


def closed_entries(ledger: Ledger, books: Books, surface: Surface) -> tuple[list[Logged], bool]:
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
        closed.append(logged)
        size += (logged.size + logged.attached * ("glm" in surface.sources)) * surface.reads_on_settling
        decisions += logged.decisions * bool(surface.experiments)
        if len(closed) == _TURN_SETTLED_ENTRIES or size >= _TURN_BYTES or decisions >= _TURN_DECISIONS:
            return closed, True
    return closed, False


def read_outcomes(ledger: Ledger, books: Books, closed: list[Logged], surface: Surface) -> list[tuple[Entry, Outcomes]]:
    if not surface.reads_on_settling:
        return []
    pairs = list(zip(closed, ledger.read_outcomes([logged.id for logged in closed], books.clock), strict=True))
    # A ranker learns only from searches that had a click, and only from so many. So one that is behind catches up.
    clicked = [(logged, len(outcomes.events)) for logged, outcomes in pairs if outcomes.events and surface.rankers]
    too_large = sum(logged.attached for logged, _ in clicked) // _TURN_BYTES + 1
    stride = max(sum(clicks for _, clicks in clicked) // MAX_CLICKED, too_large)
    attached = {each.id for each in (closed if "glm" in surface.sources else [each for each, _ in clicked[::stride]])}
    outcomes_of = {logged.id: outcomes for logged, outcomes in pairs}
    return [(entry, outcomes_of[entry_id]) for entry_id, entry in ledger.read_entries(closed, attached)]


def read_late_outcomes(ledger: Ledger, books: Books, lesson: Lesson) -> list[Outcomes]:
    """Of the settled entries that have had a conversion since."""
    if not ledger.surface.experiments:
        return []
    converted = set(lesson.rewards[lesson.rewards["slot"] > 0][["ms", "sequence"]].tolist())
    return ledger.read_outcomes([EntryId(*entry) for entry in converted if entry <= books.settled_to], books.clock)
