from typing import Annotated

import numpy as np
from msgspec import Meta

from rankvane.arrays import Floats
from rankvane.policies.rankers.duelling import Duelling, Step


class Mgd(Duelling, tag="mgd", frozen=True):
    """Multileave gradient descent (Schuth et al. 2016): step towards the mean of the challengers with most clicks."""

    learning_rate: Step = 0.03
    candidates: Annotated[int, Meta(ge=1, le=20)] = 9

    @property
    def challengers(self) -> int:
        return self.candidates

    def step(self, owners: Floats, directions: Floats) -> Floats:
        clicks = np.bincount(owners[owners >= 0].astype(int), minlength=1 + len(directions))
        winners = (clicks[1:] == clicks.max()) & (clicks[1:] > clicks[0])
        step: Floats = winners @ directions / max(winners.sum(), 1)
        return step
