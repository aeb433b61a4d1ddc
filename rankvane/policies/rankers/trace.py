"""What a ranker does with a batch of searches, and what it later learns from."""

from typing import NamedTuple

import msgspec
import numpy as np

from rankvane.arrays import Flags, Floats, Ints, Keys
from rankvane.draws import Draws
from rankvane.policies.rankers.table import FeatureTable
from rankvane.policies.rankers.weights import LEAST_RANGE, LinearWeights, moved, rank_feature


class RankerInput(NamedTuple):
    """A batch of searches for a ranker to order, with its present weights."""

    model: LinearWeights
    table: FeatureTable
    free: Flags
    """The candidates that are real and not pinned."""
    places: list[int]
    draws: Draws

    @property
    def seeds(self) -> Keys:
        return self.draws.seeds[:, 0]

    def scores(self) -> Floats:
        model, (names, values) = self.model, self.table
        raw = moved(model.weights / model.scales, model.columns_of(names))
        if model.unseen:
            raw[1:] += [model.unseen.get(name, 0) for name in names]
        raw *= model.gain
        scores: Floats = values @ raw[1:] + raw[0] * rank_feature(values.shape[1])
        return scores

    def scales(self) -> Floats:
        """Return the scale by search and the table's column. An unknown feature has its range in that search."""
        known = moved(self.model.scales, self.model.columns_of(self.table.names))
        scales = np.tile(known, (len(self.free), 1))
        if (new := np.flatnonzero(known == 0)).size:
            values, free = self.table.values[..., new - 1], self.free[..., None]
            ranges = values.max(axis=1, where=free, initial=-np.inf) - values.min(axis=1, where=free, initial=np.inf)
            scales[:, new] = np.where(ranges > LEAST_RANGE, ranges, 0)
        return scales

    def shifts(self, directions: Floats) -> Floats:
        """Return what each direction adds to the scores. Directions are by search, team and the table's column."""
        values, scales = self.table.values, self.scales()[:, None]
        raw = directions / np.where(scales > 0, scales, np.inf)
        return raw[..., 1:] @ values.mT + raw[..., :1] * rank_feature(values.shape[1])


class RankerTrace(msgspec.Struct):
    """What is logged of a ranker's batch: all that learning needs, however far the weights have moved."""

    key: str
    """Whose state it belongs to."""
    rows: list[int]
    """The places of its searches in their entry."""
    learned: int
    names: list[str]
    values: Floats
    """Less those of the search's first candidate, so that float32 still tells timestamps apart."""
    firsts: Floats
    explored: bool
    scores: Floats
    """By search, team and candidate, for at most two teams. The first team has the present weights."""
    owners: Floats | None = None
    """By search and candidate: see `interleaving.outcomes`."""
    directions: Floats | None = None


class ClickedSearch(NamedTuple):
    """One search that had a click, without its pinned candidates, and in the model's present columns and scales."""

    features: Floats
    shown: Ints
    clicked: Flags
    scores: Floats
    owners: Floats | None
    directions: Floats | None
    weight: float
    """Less than 1 for someone who repeats themselves."""
    pace: float
    """The weight, and less again if many steps were taken since it was served."""
    page: int
    """A hash of its features."""
