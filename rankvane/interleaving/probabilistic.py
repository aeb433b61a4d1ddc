"""Probabilistic interleaving of two rankings (Hofmann, Whiteson and de Rijke 2011), for a batch of searches.

`ranks` has one layer for each ranking, one row for each search, and each document's rank from 1, or 0 where the
ranking does not have it.
"""

import numpy as np

from rankvane.arrays import Floats, Ints
from rankvane.interleaving.team_draft import NOBODY

STEEPNESS = 3


def _weights(ranks: Ints) -> Floats:
    weights: Floats = (ranks > 0) / np.maximum(ranks, 1.0) ** STEEPNESS
    return weights


def draw_orders(ranks: Ints, uniform: Floats) -> Ints:
    """Return each ranking's documents in the order that it would draw them, then those that it does not have.

    Exponential clocks have no memory, so the first unused one is a fresh draw whatever has been taken meanwhile.
    """
    clocks = -np.log1p(-uniform) * ranks.astype(float) ** STEEPNESS
    return np.where(ranks > 0, clocks, np.inf).argsort(kind="stable")


def toss(orders: list[list[int]], lengths: list[int], coins: list[int]) -> list[int]:
    """Fill one place for each coin. A ranking that has run out leaves its turn to the other."""
    shown: dict[int, None] = {}
    cursors = [0, 0]
    for coin in coins:
        for team in coin, 1 - coin, 0:
            order, at = orders[team], cursors[team]
            while order[at] in shown:
                at += 1
            cursors[team] = at
            if at < lengths[team]:
                break
        shown[order[at]] = None
    return list(shown)


def place_chances(ranks: Ints, shown: Ints) -> Floats:
    """Return, for each place, the chance that a ranking would draw its document, given those above it."""
    weights = _weights(ranks)
    taken = np.take_along_axis(weights, shown, axis=-1)
    left = weights.sum(axis=-1, keepdims=True) - taken.cumsum(axis=-1) + taken
    chances: Floats = taken / np.maximum(left, 1e-300)
    return chances


def second_owns(ranks: Ints, shown: Ints) -> Floats:
    """Return, for each place, the chance that the second ranking filled it, given the page.

    It is NOBODY from where the shorter ranking could have run out.
    """
    first, second = place_chances(ranks, shown[None])
    contested = np.arange(shown.shape[1]) < (ranks > 0).sum(axis=2).min(axis=0)[:, None]
    return np.where(contested, second / np.maximum(first + second, 1e-300), NOBODY)
