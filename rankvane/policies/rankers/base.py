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
    """A policy that scores by linear weights. Without starting `weights` it starts from the incoming rank."""

    source: ClassVar[str] = "linear"
    start_size: ClassVar[float] = 1
    """The length to which starting weights are brought, for features that have a range of 1."""

    weights: Weights | None = None

    @property
    def key(self) -> str:
        """Return the name under which its state is stored, which only its kind and starting weights change."""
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
        """Score a batch of searches with and without exploration, and make the trace to learn from."""
        model, (names, values), scores = searches.model, searches.table, searches.scores()
        if self.weights and self.learns and not model.learned:
            # Until the learner has set the scales and the gain, each search has its own.
            lengths = np.linalg.norm(searches.scales()[:, 1:] * [self.weights.get(name, 0) for name in names], axis=1)
            scores /= np.where(lengths > 0, lengths, 1)[:, None]
        # Without features there is nothing to learn, and exploring would only cost.
        firsts, explores = values[:, :1], bool(names) and not model.frozen
        trace = RankerTrace(
            self.key, [], model.learned, names, (values - firsts).astype(np.float32), firsts, explores, scores[:, None]
        )
        explored = self.explore(searches, scores, trace) if explores else scores
        return RankerScores(scores, explored, trace)

    def explore(self, searches: RankerInput, scores: Floats, trace: RankerTrace) -> Floats:
        """Return the scores to serve, and add to `trace` whatever learning will need."""
        return scores

    def learn(self, model: LinearWeights, memory: RankerMemory, impressions: Sequence[ClickedSearch]) -> None:
        """Learn from searches that had a click, changing `model` and `memory` in place."""
        raise NotImplementedError
