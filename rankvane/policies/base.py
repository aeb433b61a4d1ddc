"""What a policy is given, and what it must answer."""

from typing import ClassVar, NamedTuple

import msgspec
import numpy as np

from rankvane.arrays import Flags, Floats
from rankvane.policies.draws import Draws


class Contest(NamedTuple):
    """A batch of searches: one row a search, one column a candidate, in the caller's order.

    Short rows are padded on the right, and the padding's scores are ignored.
    """

    mean: Floats
    """Expected reward if the candidate is looked at."""
    doubt: Floats
    """The posterior's standard deviation as a share of its mean."""
    experience: Floats
    """One column: how many searches the beliefs rest on."""
    sizes: list[int]
    """How many candidates of each row are real."""
    draws: Draws

    def real(self) -> Flags:
        return np.arange(self.mean.shape[1]) < np.array(self.sizes)[:, None]


class Policy(msgspec.Struct, tag_field="name", forbid_unknown_fields=True, frozen=True):
    """A policy is its own settings. It scores candidates; ties keep the caller's order."""

    randomised: ClassVar[bool] = True
    """Whether chance moves documents between positions, which is what reveals position bias."""

    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)

    def scores(self, contest: Contest) -> Floats:
        raise NotImplementedError

    def best_scores(self, contest: Contest) -> Floats:
        """Scores with no exploration."""
        return contest.mean
