"""What every linear ranker is."""

from collections.abc import Sequence
from typing import Annotated, ClassVar

import msgspec
import numpy as np

from rankvane.arrays import Floats, text_key
from rankvane.policies.base import Policy, Prediction, RankerScores
from rankvane.policies.rankers.table import MAX_FEATURES
from rankvane.policies.rankers.trace import ClickedSearch, RankerInput, RankerTrace
from rankvane.policies.rankers.weights import LinearWeights, RankerMemory

Weights = Annotated[
    dict[Annotated[str, msgspec.Meta(max_length=512)], Annotated[float, msgspec.Meta(ge=-1e30, le=1e30)]],
    msgspec.Meta(max_length=MAX_FEATURES),
]


class Ranker(Policy, frozen=True, dict=True):
    """Without starting `weights` it has one more feature, the incoming rank, and starts from that alone."""

    source: ClassVar[str] = "linear"
    start_size: ClassVar[float] = 1
    """The length to which starting weights are brought, for features that have a range of 1."""

    weights: Weights | None = None

    @property
    def key(self) -> str:
        """Its state outlives a change to any other setting."""
        if "key" not in self.__dict__:
            start = None if self.weights is None else sorted((name, float(each)) for name, each in self.weights.items())
            self.__dict__["key"] = f"{self.name}-{text_key(repr(start)):016x}"
        return str(self.__dict__["key"])

    def start(self) -> LinearWeights:
        rank_weight = np.array([float(self.weights is None)])
        return LinearWeights(rank_weight, unseen=dict(self.weights or {}), gain=self.start_size)

    def scores(self, prediction: Prediction) -> Floats:
        assert prediction.ranked
        return prediction.ranked.explored

    def best_scores(self, prediction: Prediction) -> Floats:
        assert prediction.ranked
        return prediction.ranked.best

    def rank(self, searches: RankerInput) -> RankerScores:
        model, (names, values), scores = searches.model, searches.table, searches.scores()
        if self.weights and self.learns and not model.learned:
            # Until the learner has set the scales and the gain, each search has its own.
            lengths = np.linalg.norm(searches.scales()[:, 1:] * [self.weights.get(name, 0) for name in names], axis=1)
            scores /= np.where(lengths > 0, lengths, 1)[:, None]
        # Without features there is nothing to learn, and exploring would only cost.
        firsts, explores = values[:, :1], bool(names) and not model.frozen
        record = RankerTrace(
            self.key, [], model.learned, names, (values - firsts).astype(np.float32), firsts, explores, scores[:, None]
        )
        explored = self.explore(searches, scores, record) if explores else scores
        return RankerScores(scores, explored, record)

    def explore(self, searches: RankerInput, scores: Floats, record: RankerTrace) -> Floats:
        """It may add to `record`."""
        return scores

    def learn(self, model: LinearWeights, memory: RankerMemory, impressions: Sequence[ClickedSearch]) -> None:
        """Both are changed in place."""
        raise NotImplementedError
