from typing import ClassVar

from rankvane.policies.rankers.base import Ranker


class Linear(Ranker, tag="linear", frozen=True):
    """Order by the sum of each feature times its fixed weight."""

    randomised: ClassVar[bool] = False
    learns: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if self.weights is None:
            raise ValueError("`linear` needs `weights`")
