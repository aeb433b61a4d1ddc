"""Keep any one person from outvoting the crowd.

A search's weight depends on how often its sender has searched before and never on what was clicked, so the
discount biases no rate. It applies to the search's showings and rewards alike.
"""

import numpy as np

from rankvane.arrays import Floats, Ints, Keys, within_runs

# Searches that count in full whatever the crowd does: for one query, and for a whole surface.
QUERY_ALLOWANCE = 1
SURFACE_ALLOWANCE = 20
# The crowd's habit is measured as if this many one-time searchers were in it, so nobody sets their own.
_IMAGINED_PEOPLE = 20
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


def repeat_weights(seen: Ints, least: int, searches: Floats | float, people: Floats | int) -> Floats:
    """1 up to about twice what the average person does. After that, all the rest add up to as much again."""
    habit = (searches + _IMAGINED_PEOPLE) / (people + _IMAGINED_PEOPLE)
    weights: Floats = np.minimum(np.maximum(2 * habit - 1, least) / np.maximum(seen, 1), 1) ** 2
    return weights
