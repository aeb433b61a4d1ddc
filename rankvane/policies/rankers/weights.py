"""A ranker's learned state. Column 0 is the incoming rank, and the others are features.

Weights are kept for features that are divided by their scale: an average of their range within a search. A scale is
the same for all searches, so the model is exactly linear in the raw features, and can be exported.
"""

from functools import cached_property

import msgspec
import numpy as np

from rankvane.arrays import Flags, Floats, Ints

LEAST_RANGE = 1e-30


def rank_feature(width: int) -> Floats:
    """Return the incoming rank as a feature, which falls by 1 over the first twenty candidates."""
    return np.log(np.arange(1, width + 1)) / -3


def rank_boost(features: int | Ints) -> Floats:
    """Return how much further the incoming rank's weight moves in a step than that of one of so many features.

    It starts with all the weight, so at a feature's pace a poor incoming order would outlast what they can teach.
    """
    return np.sqrt(np.maximum(features, 1))


class LinearWeights(msgspec.Struct, dict=True):
    """The part of a ranker's state that workers read."""

    weights: Floats
    names: list[str] = []
    scales: Floats = msgspec.field(default_factory=lambda: np.ones(1))
    unseen: dict[str, float] = {}
    """Raw starting weights of features that have not come yet."""
    gain: float = 1
    """Weights keep the size that the operator gave them. This brings them to the size that exploring needs."""
    directions: Floats | None = None
    """For `cps`: those that won their knock-outs."""
    learned: int = 0
    """From how many searches."""
    version: int = 0
    frozen: bool = False
    since_ms: int = 0
    """Earlier decisions teach nothing: they are from before a rollback."""

    @cached_property
    def columns(self) -> dict[str, int]:
        return {name: at for at, name in enumerate(self.names, 1)}

    def columns_of(self, names: list[str]) -> Ints:
        """Return the columns of the rank and of a table's features, with -1 for a feature that is not known."""
        return np.array([0, *[self.columns.get(name, -1) for name in names]])

    def raw_weights(self) -> dict[str, float]:
        """Return the weights by name, for features as they are sent."""
        return self.unseen | dict(zip(self.names, (self.weights / self.scales)[1:].tolist(), strict=True))


class Version(msgspec.Struct):
    """A ranker's weights as they were at one time."""

    number: int
    time_ms: int
    cause: str
    model: LinearWeights


class Past(msgspec.Struct):
    """One search that had a click, kept for the knock-outs of `cps`."""

    features: Floats
    shown: Ints
    clicked: Flags
    log_chance: float


class RankerMemory(msgspec.Struct):
    """The part of a ranker's state that only the learner needs."""

    seen: Floats = msgspec.field(default_factory=lambda: np.zeros(1))
    """By column: in how many searches it varied, and when it last did, counted in searches."""
    used: Floats = msgspec.field(default_factory=lambda: np.zeros(1))
    strays: Floats = msgspec.field(default_factory=lambda: np.zeros(1))
    """By column: for how many searches in a row its range has been far above its scale, or minus that if below."""
    versioned: tuple[int, int] = (0, 0)
    """The searches learned from, and the time, at the latest version."""
    past: list[Past] = []
    # For `ridge`.
    products: Floats | None = None
    sums: Floats | None = None
    anchor: Floats | None = None
    pairs: float = 0
    pages: Flags | None = None

    def rearrange(self, sources: Ints) -> None:
        """Follow a change of columns. `sources` has the former column of each new one, or -1."""
        self.seen, self.used, self.past = moved(self.seen, sources), moved(self.used, sources), []
        self.strays = moved(self.strays, sources)
        if self.products is not None and self.sums is not None and self.anchor is not None:
            self.products = moved(moved(self.products, sources).T, sources)
            self.sums, self.anchor = moved(self.sums, sources), moved(self.anchor, sources)


def moved(values: Floats, sources: Ints) -> Floats:
    """Pick `sources` along the last axis, with zero for a source of -1."""
    return np.where(sources < 0, 0, values[..., sources])
