"""Explore by interleaving the present weights with weights that are a random step away."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain
from typing import Annotated

import numpy as np
from msgspec import Meta

from rankvane.arrays import Floats, Keys, text_keys, within_runs
from rankvane.draws import Draws
from rankvane.interleaving.mixing import Method, interleave
from rankvane.interleaving.outcomes import preferences
from rankvane.interleaving.team_draft import NOBODY
from rankvane.policies.rankers.base import Ranker
from rankvane.policies.rankers.trace import ClickedSearch, RankerInput, RankerTrace
from rankvane.policies.rankers.weights import LinearWeights, RankerMemory, rank_boost

Step = Annotated[float, Meta(gt=0, le=100)]


class Duelling(Ranker, frozen=True):
    """A ranker that steps towards the challengers whose results win the clicks."""

    delta: Step = 1.0
    learning_rate: Step = 0.01

    @property
    def method(self) -> Method:
        return "team_draft"

    @property
    def challengers(self) -> int:
        return 1

    def directions(self, searches: RankerInput) -> Floats:
        """Draw unit vectors, by search, challenger and the table's column."""
        usable = searches.scales()[:, None] > 0
        usable[..., 0] = self.weights is None
        drawn = Draws(searches.draws.seeds, _draw_keys(self.challengers * usable.shape[2])).normal()
        drawn = drawn.reshape(len(usable), self.challengers, -1) * usable
        drawn[..., 0] *= rank_boost(usable[..., 1:].sum(axis=2))
        directions: Floats = drawn / np.maximum(np.linalg.norm(drawn, axis=2, keepdims=True), 1e-30)
        return directions

    def explore(self, searches: RankerInput, scores: Floats, trace: RankerTrace) -> Floats:
        trace.directions = self.directions(searches)
        challengers = scores[:, None] + self.delta * searches.shifts(trace.directions)
        teams = np.concatenate([scores[:, None], challengers], axis=1)
        orders = np.where(searches.free, -teams.swapaxes(0, 1), np.inf).argsort(kind="stable")
        lengths = np.tile(searches.free.sum(axis=1), (len(orders), 1))
        shown, owners = interleave(self.method, orders, lengths, searches.places, searches.seeds)

        counts = np.array(searches.places)
        at = np.arange(len(counts)).repeat(counts), np.fromiter(chain.from_iterable(shown), int)
        trace.scores, trace.owners = teams[:, :2], np.full(scores.shape, NOBODY, np.float32)
        trace.owners[at] = list(chain.from_iterable(owners))
        # What is not on this page follows in the present order, in case the page is mixed with others.
        explored: Floats = -1.0 - orders[0].argsort()
        explored[at] = scores.shape[1] - within_runs(counts)
        return explored

    def learn(self, model: LinearWeights, memory: RankerMemory, impressions: Sequence[ClickedSearch]) -> None:
        for each in impressions:
            if each.owners is not None and each.directions is not None:
                step = self.step(each.owners[each.shown[each.clicked]], each.directions)
                model.weights += each.pace * self.learning_rate / model.gain * step.astype(float)

    def step(self, owners: Floats, directions: Floats) -> Floats:
        """Return the direction to move in, given the owners of one search's clicks."""
        won = preferences(2, 1, np.zeros(len(owners), int), owners).item() > 1e-6
        step: Floats = directions[0] * won
        return step


@lru_cache(64)
def _draw_keys(count: int) -> Keys:
    return text_keys(f"direction {at}" for at in range(count))[None, :]
