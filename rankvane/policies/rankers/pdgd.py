from collections.abc import Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta

from rankvane.arrays import Floats
from rankvane.policies.rankers.pairwise import Pairwise, ordered_pairs
from rankvane.policies.rankers.trace import ClickedSearch
from rankvane.policies.rankers.weights import LinearWeights, RankerMemory, rank_boost

_LARGEST_BOOST = 10


class Pdgd(Pairwise, tag="pdgd", frozen=True):
    """Pairwise differentiable gradient descent (Oosterhuis and de Rijke 2018)."""

    learning_rate: Annotated[float, Meta(gt=0, le=100)] = 0.1

    def learn(self, model: LinearWeights, memory: RankerMemory, impressions: Sequence[ClickedSearch]) -> None:
        for each in impressions:
            differences, weights = ordered_pairs(each, below=1)
            # The slope is that at the present weights, so late feedback cannot push on past what it asks for.
            slopes = (1 - np.tanh(model.gain * differences @ model.weights / 2) ** 2) / 4
            gradient = (weights * slopes) @ differences
            model.weights += each.pace * self.learning_rate / model.gain * _boosts(each) * gradient


def _boosts(impression: ClickedSearch) -> Floats:
    """Return what each column's step is multiplied by."""
    ranges = np.ptp(impression.features[:, 1:], axis=0)
    varied = max(int(np.count_nonzero(ranges)), 1)
    # Long tails leave a usual search well within the scales. It should teach as much as one that fills them.
    boosts = np.full(len(ranges) + 1, 1 / max((np.minimum(ranges, 1) ** 2).sum() / varied, 1 / _LARGEST_BOOST))
    boosts[0] = rank_boost(varied)
    return boosts
