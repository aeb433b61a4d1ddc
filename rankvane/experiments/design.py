"""What an experiment measures for each search."""

from functools import cached_property
from typing import Literal, NamedTuple

import msgspec
import numpy as np

from rankvane.arrays import Floats, Ints
from rankvane.interleaving.outcomes import margins, pairs_of, preferences

Method = Literal["ab", "team_draft", "probabilistic"]

ANY_CLICK, RECIPROCAL_RANK = "click:any", "click:reciprocal_rank"
# The searches that one person can count for. In A/B, more of them mostly repeat how much that person clicks.
AB_CAP, _INTERLEAVING_CAP = 10, 100


class Rewards(NamedTuple):
    """The rewards of a batch of searches. Each array has one item for each reward."""

    rows: Ints
    """Its search."""
    slots: Ints
    positions: Ints
    """From zero."""
    values: Floats
    owners: Floats
    """For interleaving: see `interleaving.outcomes`."""


class Design(msgspec.Struct, frozen=True, dict=True):
    """An experiment's method and measures, and the columns in which their outcomes are kept."""

    method: Method
    arms: int
    slots: tuple[str, ...]
    """The reward types, of which the first is the click."""

    @cached_property
    def measures(self) -> list[str]:
        values = [f"{kind}:value" for kind in self.slots[1:]]
        return [*self.slots, *values, *([ANY_CLICK, RECIPROCAL_RANK] if self.method == "ab" else [])]

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        return pairs_of(self.arms)

    @property
    def cap(self) -> int:
        return AB_CAP if self.method == "ab" else _INTERLEAVING_CAP

    def column(self, measure: str, pair: tuple[int, int] = (0, 1)) -> int:
        at = self.measures.index(measure)
        return at if self.method == "ab" else at * len(self.pairs) + self.pairs.index(pair)

    def outcomes(self, searches: int, rewards: Rewards) -> Floats:
        """Return a row of outcomes for each search. In interleaving, a measure has a column for each pair of arms."""
        kinds = [Rewards(*(each[rewards.slots == slot] for each in rewards)) for slot in range(len(self.slots))]
        if self.method != "ab":
            counts = [preferences(self.arms, searches, each.rows, each.owners) for each in kinds]
            return np.hstack(counts + [margins(self.arms, searches, e.rows, e.owners, e.values) for e in kinds[1:]])
        counted = [np.bincount(each.rows, minlength=searches) for each in kinds]
        values = [np.bincount(each.rows, each.values, searches) for each in kinds[1:]]
        reciprocal_ranks = np.zeros(searches)
        np.maximum.at(reciprocal_ranks, kinds[0].rows, 1 / (kinds[0].positions + 1))
        return np.column_stack([*counted, *values, counted[0] > 0, reciprocal_ranks])
