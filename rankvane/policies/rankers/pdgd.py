from collections.abc import Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta

from rankvane.policies.rankers.pairwise import Pairwise, ordered_pairs
from rankvane.policies.rankers.trace import ClickedSearch
from rankvane.policies.rankers.weights import LinearWeights, RankerMemory


class Pdgd(Pairwise, tag="pdgd", frozen=True):
    """Pairwise differentiable gradient descent (Oosterhuis and de Rijke 2018)."""

    learning_rate: Annotated[float, Meta(gt=0, le=100)] = 0.1

    def learn(self, model: LinearWeights, memory: RankerMemory, impressions: Sequence[ClickedSearch]) -> None:
        for each in impressions:
            differences, weights = ordered_pairs(each, below=1)
            # The slope is that at the present weights, so late feedback cannot push on past what it asks for.
            slopes = (1 - np.tanh(model.gain * differences @ model.weights / 2) ** 2) / 4
            model.weights += each.pace * self.learning_rate / model.gain * (weights * slopes) @ differences
