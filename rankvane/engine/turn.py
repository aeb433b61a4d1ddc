"""One turn of the learner in one shard: count what is due, settle what has closed, forget what is stale.

A turn starts from Redis and ends in one commit, so it can be killed or repeated at any point.
"""

import numpy as np

from rankvane.contract.settings import DAY_S
from rankvane.engine.influence import RepeatCounter
from rankvane.engine.learning import Lesson, learn, refit_prior
from rankvane.store.books import Books, read_books
from rankvane.store.commit import Commit
from rankvane.store.ledger import Ledger, Logged
from rankvane.store.records import REWARD, Entry, EntryId, unpack_entry
from rankvane.store.summary import Summary
from rankvane.store.surface import Surface

MAX_ONCE_QUERIES = 100_000
MAX_REPEATED_QUERIES = 1_000_000
ONCE_RETENTION_DAYS = 7
# These bound a turn, and with it the learner's memory and the time for which a commit occupies Redis.
_TURN_DECISIONS = 12_000
_TURN_BYTES = 6 << 20
_TURN_REWARDS = 8000
_TURN_FORGOTTEN = 2 * _TURN_DECISIONS
_TURN_SETTLED_ENTRIES = 5000
_HEARTBEAT_MS = 1000


def take_turn(ledger: Ledger, surface: Surface, repeats: RepeatCounter, keep_share: float = 1.0) -> bool:
    """Returns whether work was left over. A `keep_share` below 1 sheds queries to make room in Redis."""
    if not ledger.hold_lease():
        return False
    books = read_books(ledger.link, surface.name)
    commit = Commit(ledger, books)
    entries, more_entries = _due_entries(ledger, books, surface)
    counted_to = entries[-1][0] if entries else books.counted_to
    # A reward waits for its own decision to be counted, so no click is ever ahead of its showing.
    rewards = ledger.pending_rewards(counted_to, _TURN_REWARDS)
    more_rewards = len(rewards) == _TURN_REWARDS
    behind = more_entries or more_rewards
    idle_for_long = books.now_ms - books.read_ms > _HEARTBEAT_MS

    # Forgetting is written first, so a query that is both stale and searched again is kept.
    if entries or idle_for_long or keep_share < 1:
        _forget(ledger, books, surface, commit, keep_share)
    summary = books.summary()
    # The sample comes from Redis, so a fit takes in what earlier turns committed.
    refitted = refit_prior(books.prior(), summary, books.now_ms, ledger.sample_queries)
    if refitted:
        commit.store_prior(refitted)
    if entries or rewards:
        _count(ledger, books, summary, surface, repeats, commit, entries, rewards)
        commit.mark_counted(counted_to, rewards)
    if refitted or entries or rewards:
        commit.store_summary(summary)
    counted = sum(summary.evidence)
    closed, more_closed = ([], False) if more_rewards else _closed_entries(ledger, books, counted_to)
    if closed:
        commit.settle(closed, surface.conversion_window_ms)
    if behind:
        commit.mark_read(max(books.read, counted), min(counted_to.ms + surface.count_delay_ms, books.now_ms))
    elif commit or idle_for_long or books.read != books.logged:
        commit.mark_read(max(books.logged, counted), books.now_ms)
    return bool(commit) and commit.apply() and (behind or more_closed)


def _due_entries(ledger: Ledger, books: Books, surface: Surface) -> tuple[list[tuple[EntryId, Entry]], bool]:
    entries, decisions, size = [], 0, 0
    for logged in ledger.entries(books.counted_to, books.now_ms - surface.count_delay_ms):
        entry = unpack_entry(logged.packed)
        entries.append((logged.id, entry))
        decisions += logged.decisions
        size += max(len(logged.packed), 2 * len(entry.mean))
        if decisions >= _TURN_DECISIONS or size >= _TURN_BYTES:
            return entries, True
    return entries, False


def _count(
    ledger: Ledger,
    books: Books,
    summary: Summary,
    surface: Surface,
    repeats: RepeatCounter,
    commit: Commit,
    entries: list[tuple[EntryId, Entry]],
    packed_rewards: list[bytes],
) -> None:
    rewards = np.frombuffer(b"".join(packed_rewards), REWARD)
    earlier = [EntryId(*entry) for entry in set(rewards[["ms", "sequence"]].tolist()) if entry <= books.counted_to]
    lesson = Lesson(entries, rewards, ledger.read_weights(earlier))
    table, weights = learn(lesson, surface, books.prior(), summary, repeats, ledger.read_queries)
    commit.store_queries(table)
    commit.store_weights(weights)


def _closed_entries(ledger: Ledger, books: Books, counted_to: EntryId) -> tuple[list[Logged], bool]:
    oldest = next(ledger.entries(books.settled_to, counted_to), None)
    closed: list[Logged] = []
    if oldest is None or oldest.id.ms + oldest.window_ms >= books.now_ms:
        return closed, False
    for logged in ledger.entries(books.settled_to, books.now_ms - oldest.window_ms):
        if logged.id > counted_to or logged.id.ms + logged.window_ms >= books.now_ms:
            break
        closed.append(logged._replace(packed=b""))
        if len(closed) == _TURN_SETTLED_ENTRIES:
            return closed, True
    return closed, False


def _forget(ledger: Ledger, books: Books, surface: Surface, commit: Commit, keep_share: float) -> None:
    retention_days = surface.settings.retention_days
    shed = min(round(books.queries * (1 - keep_share)), _TURN_FORGOTTEN)
    for index, keep, days in (
        (ledger.keys.once, MAX_ONCE_QUERIES, min(ONCE_RETENTION_DAYS, retention_days)),
        (ledger.keys.repeated, MAX_REPEATED_QUERIES, retention_days),
    ):
        stale = ledger.stale_queries(index, keep, books.now_ms - round(days * DAY_S * 1000), shed, _TURN_FORGOTTEN)
        commit.forget_queries(index, stale)
        shed -= len(stale)
