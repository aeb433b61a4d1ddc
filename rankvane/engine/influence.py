"""Keep any one person from outvoting the crowd.

A search's weight depends on how often its sender has searched before and never on what was clicked, so the
discount biases no rate. It applies to the search's showings and rewards alike.
"""

from collections.abc import Sequence

import numpy as np

from rankvane.arrays import Floats, Ints, Keys, Records, text_keys, within_runs
from rankvane.store.records import Decision
from rankvane.store.summary import Summary

# Searches that count in full whatever the crowd does: for one query, and for a whole surface.
QUERY_ALLOWANCE = 1
SURFACE_ALLOWANCE = 20
# The crowd's habit is measured as if this many one-time searchers were in it, so nobody sets their own.
_IMAGINED_PEOPLE = 5
_NOBODY = bytes(8)
_SLOT_BITS = 21


class RepeatCounter:
    """Counts repeats of keys in a fixed 16 MB.

    A newcomer takes an occupied slot with chance 1 / count, so one-time keys replace each other and frequent
    ones stay. It never counts too many. It is not stored: a new learner only grants fresh allowances.
    """

    def __init__(self) -> None:
        self._marks = np.zeros(1 << _SLOT_BITS, np.uint32)
        self._counts = np.zeros(1 << _SLOT_BITS, np.uint32)
        self._chance = np.random.default_rng(0)
        self._day = 0

    def age(self, day: int) -> None:
        """Counts halve every day."""
        self._counts >>= min(max(day - self._day, 0), 31)
        self._day = day

    def count(self, keys: Keys) -> Ints:
        """For each key, how many times it has now been seen."""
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
        """The higher of the user's and the session's count within a scope; zero where there is neither."""
        seen = np.zeros(len(users), int)
        for hashes in users, sessions:
            named = hashes != 0
            seen[named] = np.maximum(seen[named], self.count((hashes ^ scope)[named]))
        return seen


def weigh(
    decisions: Sequence[Decision],
    offsets: Ints,
    owners: Ints,
    queries: Records,
    surface: str,
    summary: Summary,
    repeats: RepeatCounter,
) -> Floats:
    """Each decision's weight. Also records the crowd's habits, in `queries[owners]` and in the summary."""
    users = np.frombuffer(b"".join([decision.user or _NOBODY for decision in decisions]), np.uint64)
    sessions = np.frombuffer(b"".join([decision.session or _NOBODY for decision in decisions]), np.uint64)
    # Later pages have an allowance of their own, but only one: a caller could name any number of offsets.
    first_page = offsets == 0
    on_page = repeats.count_people(users, sessions, queries["key"][owners] + ~first_page)
    on_surface = repeats.count_people(users, sessions, text_keys([surface]))
    weights = np.minimum(
        _weights(on_page, QUERY_ALLOWANCE, queries["repetition"][owners], queries["people"][owners]),
        _weights(on_surface, SURFACE_ALLOWANCE, summary.repetition, summary.people),
    )
    queries["anonymous"] += np.bincount(owners, on_page == 0, len(queries))
    queries["people"] += np.bincount(owners, first_page & (on_page == 1), len(queries))
    queries["repetition"] += np.bincount(owners, first_page * _log_growth(on_page), len(queries))
    summary.people += int((on_surface == 1).sum())
    summary.repetition += float(_log_growth(on_surface).sum())
    return weights.astype(np.float32)


def _log_growth(seen: Ints) -> Floats:
    growth: Floats = np.log(np.maximum(seen, 1) / np.maximum(seen - 1, 1))
    return growth


def _weights(seen: Ints, least: int, repetition: Floats | float, people: Floats | int) -> Floats:
    """1 up to about twice what a typical person does. After that, all the rest add up to as much again."""
    # A geometric mean, which one robot barely moves.
    typical = np.exp(np.minimum(repetition / (people + _IMAGINED_PEOPLE), np.log1p(people)))
    weights: Floats = np.minimum(np.maximum(2 * typical - 1, least) / np.maximum(seen, 1), 1) ** 2
    return weights
