"""What the learner lets go of, so that Redis never fills for good."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from rankvane.contract.settings import DAY_S
from rankvane.store.books import Books
from rankvane.store.commit import Commit
from rankvane.store.ledger import Ledger
from rankvane.store.link import Link
from rankvane.store.surface import Surface
from rankvane.store.vitals import Vitals

MAX_ONCE_QUERIES = 100_000
MAX_REPEATED_QUERIES = 1_000_000
ONCE_RETENTION_DAYS = 7
# Shares of `maxmemory`, for counters and for the clicks kept for late conversions. The rest is the log's.
LEARNED_SHARE = 0.5
RECEIPTS_SHARE = 0.2
# For the people of all experiments together.
PEOPLE_SHARE, MAX_PEOPLE_BYTES = 0.15, 1 << 30
# For a click that is alone in its entry. Under load they cost much less.
_RECEIPT_BYTES = 200
_QUERIES_A_TURN = 24_000


class Squeeze(NamedTuple):
    """What a filling Redis asks of each surface."""

    queries_kept: float = 1.0
    """As a share."""
    receipts_kept: float = float("inf")


class Room(NamedTuple):
    """What one Redis process can spare each of its shards."""

    squeeze: Squeeze | None = None
    people_bytes: float = MAX_PEOPLE_BYTES
    """For each experiment's or lane's people."""


def room_in(link: Link, vitals: Vitals, shards: Sequence[Surface]) -> Room:
    holders = sum(max(len(each.lanes), 1) for shard in shards if shard.is_first for each in shard.experiments)
    people_bytes = min(PEOPLE_SHARE * vitals.max_bytes or MAX_PEOPLE_BYTES, MAX_PEOPLE_BYTES) / max(holders, 1)
    if vitals.fullness <= LEARNED_SHARE:
        return Room(None, people_bytes)
    units, budget = [each for shard in shards for each in shard.family], LEARNED_SHARE * vitals.max_bytes
    converting = max(sum(bool(each.conversion_window_ms) for each in units), 1)
    squeeze = Squeeze(
        budget / max(sum(Ledger(link, each).learned_bytes() for each in units), budget),
        RECEIPTS_SHARE * vitals.max_bytes / _RECEIPT_BYTES / converting,
    )
    return Room(squeeze, people_bytes)


def forget(ledger: Ledger, books: Books, commit: Commit, squeeze: Squeeze) -> None:
    surface = ledger.surface
    retention_days = surface.settings.retention_days
    shed = min(round(books.queries * (1 - squeeze.queries_kept)), _QUERIES_A_TURN)
    for index, keep, days in (
        (ledger.keys.once, MAX_ONCE_QUERIES, min(ONCE_RETENTION_DAYS, retention_days)),
        (ledger.keys.repeated, MAX_REPEATED_QUERIES, retention_days),
    ):
        stale = ledger.stale_queries(index, keep, books.now_ms - round(days * DAY_S * 1000), shed, _QUERIES_A_TURN)
        commit.forget_queries(index, stale)
        shed -= len(stale)


def drop_receipts(ledger: Ledger, books: Books, commit: Commit, squeeze: Squeeze) -> None:
    closed_before = books.now_ms - ledger.surface.conversion_window_ms
    crowded_before = books.clicks + books.conversions - squeeze.receipts_kept
    oldest = ledger.oldest_receipts()
    if over := list(
        takewhile(lambda each: each.entries[-1].ms < closed_before or each.rewards_so_far < crowded_before, oldest)
    ):
        commit.drop_receipts(over)
