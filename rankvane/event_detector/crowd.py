"""How far the rest of the traffic is up. Queries are counted in groups, by their hash."""

import numpy as np

from rankvane.arrays import Floats, Ints, Keys

GROUPS = 32
# With fewer searches expected, a count says too little of how far it is up.
SOLID = 2


def group_of(keys: Keys) -> Ints:
    return ((keys >> np.uint64(32)) % np.uint64(GROUPS)).astype(np.int64)


def beside_others(keys: Keys, own: Floats, groups: Floats) -> Floats:
    """Return a row for each query: its own count, and then each group's without it."""
    traffic = np.empty((len(keys), 1 + GROUPS), np.float32)
    traffic[:, 0], traffic[:, 1:] = own, groups
    columns = 1 + group_of(keys)
    traffic[np.arange(len(keys)), columns] = np.maximum(groups[columns - 1] - own, 0)
    return traffic


def pooled_rise(count: Floats, expected: Floats) -> Floats:
    pooled: Floats = np.maximum((count + 1) / (expected + 1), 1)
    return pooled


def shared_rise(counts: Floats, expected: Floats) -> Floats:
    """Take each row's median over its groups, so that no surge hides another. Thin groups are pooled instead.

    >>> shared_rise(np.array([[90, 30, 30], [5, 0, 0]]), np.array([[10, 10, 10], [1, 0.5, 0.5]])).tolist()
    [3.0, 2.0]
    """
    solid = expected >= SOLID
    ratios = np.sort(np.where(solid, counts / np.maximum(expected, SOLID), np.inf))
    voters = solid.sum(axis=1)
    median = ratios[np.arange(len(ratios)), (voters - 1) // 2]
    return np.where(voters > 1, np.maximum(median, 1), pooled_rise(counts.sum(axis=1), expected.sum(axis=1)))
