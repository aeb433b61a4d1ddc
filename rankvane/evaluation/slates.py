"""Logged decisions, a batch at a time, whatever file they came from."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from rankvane.arrays import Flags, Floats, Ints, Keys, Records, text_keys, within_runs
from rankvane.contract.settings import Settings
from rankvane.core.hashing import normal_query
from rankvane.policies.base import Prediction
from rankvane.policies.rankers.sparse import SparseNumbers
from rankvane.policies.registry import SinglePolicy

# Rows times candidates times places, or times features. It bounds memory whatever the log's shape.
BATCH_CELLS = 2_000_000
_BY_ROW = "candidates", "query", "shown", "positions", "people", "propensities", "offsets", "pinned"
_OF_PREDICTION = "location", "spread", "multiplier", "experience", "sizes"


class Logging(NamedTuple):
    """How Rankvane itself made a batch of decisions."""

    policy: SinglePolicy
    prediction: Prediction
    redrawable: bool
    holdout: Flags
    holdout_share: Floats


@dataclass
class Slates:
    """A batch of decisions, one a row, padded on the right. `candidates` and `query` may share one row."""

    names: list[str]
    candidates: Ints
    """Indexes of `names`, and -1 for padding."""
    queries: list[str]
    query: Ints
    shown: Ints
    """Columns of `candidates`, and -1 for padding."""
    positions: Ints
    """From zero."""
    rewards: Mapping[str, Floats]
    """By metric. One that is missing is zero."""
    people: Keys
    """Rows with the same key are not independent. Zero for nobody in particular."""
    propensities: Floats | None = None
    logging: Logging | None = None
    offsets: Ints | None = None
    """The position of the first place that the candidates fill, if not zero."""
    pinned: Flags | None = None
    features: SparseNumbers | None = None
    """Its rows are the cells of `candidates`, decision after decision."""
    ordered: bool = True
    """Whether the candidates are in the caller's order."""

    def __len__(self) -> int:
        return len(self.shown)

    def part(self, rows: slice) -> "Slates":
        def cut(values: Any) -> Any:
            return values if values is None or len(values) < len(self) else values[rows]

        logging, width, (start, stop, _) = self.logging, self.candidates.shape[1], rows.indices(len(self))
        if logging:
            policy, whole, redrawable, holdout, holdout_share = logging
            prediction = whole._replace(**{name: cut(getattr(whole, name)) for name in _OF_PREDICTION})
            logging = Logging(policy, prediction, redrawable, cut(holdout), cut(holdout_share))
        return replace(
            self,
            **{name: cut(getattr(self, name)) for name in _BY_ROW},
            rewards={name: cut(each) for name, each in self.rewards.items()},
            logging=logging,
            features=self.features and self.features.between(start * width, stop * width),
        )

    def free(self) -> Flags:
        """Mark the candidates that are neither padding nor pinned."""
        return self.candidates >= 0 if self.pinned is None else (self.candidates >= 0) & ~self.pinned

    def organic(self) -> Flags:
        """Mark the shown results that are neither padding nor pinned."""
        return self.shown >= 0 if self.pinned is None else (self.shown >= 0) & ~self.at_shown(self.pinned)

    def places(self) -> Ints:
        """Return each shown result's place among those that a policy ranks, or -1 for a pin and for padding."""
        places = self.positions if self.offsets is None else self.positions - self.offsets[:, None]
        organic = self.organic()
        return np.where(organic, places - (~organic).cumsum(axis=1), -1)

    def at_shown(self, by_candidate: Records) -> Records:
        """Turn a value for each candidate into one for each shown result."""
        return np.take_along_axis(by_candidate, self.shown, axis=1)

    def pair_keys(self) -> Keys:
        """Return a hash of each candidate together with its query."""
        queries = text_keys(map(normal_query, self.queries))
        return text_keys(self.names)[self.candidates] ^ (queries[self.query, None] >> np.uint64(1))

    def reward(self, metric: str) -> Floats:
        return self.rewards[metric] if metric in self.rewards else np.zeros(self.shown.shape)


def padded(values: Records, sizes: Ints, fill: float, width: int | None = None) -> Records:
    """Turn consecutive runs of values into rows of one width."""
    width = max(int(sizes.max(initial=0)), 1) if width is None else width
    if len(values) == len(sizes) * width:
        return values.reshape(len(sizes), width)
    rows = np.full((len(sizes), width), fill, values.dtype)
    rows[np.arange(len(sizes)).repeat(sizes), within_runs(sizes)] = values
    return rows


# Cuts rows into batches, from their sizes, depths and kinds. A batch has rows of one kind.
Grouping = Callable[[Ints, Ints, Ints | int], Iterator[Ints]]


def in_order(sizes: Ints, depths: Ints, kinds: Ints | int) -> Iterator[Ints]:
    """Cut rows into batches that keep the log's order."""
    changes = np.flatnonzero(np.diff(np.broadcast_to(kinds, len(sizes)))) + 1
    for rows in np.split(np.arange(len(sizes)), changes):
        yield from _cut(rows, sizes, depths)


def by_shape(sizes: Ints, depths: Ints, kinds: Ints | int) -> Iterator[Ints]:
    """Cut rows into batches of like size, so that little is spent on padding."""
    classes = np.log2(np.maximum(sizes, 16)).astype(int) * 64 + np.log2(np.maximum(depths, 8)).astype(int)
    classes += kinds * 64**2
    for each in np.unique(classes):
        yield from _cut(np.flatnonzero(classes == each), sizes, depths)


def _cut(rows: Ints, sizes: Ints, depths: Ints) -> Iterator[Ints]:
    """Cut rows so that a padded batch, with the largest size times depth a row, fits in BATCH_CELLS."""
    cells = int(sizes[rows].max(initial=0)) * int(depths[rows].max(initial=0))
    step = max(BATCH_CELLS // max(cells, 1), 1)
    return (rows[at : at + step] for at in range(0, len(rows), step))


@dataclass
class Log:
    """A log of decisions from any source, which can be read any number of times."""

    read: Callable[[Grouping], Iterator[Slates]]
    rows: int
    metrics: list[str]
    has_propensities: bool
    surface: str | None = None
    settings: Settings | None = None
    notes: list[str] = field(default_factory=list)

    def batches(self, grouping: Grouping = by_shape) -> Iterator[Slates]:
        return self.read(grouping)
