"""What a policy is given, and what it must answer."""

from typing import ClassVar, Literal, NamedTuple

import msgspec
import numpy as np

from rankvane.arrays import Flags, Floats
from rankvane.draws import Draws, gamma_quantile
from rankvane.policies.rankers.trace import RankerTrace

Source = Literal["counters", "glm", "gains", "ranking", "features"]


class RankerScores(NamedTuple):
    """A linear ranker's exact scores, without and with exploration, and its record of how they came about."""

    best: Floats
    explored: Floats
    trace: RankerTrace


class Prediction(NamedTuple):
    """A batch of searches: one row a search, one column a candidate, in the caller's order.

    Short rows are padded on the right, and the padding's scores are ignored.
    """

    source: Source
    location: Floats
    """From counters, the expected reward of a look. From the glm, a click's logit. From gains, a log weight.

    From a ranking, the number of its candidates from this one down, which is zero for one that it leaves out.
    From features, a linear ranker's score.
    """
    spread: Floats
    """From counters, the standard deviation as a share of the mean. From the glm, that of the logit."""
    multiplier: Floats | None
    """What the rate is multiplied by, if not 1."""
    experience: Floats
    """One column: how many searches the beliefs rest on."""
    sizes: list[int]
    """How many candidates of each row are real."""
    draws: Draws
    ranked: RankerScores | None = None

    def real(self) -> Flags:
        return np.arange(self.location.shape[1]) < np.array(self.sizes)[:, None]

    def estimate(self) -> Floats:
        return self._reward(_logistic(self.location) if self.source == "glm" else self.location)

    def quantile(self, z: Floats) -> Floats:
        """The reward at the point of the posterior that matches the normal score `z`."""
        if self.source == "glm":
            return self._reward(_logistic(self.location + z * self.spread))
        return self._reward(gamma_quantile(self.location, self.spread, z))

    def _reward(self, rate: Floats) -> Floats:
        return rate if self.multiplier is None else rate * self.multiplier


def _logistic(logit: Floats) -> Floats:
    # In float32, near-certain candidates would all tie at 1.
    chance: Floats = 1 / (1 + np.exp(np.minimum(-logit, 500), dtype=float))
    return chance


class Policy(msgspec.Struct, tag_field="name", forbid_unknown_fields=True, frozen=True):
    """A policy is its own settings. It scores candidates; ties keep the caller's order."""

    randomised: ClassVar[bool] = True
    """Whether chance moves documents between positions, which is what reveals position bias."""
    learns: ClassVar[bool] = True
    """Whether rewards change its order."""

    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def source(self) -> Source:
        return "counters"

    def scores(self, prediction: Prediction) -> Floats:
        raise NotImplementedError

    def best_scores(self, prediction: Prediction) -> Floats:
        """Scores with no exploration."""
        return prediction.estimate()


class Explorer(Policy, frozen=True):
    """A policy that works on any model's posterior."""

    model: Literal["counters", "glm"] = "counters"

    @property
    def source(self) -> Source:
        return self.model
