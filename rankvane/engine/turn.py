"""One turn of the learner in one shard: count what is due, settle what has closed, forget what is stale.

A turn starts from Redis and ends in one commit, so it can be killed or repeated at any point.
"""

from contextlib import suppress
from copy import copy

from rankvane.engine.busiest import busiest_queries
from rankvane.engine.crediting import gather_credit, total_credit
from rankvane.engine.forgetting import Room, Squeeze, drop_receipts, forget
from rankvane.engine.handing import hand_over, take
from rankvane.engine.reading import (
    TURN_REWARDS,
    closed_entries,
    due_entries,
    glm_can_wait,
    read_late_outcomes,
    read_lesson,
    read_outcomes,
)
from rankvane.engine.recollection import Recollection
from rankvane.engine.study import study
from rankvane.store.books import Books, read_books
from rankvane.store.commit import Commit
from rankvane.store.deployment import load_deployment
from rankvane.store.ledger import Ledger
from rankvane.store.news import read_stories
from rankvane.store.node import StoreUnavailable
from rankvane.store.orders import read_orders

_HEARTBEAT_MS = 1000
_DAY_MS = 86_400_000


def take_turn(ledger: Ledger, memory: Recollection, room: Room, archiving: bool = False) -> bool:
    """Returns whether work was left over."""
    surface, books = ledger.surface, read_books(ledger.link, ledger.surface.name)
    commit = Commit(ledger, books)
    if ledger.keys.inherited and not books.turn:
        return _open_lane(ledger, books, commit)

    entries, counted_to, more_entries = due_entries(ledger, books, surface)
    # A reward waits for its own decision to be counted, so no click is ever ahead of its showing.
    rewards = ledger.pending_rewards(counted_to, TURN_REWARDS)
    more_rewards = len(rewards) == TURN_REWARDS
    behind = more_entries or more_rewards
    idle_for_long = books.now_ms - books.read_ms > _HEARTBEAT_MS

    # Forgetting is written first, so a query that is both stale and searched again is kept.
    if tidying := bool(entries or idle_for_long or room.squeeze):
        forget(ledger, books, commit, room.squeeze or Squeeze())
    # Only what earlier turns counted settles, so its weights are in Redis by now.
    closed, more_closed = (
        ([], False) if more_rewards or glm_can_wait(books, surface) else closed_entries(ledger, books, surface)
    )
    summary, detector = books.summary(), memory.take_detector(ledger, books)
    until_ms = counted_to.ms if more_entries else books.now_ms - surface.count_delay_ms
    follows_news = surface.detects_events and detector.signals.history.watchlist.queries
    lesson = read_lesson(ledger, books, entries, rewards, until_ms)
    if books.orders:
        lesson = lesson._replace(orders=read_orders(ledger.link, surface.name))
    if follows_news:
        with suppress(StoreUnavailable):  # They may be on another node.
            lesson = lesson._replace(stories=read_stories(ledger.link, detector.signals.newsroom.last_story))
    outcomes = read_outcomes(ledger, books, closed, surface)
    taken, before = take(ledger, books, summary), copy(summary)
    changes = study(
        lesson,
        outcomes if surface.learns_on_settling else [],
        surface,
        (memory.prior(ledger, books), summary),
        ledger,
        memory.repeats,
        detector,
        books.now_ms,
        books.backlog().open,
        [pair for each in taken.handovers for pair in each.settled],
    )
    if changes or taken.handovers:
        commit.store(changes, summary)
    if changes.table:
        commit.count_busiest(busiest_queries(lesson, changes.table))
    credit = gather_credit(outcomes, read_late_outcomes(ledger, books, lesson), commit, surface)
    if surface.is_first:
        total_credit([credit, *(each.credit for each in taken.handovers)], ledger, commit, room.people_bytes)
        commit.mark_taken(taken)
    else:
        hand_over(commit, surface, (before, summary), outcomes, credit)
    # Receipts go last, once every conversion that came in time has been credited.
    if tidying and (room.squeeze or not behind):
        drop_receipts(ledger, books, commit, room.squeeze or Squeeze())
    if lesson.orders:
        commit.mark_obeyed(len(lesson.orders))
    if counted_to != books.counted_to or rewards:
        commit.mark_counted(counted_to, rewards)
    if closed:
        # What an earlier learner held back must leave first, or trimming would take it along.
        commit.settle(closed, surface.conversion_window_ms, hold=archiving or books.archive.held > 0)
    if (
        (days := books.now_ms // _DAY_MS - books.read_ms // _DAY_MS) > 0
        and books.busiest
        and not (behind or ledger.keys.inherited)
    ):
        commit.fade_busiest(days)
    counted = sum(summary.evidence)
    if behind:
        commit.mark_read(max(books.read, counted), min(counted_to.ms + surface.count_delay_ms, books.now_ms))
    elif commit or idle_for_long or books.read != books.logged:
        commit.mark_read(max(books.logged, counted), books.now_ms)
    if commit and not commit.apply():
        return False
    memory.detectors[surface.name] = books.turn + bool(commit), detector
    return behind or more_closed or taken.more or len(lesson.orders) < books.orders


def _open_lane(ledger: Ledger, books: Books, commit: Commit) -> bool:
    lane = ledger.surface
    surface = load_deployment(ledger.link).surfaces[lane.owner].shards[lane.shard]
    if read_books(ledger.link, surface.name).retired_experiment >= lane.experiments[0].number:
        return False
    if lane.is_first:
        commit.copy_models(surface, lane)
    commit.mark_read(0, books.now_ms)
    return commit.apply()
