from collections.abc import Sequence

import numpy as np

from rankvane.arrays import Floats
from rankvane.policies.rankers.pairwise import Pairwise, ordered_pairs
from rankvane.policies.rankers.trace import ClickedSearch
from rankvane.policies.rankers.weights import LinearWeights, RankerMemory

_BELOW = 10
_MEMORY_PAIRS = 100_000
# The penalty, against a typical feature's own products, is these over the pairs and over the different pages seen.
_PENALTY_PAIRS, _PENALTY_PAGES = 500, 130
_PAGE_BITS = 1 << 14
# The weights that it starts from count as this many pairs, with differences of this variance and this mean.
_ANCHOR_PAIRS, _ANCHOR_VARIANCE, _ANCHOR_MEAN = 30, 0.15, 0.2
_LEAST_NOISE, _NOISE, _EARLY_NOISE = 0.03, 1.0, 15


class Ridge(Pairwise, tag="ridge", frozen=True):
    """PDGD's pairs, solved by least squares where PDGD takes small steps, with less exploring as the fit firms up.

    It keeps only sums, so it does not matter how late or in what order feedback comes.
    """

    def learn(self, model: LinearWeights, memory: RankerMemory, impressions: Sequence[ClickedSearch]) -> None:
        width = len(model.weights)
        if memory.products is None or memory.sums is None or memory.anchor is None or memory.pages is None:
            memory.products, memory.sums, memory.pairs = np.zeros((width, width)), np.zeros(width), 0
            memory.anchor, memory.pages = model.weights.copy(), np.zeros(_PAGE_BITS, bool)
        found = [ordered_pairs(each, _BELOW) for each in impressions]
        differences = np.concatenate([differences for differences, _ in found])
        # The pairs of one page share their clicks, so many of them say less than their number.
        weights = np.concatenate(
            [each.weight * own / max(len(own), 1) ** 0.5 for each, (_, own) in zip(impressions, found, strict=True)]
        )
        kept = np.exp(-weights.sum() / _MEMORY_PAIRS)
        memory.products = kept * memory.products + (differences.T * weights) @ differences
        memory.sums = kept * memory.sums + weights @ differences
        memory.pairs = kept * memory.pairs + float(weights.sum())
        memory.pages[[each.page % _PAGE_BITS for each in impressions]] = True
        if memory.pairs and memory.products.any():
            pages = -_PAGE_BITS * np.log(1 - np.count_nonzero(memory.pages) / (_PAGE_BITS + 1))
            _solve(model, memory.products, memory.sums, memory.pairs, memory.anchor, pages)


def _solve(model: LinearWeights, products: Floats, sums: Floats, pairs: float, anchor: Floats, pages: float) -> None:
    """Set the weights, with a penalty on all directions but the anchor's, so a good start is kept."""
    size = float(np.linalg.norm(anchor))
    along = anchor / (size or 1)
    projection = np.outer(along, along)
    typical = max(np.trace(products) / np.count_nonzero(products.diagonal()), 1e-6)
    penalty = typical * (_PENALTY_PAIRS / pairs + _PENALTY_PAGES / pages) * (np.eye(len(sums)) - projection)
    products = products + _ANCHOR_PAIRS * _ANCHOR_VARIANCE * projection
    sums, pairs = sums + _ANCHOR_PAIRS * _ANCHOR_MEAN * along, pairs + _ANCHOR_PAIRS * bool(size)
    weights = np.linalg.solve(products + penalty, sums)
    if spread := (max(float(weights @ products @ weights), 0) / pairs) ** 0.5:
        # How many standard errors the mean lead of a winner is above zero.
        certainty = sums @ weights / spread / np.sqrt(pairs + 1)
        noise = _LEAST_NOISE + _NOISE / (certainty + 0.5) + _EARLY_NOISE / (pairs + 10) * (not size)
        length = float(np.linalg.norm(weights))
        model.weights, model.gain = weights / length * (size or 1), float(length / (size or 1) / spread / noise)
