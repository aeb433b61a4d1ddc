from collections.abc import Sequence
from typing import Annotated, ClassVar

import numpy as np
from msgspec import Meta

from rankvane.arrays import Floats, Ints
from rankvane.interleaving.mixing import Method
from rankvane.interleaving.outcomes import preferences
from rankvane.interleaving.probabilistic import place_chances
from rankvane.policies.rankers.duelling import Duelling
from rankvane.policies.rankers.trace import ClickedSearch, RankerInput
from rankvane.policies.rankers.weights import LinearWeights, Past, RankerMemory, moved, rank_boost

_HISTORY = 10
_MOST_SURVIVORS = 32
_MOST_DOCUMENTS = 200


class Cps(Duelling, tag="cps", frozen=True):
    """DBGD with candidate pre-selection (Hofmann et al. 2013): challengers first play a knock-out on past clicks.

    The learner plays it, and workers pick among the survivors.
    """

    method: ClassVar[Method] = "probabilistic"
    candidates: Annotated[int, Meta(ge=2, le=20)] = 6

    def directions(self, searches: RankerInput) -> Floats:
        survivors = searches.model.directions
        if survivors is None:
            return super().directions(searches)
        picked = survivors[searches.seeds % np.uint64(len(survivors))]
        return moved(picked, searches.model.columns_of(searches.table.names))[:, None]

    def learn(self, model: LinearWeights, memory: RankerMemory, impressions: Sequence[ClickedSearch]) -> None:
        super().learn(model, memory, impressions)
        for each in impressions[-_HISTORY:]:
            if len(each.scores) == 2 and len(each.features) <= _MOST_DOCUMENTS:
                log_chance = float(np.log(_chances(each.scores, each.shown).mean(axis=0)).sum())
                past = Past(each.features.astype(np.float32), each.shown, each.clicked, log_chance)
                memory.past = [*memory.past[1 - _HISTORY :], past]
        if memory.past:
            model.directions = self._knock_out(model, memory.past, min(len(impressions), _MOST_SURVIVORS))

    def _knock_out(self, model: LinearWeights, history: list[Past], count: int) -> Floats:
        drawn = np.random.default_rng(model.learned).standard_normal((count, self.candidates, len(model.weights)))
        drawn[..., 0] *= (self.weights is None) * rank_boost(len(model.names))
        drawn /= np.maximum(np.linalg.norm(drawn, axis=2, keepdims=True), 1e-30)
        weights = model.gain * model.weights + self.delta * drawn
        # By past search, knock-out, challenger and place. Short pages are padded with places that change nothing.
        places = max(len(past.shown) for past in history)
        chances = np.ones((len(history), count, self.candidates, places))
        clicked = np.zeros((len(history), places), bool)
        for at, past in enumerate(history):
            chances[at, ..., : len(past.shown)] = _chances(weights @ past.features.T, past.shown)
            clicked[at, : len(past.shown)] = past.clicked
        logged = np.array([past.log_chance for past in history])[:, None]
        clicks = np.repeat(clicked[:, None], count, axis=1).reshape(-1, places).nonzero()
        champions, each = np.zeros(count, int), np.arange(count)
        for challenger in range(1, self.candidates):
            first, second = chances[:, each, champions], chances[:, :, challenger]
            owners = (second / (first + second)).reshape(-1, places)[clicks]
            outcomes = preferences(2, len(history) * count, clicks[0], owners).reshape(-1, count)
            importance = np.log((first + second) / 2).sum(axis=2) - logged
            champions[(outcomes * np.exp(importance - importance.max(axis=0))).sum(axis=0) > 0] = challenger
        return drawn[each, champions]


def _chances(scores: Floats, shown: Ints) -> Floats:
    ranks = (-scores).argsort(kind="stable").argsort() + 1
    return place_chances(ranks, np.broadcast_to(shown, (*ranks.shape[:-1], len(shown))))
