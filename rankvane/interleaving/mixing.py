"""Interleave a batch of searches by either method."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from rankvane.arrays import Floats, Ints, Keys, text_keys
from rankvane.draws import Draws
from rankvane.interleaving.probabilistic import draw_orders, second_owns, toss
from rankvane.interleaving.team_draft import team_draft

Method = Literal["team_draft", "probabilistic"]

_STRIDE, _SALT = text_keys(["coin stride", "coin salt"]) | np.uint64(1)


def interleave(
    method: Method, orders: Ints, lengths: Ints, places: Sequence[int], seeds: Keys
) -> tuple[list[list[int]], list[list[float]]]:
    """Return each search's documents to show, and the owner of each: see `outcomes`.

    `orders` has a layer for each ranking and a row for each search. Only the first `lengths` of a row are that
    ranking's own choice, and what follows fills a page that no ranking can.
    """
    teams, searches, width = orders.shape
    most = max(places)
    if method == "team_draft":
        turns = _uniform(seeds, most * teams).reshape(searches, most, teams).argsort().tolist()
        # Nobody has to look further down than there are places.
        rows = zip(orders[..., :most].swapaxes(0, 1).tolist(), lengths.T.tolist(), places, turns, strict=True)
        drafts = [team_draft(*row) for row in rows]
        return [shown for shown, _ in drafts], [list(owners) for _, owners in drafts]

    chance = _uniform(seeds, 2 * width + most)
    ranks = orders.argsort() + 1
    ranks[ranks > lengths[..., None]] = 0
    clocks = chance[:, most:].reshape(searches, 2, width).swapaxes(0, 1)
    drawn = draw_orders(np.take_along_axis(ranks, orders, 2), clocks)
    drawn = np.take_along_axis(orders, drawn[..., :most], 2)
    coins = (chance[:, :most] < 0.5).astype(int).tolist()
    tosses = zip(drawn.swapaxes(0, 1).tolist(), lengths.T.tolist(), coins, places, strict=True)
    pages = [toss(order, length, row[:count]) for order, length, row, count in tosses]
    padded = np.array([page + [0] * (most - len(page)) for page in pages], int)
    return pages, [row[:count] for row, count in zip(second_owns(ranks, padded).tolist(), places, strict=True)]


def _uniform(seeds: Keys, count: int) -> Floats:
    keys = (np.arange(count, dtype=np.uint64) + _SALT) * _STRIDE
    return Draws(seeds[:, None], keys[None, :] ^ keys[None, :] >> np.uint64(29)).uniform()
