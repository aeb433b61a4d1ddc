from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from rankvane.arrays import Floats
from rankvane.policies.base import Policy, Prediction


class Supplied(Policy, tag="supplied", frozen=True):
    """Follow one of the request's own `rankings`. Candidates that it leaves out come after, in the caller's order."""

    randomised: ClassVar[bool] = False
    learns: ClassVar[bool] = False
    fixed_reason: ClassVar[Literal["supplied"]] = "supplied"

    source: ClassVar[str] = "supplied"
    ranking: Annotated[str, Meta(min_length=1, max_length=512)]

    def scores(self, prediction: Prediction) -> Floats:
        return prediction.location
