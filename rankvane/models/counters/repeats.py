"""Keep any one person from outvoting the crowd.

A search's weight depends on how often its sender has searched before and never on what was clicked, so the
discount biases no rate. It applies to the search's impressions and rewards alike.
"""

from typing import TYPE_CHECKING

import numpy as np

from rankvane.arrays import Flags, Floats, Ints, Keys, Records, locate, text_keys, within_runs
from rankvane.policies.counters.table import COMMON_PEOPLE, Table

if TYPE_CHECKING:
    from rankvane.models.batches import TrainingBatch

# Searches that count in full whatever the crowd does: for one query, and for a whole surface.
QUERY_ALLOWANCE = 1
SURFACE_ALLOWANCE = 20
# A person's clicks on one document that other queries learn from, where nobody else has clicked it.
_DOCUMENT_ALLOWANCE = 1
# The crowd's habit is measured as if this many one-time searchers were in it, so nobody sets their own.
_IMAGINED_PEOPLE = 5
# Someone whose searches have come to weigh less than this is taken for a robot.
_ROBOT_WEIGHT = 0.01
_NOBODY = bytes(8)
_SLOT_BITS = 21
# It differs from zero in the bits that pick a slot, so a person's pages do not push each other out.
_LATER_PAGES = np.uint64(0x9E3779B97F4A7C15)
_MIXERS = np.array([0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93], np.uint64)


class RepeatCounter:
    """Counts repeats of keys in a fixed 16 MB.

    A newcomer takes an occupied slot with chance 1 / count, so one-time keys replace each other and frequent
    ones stay. It never counts too many. It is not stored, so each query also remembers its first people.
    """

    def __init__(self) -> None:
        self._marks = np.zeros(1 << _SLOT_BITS, np.uint32)
        self._counts = np.zeros(1 << _SLOT_BITS, np.uint32)
        self._chance = np.random.default_rng(0)
        self._day: int | None = None

    def age(self, day: int) -> None:
        """Counts halve every day."""
        if self._day is not None and day > self._day:
            self._counts >>= min(day - self._day, 31)
        self._day = day

    def count(self, keys: Keys) -> Ints:
        """Count these keys, and return how many times each has now been seen."""
        order = keys.argsort(kind="stable")
        distinct, repeats = np.unique(keys[order], return_counts=True)
        slots, marks = (distinct >> np.uint64(64 - _SLOT_BITS)).astype(int), distinct.astype(np.uint32)
        resident, held = self._marks[slots] == marks, self._counts[slots]
        before = np.where(resident, held, 0)
        stays = resident | (self._chance.random(len(slots)) * held < repeats)
        self._marks[slots[stays]] = marks[stays]
        self._counts[slots[stays]] = np.minimum(before + repeats, 1 << 30)[stays]
        seen = np.empty(len(keys), int)
        seen[order] = before.repeat(repeats) + within_runs(repeats) + 1
        return seen

    def count_people(self, users: Keys, sessions: Keys, scope: Keys) -> Ints:
        """Return the higher of the user's and the session's count within a scope, or zero where there is neither."""
        seen = np.zeros(len(users), int)
        for hashes in users, sessions:
            named = hashes != 0
            seen[named] = np.maximum(seen[named], self.count((hashes ^ scope)[named]))
        return seen


def weigh(batch: "TrainingBatch", offsets: Ints, owners: Ints, queries: Records, each_offset: bool) -> Floats:
    """Return each decision's weight. It also records the crowd's habits, in `queries[owners]` and in the summary.

    `each_offset` is for a log in which each row is one position of a search.
    """
    decisions, summary, repeats = batch.decisions, batch.summary, batch.repeats
    users = np.frombuffer(b"".join([decision.user or _NOBODY for decision in decisions]), np.uint64)
    sessions = np.frombuffer(b"".join([decision.session or _NOBODY for decision in decisions]), np.uint64)
    # Later pages have an allowance of their own, but only one: a caller could name any number of offsets.
    first_page = offsets == 0
    on_page = repeats.count_people(
        users,
        sessions,
        queries["key"][owners] ^ _LATER_PAGES * (offsets if each_offset else ~first_page).astype(np.uint64),
    )
    known = _note_first_people(queries, owners, users, sessions, first_page)
    # The counter forgets, and a new learner has an empty one.
    on_page[known & first_page & (on_page == 1)] = 2
    on_surface = repeats.count_people(users, sessions, text_keys([batch.surface.name]))
    weights = np.minimum(
        repeat_weights(on_page, QUERY_ALLOWANCE, queries["repetition"][owners], queries["people"][owners]),
        repeat_weights(on_surface, SURFACE_ALLOWANCE, summary.repetition, summary.people),
    )
    queries["anonymous"] += np.bincount(owners, on_page == 0, len(queries))
    counted = queries["people"] + np.bincount(owners, first_page & (on_page == 1), len(queries))
    marked = queries["first_people"].any(axis=2).sum(axis=1)
    # While there is room for marks, they alone say who is new.
    queries["people"] = np.maximum(np.where(marked < COMMON_PEOPLE, queries["people"], counted), marked)
    queries["repetition"] += np.bincount(owners, first_page * log_growth(on_page), len(queries))
    summary.people += int((on_surface == 1).sum())
    summary.repetition += float(log_growth(on_surface).sum())
    return weights.astype(np.float32)


def mark_repeated_clicks(batch: "TrainingBatch", table: Table, query_keys: Keys) -> None:
    """Mark the documents that someone has clicked again and again, under whichever queries.

    `query_keys` has the key of each reward's counters.
    """
    clicks = np.flatnonzero(batch.rewards["slot"] == 0)
    documents, (users, sessions) = batch.rewards["document"][clicks], (batch.rewards["person"][clicks] * _MIXERS).T
    seen = batch.repeats.count_people(users, sessions, documents ^ text_keys([batch.surface.name]))
    if (repeated := seen > _DOCUMENT_ALLOWANCE).any():
        rows = locate(table.documents["key"], (query_keys[clicks] ^ documents)[repeated])
        table.documents["repeated"][rows[rows >= 0]] = True


def _note_first_people(queries: Records, owners: Ints, users: Keys, sessions: Keys, first_page: Flags) -> Flags:
    """Mark each query's first few people. Returns which searches are by one who had been marked before."""
    hashes = np.column_stack([users, sessions])
    marks, stored = np.where(hashes, hashes % np.uint64(0xFFFF) + np.uint64(1), 0), queries["first_people"]

    def matching(rows: Ints) -> Flags:
        own = marks[rows, None]
        found: Flags = ((stored[owners[rows]] == own) & (own != 0)).any(axis=(1, 2))
        return found

    known = matching(np.arange(len(owners)))
    waiting = np.flatnonzero(first_page & ~known & marks.any(axis=1))
    for place in range(COMMON_PEOPLE):
        free = waiting[~stored[owners[waiting], place].any(axis=1)]
        firsts = free[np.unique(owners[free], return_index=True)[1]]
        stored[owners[firsts], place] = marks[firsts]
        waiting = waiting[~matching(waiting)]
    return known


def log_growth(seen: Ints) -> Floats:
    """Return how much each search adds to the logarithm of its sender's count."""
    growth: Floats = np.log(np.maximum(seen, 1) / np.maximum(seen - 1, 1))
    return growth


def repeat_weights(seen: Ints, least: int, repetition: Floats | float, people: Floats | int) -> Floats:
    """Return 1 up to about twice what a typical person does. All later searches add up to as much again."""
    # A geometric mean, which one robot barely moves.
    typical = np.exp(np.minimum(repetition / (people + _IMAGINED_PEOPLE), np.log1p(people)))
    weights: Floats = np.minimum(np.maximum(2 * typical - 1, least) / np.maximum(seen, 1), 1) ** 2
    return weights * (weights >= _ROBOT_WEIGHT)
