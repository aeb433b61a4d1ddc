from typing import Annotated, ClassVar

from msgspec import Meta

from rankvane.arrays import Floats
from rankvane.policies.base import Explorer, Prediction
from rankvane.policies.horizon import boldness


class Ucb(Explorer, tag="ucb", frozen=True):
    """Order by an upper quantile of each posterior that rises with the query's searches.

    This is Bayes-UCB (Kaufmann, Cappé and Garivier 2012), which follows the KL bound at click-sized rates.
    """

    randomised: ClassVar[bool] = False

    optimism: Annotated[float, Meta(ge=0, le=1)] = 0.17

    def scores(self, prediction: Prediction) -> Floats:
        return prediction.quantile(self.optimism * boldness(prediction.experience))
