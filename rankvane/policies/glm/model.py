"""What workers need of the logistic model, and what it says about candidates.

Every array of weights has a last axis of the posterior's mean followed by a few deviations drawn from it. The
deviations give a prediction's spread for a small part of what a covariance matrix would cost.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Floats, Ints, Keys
from rankvane.policies.counters.positions import BAND_COUNT, TYPICAL_POSITIONS
from rankvane.policies.counters.prior import KNOT_COUNT, KNOT_WEIGHTS, RANK_COUNT, Prior
from rankvane.policies.glm.vocabulary import Row, Vocabulary
from rankvane.policies.rankers.table import Numbers

DEVIATIONS = 8
MAX_FEATURE_COLUMNS = 96
MAX_CONTEXT_COLUMNS = 128
# Only the first context columns are crossed with features: the evidence grows with their number squared.
CROSSED = slice(48)
_GATHER_BYTES = 8 << 20

# The main weights are a constant, then terms for the position, for the incoming rank and for each feature.
POSITION_TERMS = np.column_stack([np.log(TYPICAL_POSITIONS), np.eye(BAND_COUNT)[:, 1:]])
RANK_TERMS = np.column_stack([np.log(np.arange(1, RANK_COUNT + 1)), KNOT_WEIGHTS]).astype(np.float32)
POSITIONS = slice(1, 1 + BAND_COUNT)
RANKS = slice(POSITIONS.stop, POSITIONS.stop + 1 + KNOT_COUNT)
FEATURES = slice(RANKS.stop, None)
# Weights are corrections to these, so an empty model keeps the caller's order.
POSITION_LOGITS = np.log(Prior().bias_by_band)
RANK_LOGITS = np.log(Prior().mean_by_rank / (1 - Prior().mean_by_rank))


def _no_weights(*shape: int) -> Floats:
    return np.zeros((*shape, 1 + DEVIATIONS), np.float32)


class Inputs(NamedTuple):
    """A batch as the glm reads it: one row a search and, but for `context`, one column a candidate."""

    documents: Keys
    ranks: Ints
    features: Floats
    context: Floats


@dataclass
class Glm:
    """The weights that workers predict with, and the vocabularies that turn features into their columns."""

    features: Vocabulary = field(default_factory=lambda: Vocabulary(MAX_FEATURE_COLUMNS, bends=False))
    context: Vocabulary = field(default_factory=lambda: Vocabulary(MAX_CONTEXT_COLUMNS, bends=True))
    main: Floats = field(default_factory=lambda: _no_weights(RANKS.stop))
    cross: Floats = field(default_factory=lambda: _no_weights(1, 0))
    """For a constant and then each feature: a weight on each `CROSSED` column of the context."""
    keys: Keys = field(default_factory=lambda: np.zeros(0, np.uint64))
    """The documents that have weights of their own, sorted."""
    documents: Floats = field(default_factory=lambda: np.array([[[0] + [1] * DEVIATIONS]], np.float32))
    """For each of those and then for any other: a constant, and a weight on each column of the context."""
    neglect: Floats = field(default_factory=lambda: np.zeros(1, np.float32))
    """For each of those too: see `roster.neglect`."""

    def inputs(
        self,
        documents: Keys,
        ranks: Ints,
        features: Sequence[Row],
        contexts: Sequence[Row],
        tables: Sequence[tuple[Ints, Numbers]] = (),
    ) -> Inputs:
        encoded = self.features.encode(features, tables)
        shaped = encoded.reshape(*documents.shape, encoded.shape[1])
        return Inputs(documents, np.minimum(ranks, RANK_COUNT - 1), shaped, self.context.encode(contexts))

    def rows_of(self, documents: Keys) -> Ints:
        """Return each document's row of `self.documents`. Those without weights of their own share the last."""
        if not len(self.keys):
            return np.zeros(documents.shape, int)
        rows = self.keys.searchsorted(documents)
        return np.where(self.keys.take(rows, mode="clip") == documents, rows, len(self.keys))

    def predict(self, inputs: Inputs) -> tuple[Floats, Floats]:
        """Return the logit of a click at the first position, and the uncertainty that sets candidates apart."""
        documents, ranks, features, context = inputs
        in_context = np.tensordot(context[:, CROSSED], self.cross, (1, 1))
        shared = features @ (self.main[FEATURES] + in_context[:, 1:]) + RANK_TERMS[ranks] @ self.main[RANKS]
        rows = self.rows_of(documents)
        own = np.empty_like(shared)
        step = _GATHER_BYTES // (self.documents[0].nbytes * rows.shape[1] + 1) + 1
        for some in (slice(at, at + step) for at in range(0, len(rows), step)):
            weights = self.documents[rows[some]]
            own[some] = weights[:, :, 0] + (context[some, None, None, :] @ weights[:, :, 1:])[:, :, 0]
        logit = RANK_LOGITS[ranks] + shared[..., 0] + own[..., 0] + (self.main[0, 0] + in_context[:, :1, 0])
        variance = sum(np.vecdot(part[..., 1:], part[..., 1:]) for part in (shared, own)) / DEVIATIONS
        return logit, np.sqrt(variance + self.neglect[rows] ** 2)

    def influences(self, inputs: Inputs) -> dict[str, Floats]:
        """Return, by name, what each input adds to each logit of the first search, against the average."""
        ranks, features, context = inputs.ranks[0], inputs.features[0], inputs.context[0]
        own = self.documents[self.rows_of(inputs.documents[0]), :, 0]
        by_feature = features * (self.main[FEATURES, 0] + self.cross[1:, :, 0] @ context[CROSSED])
        parts = {"incoming_rank": RANK_LOGITS[ranks] + RANK_TERMS[ranks] @ self.main[RANKS, 0], "id": own[:, 0]}
        for prefix, vocabulary, terms in (
            ("features", self.features, by_feature),
            ("context", self.context, own[:, 1:] * context),
        ):
            for column, term in zip(vocabulary.columns, terms.T, strict=True):
                name = f"{prefix}.{column.name}"
                parts[name] = parts.get(name, 0) + term
        return {name: part - part.mean() for name, part in parts.items()}
