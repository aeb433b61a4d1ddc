"""What a policy is given, and what it must answer."""

from typing import ClassVar, Literal, NamedTuple

import msgspec
import numpy as np

from rankvane.arrays import Flags, Floats
from rankvane.draws import Draws, gamma_quantile
from rankvane.policies.rankers.trace import RankerTrace

# The models that an explorer can work on. Each is a file of `rankvane.models`.
PosteriorModel = Literal["counters", "glm"]

Link = Literal["gamma", "logistic"]


class RankerScores(NamedTuple):
    """A linear ranker's exact scores, without and with exploration, and its record of how they came about."""

    best: Floats
    explored: Floats
    trace: RankerTrace


class Prediction(NamedTuple):
    """What a model says of a batch: one row a search, one column a candidate, in the caller's order.

    Short rows are padded on the right, and the padding's scores are ignored.
    """

    link: Link
    location: Floats
    """With the gamma link, the expected reward of a look, or else a plain score. With the logistic, a click's logit."""
    spread: Floats
    """With the gamma link, the standard deviation as a share of the mean. With the logistic, that of the logit."""
    multiplier: Floats | None
    """What the rate is multiplied by, if not 1."""
    experience: Floats
    """One column: how many searches the beliefs rest on."""
    sizes: list[int]
    """How many candidates of each row are real."""
    draws: Draws
    ranked: RankerScores | None = None
    listed: Flags | None = None
    """The candidates that it ranks at all, if it leaves some out."""

    def real(self) -> Flags:
        """Mark the candidates that are not padding."""
        return np.arange(self.location.shape[1]) < np.array(self.sizes)[:, None]

    def estimate(self) -> Floats:
        """Return each candidate's expected reward."""
        return self._reward(_logistic(self.location) if self.link == "logistic" else self.location)

    def quantile(self, z: Floats) -> Floats:
        """Return the reward at the point of the posterior that matches the normal score `z`."""
        if self.link == "logistic":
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
    fixed_reason: ClassVar[Literal["caller_order", "supplied"] | None] = None
    """What `explain` says of every result, if the order is not its own."""

    @property
    def name(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def source(self) -> str:
        """Return the name of the model whose prediction it is given."""
        return "counters"

    def scores(self, prediction: Prediction) -> Floats:
        """Return a score for each candidate, with exploration. Higher comes first."""
        raise NotImplementedError

    def best_scores(self, prediction: Prediction) -> Floats:
        """Return the scores without exploration."""
        return prediction.estimate()


class Explorer(Policy, frozen=True):
    """A policy that works on any model's posterior."""

    model: PosteriorModel = "counters"

    @property
    def source(self) -> str:
        return self.model
