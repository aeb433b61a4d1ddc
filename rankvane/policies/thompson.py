from typing import Annotated

from msgspec import Meta

from rankvane.arrays import Floats
from rankvane.policies.base import Explorer, Prediction
from rankvane.policies.horizon import boldness

# Even a new query varies a little, so that position bias can be learned from the long tail.
_LEAST_BOLDNESS = 0.5


class Thompson(Explorer, tag="thompson", frozen=True):
    """Order by one draw from each candidate's posterior (Thompson 1933).

    The draw is narrower than the posterior, by `exploration`, and leans upwards, by `optimism`. Both grow with
    the query's searches. A pessimistic draw teaches nothing, and most queries are too rare to repay a wide one.
    """

    exploration: Annotated[float, Meta(ge=0, le=1)] = 0.04
    optimism: Annotated[float, Meta(ge=0, le=1)] = 0.12

    def scores(self, prediction: Prediction) -> Floats:
        bold = boldness(prediction.experience) + _LEAST_BOLDNESS
        z = (prediction.draws.normal() * self.exploration + self.optimism) * bold
        return prediction.quantile(z)
