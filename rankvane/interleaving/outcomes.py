"""Which ranking a search's clicks prefer.

A place's owner is a ranking's index, or NOBODY. Between two rankings it may be a fraction: the chance that it was
the second.
"""

from itertools import combinations

import numpy as np

from rankvane.arrays import Floats, Ints
from rankvane.interleaving.team_draft import NOBODY


def pairs_of(teams: int) -> list[tuple[int, int]]:
    return list(combinations(range(teams), 2))


def margins(teams: int, searches: int, rows: Ints, owners: Floats, amounts: Floats) -> Floats:
    """Return, by search and pair, how much more of the amounts the later ranking is expected to own.

    The other arguments have one item for each click, and `rows` says whose search it belongs to.
    """
    shares = np.maximum(1 - abs(owners[:, None] - np.arange(teams)), 0)
    credit = np.zeros((searches, teams))
    np.add.at(credit, rows, shares * amounts[:, None])
    earlier, later = np.array(pairs_of(teams)).T
    return credit[:, later] - credit[:, earlier]


def preferences(teams: int, searches: int, rows: Ints, owners: Floats) -> Floats:
    """Return, by search and pair, the chance that the later ranking owns more clicks, less that of fewer."""
    if teams > 2:
        return np.sign(margins(teams, searches, rows, owners, np.ones(len(rows))))
    order = np.flatnonzero(owners != NOBODY)
    order = order[rows[order].argsort(kind="stable")]
    counts, owners, found = np.bincount(rows[order], minlength=searches), owners[order], np.zeros(searches)
    for count in np.unique(counts[counts > 0]).tolist():
        found[counts == count] = _expected_sign(owners[(counts == count).repeat(counts)].reshape(-1, count))
    return found[:, None]


def _expected_sign(chances: Floats) -> Floats:
    """Given the page, owners are independent, so the number that the second owns is an exact convolution."""
    searches, clicks = chances.shape
    owned = np.zeros((searches, clicks + 1))
    owned[:, 0] = 1
    for chance in chances.T[..., None]:
        owned = owned * (1 - chance) + np.roll(owned, 1, axis=1) * chance
    expected: Floats = owned @ np.sign(2 * np.arange(clicks + 1) - clicks)
    return expected
