"""A shop: its queries with their candidates, and the searches that people made."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Floats, Ints
from rankvane.contract.messages import Features
from rankvane.core.hashing import normal_query

WANTED_ATTRACTION = 0.9


class ShopQuery(NamedTuple):
    """A query as it is typed, with its candidates in the engine's order."""

    text: str
    ids: Sequence[str]
    attraction: Floats
    """Each candidate's chance of a click when it is looked at."""
    features: Sequence[Features] = ()
    """What is sent with each candidate, if anything."""


class ShopSearch(NamedTuple):
    """One person's search."""

    query: int
    """An index into the shop's queries."""
    wants: Sequence[int] = ()
    """The indexes of the candidates that this person came for."""


class Shop(NamedTuple):
    """A shop's queries, and its searches in the order of time."""

    queries: Sequence[ShopQuery]
    searches: Sequence[ShopSearch]

    def attraction(self, searches: Sequence[ShopSearch], width: int) -> Floats:
        """Return each candidate's attraction in each search, padded with zeros to at least `width`.

        The last column is always padding, so the -1 that fills a short page attracts nobody.
        """
        rows = [self.queries[search.query].attraction for search in searches]
        table = np.zeros((len(rows), max(width, *map(len, rows)) + 1))
        for padded, row, search in zip(table, rows, searches, strict=True):
            padded[: len(row)] = row
            padded[list(search.wants)] = WANTED_ATTRACTION
        return table

    def earlier_searches(self) -> Ints:
        """Return, for each search, how often its query had come before in any of its forms."""
        forms, seen, earlier = [normal_query(query.text) for query in self.queries], Counter[str](), []
        for search in self.searches:
            earlier.append(seen[forms[search.query]])
            seen[forms[search.query]] += 1
        return np.array(earlier, int)
