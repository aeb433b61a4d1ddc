"""Explore by drawing each place in proportion to exp(score), and learn from the pairs that clicks put in order."""

from typing import ClassVar

import numpy as np

from rankvane.arrays import Floats
from rankvane.draws import Draws
from rankvane.policies.rankers.base import Ranker
from rankvane.policies.rankers.trace import ClickedSearch, RankerInput, RankerTrace

_DEEPEST_PLACE = 50
# In scales. It keeps an outlier from moving a weight by itself.
_LARGEST_DIFFERENCE = 3


class Pairwise(Ranker, frozen=True):
    """A ranker that explores by Plackett-Luce sampling."""

    # From the incoming rank alone, a result then weighs rank ** -3.
    start_size: ClassVar[float] = 9

    def explore(self, searches: RankerInput, scores: Floats, trace: RankerTrace) -> Floats:
        return plackett_luce(scores, searches.draws)


def plackett_luce(scores: Floats, draws: Draws) -> Floats:
    """Add Gumbel noise, so that sorting fills each place in proportion to exp(score)."""
    return scores - np.log(-np.log(np.maximum(draws.uniform(), 1e-300)))


def ordered_pairs(impression: ClickedSearch, below: int) -> tuple[Floats, Floats]:
    """Pair each clicked result with each unclicked one, down to `below` places under the last click.

    Returns the winners' features less the losers', and each pair's weight against position bias: the chance of the
    page with the two swapped, as a share of that of either page.
    """
    shown, clicked = impression.shown[:_DEEPEST_PLACE], impression.clicked[:_DEEPEST_PLACE]
    scores = impression.scores[0]
    looked = clicked[: np.flatnonzero(clicked).max(initial=0) + 1 + below]
    winners, losers = np.nonzero(looked[:, None] & ~looked)
    odds = np.exp(np.maximum(scores - scores.max(), -300))
    own, odds[shown] = odds[shown], 0
    left = own[::-1].cumsum()[::-1] + odds.sum()
    upper, lower, places = np.minimum(winners, losers), np.maximum(winners, losers), np.arange(len(shown))
    # A swap changes only what is left to draw from, at the places after the upper one and up to the lower.
    growth = ((places > upper[:, None]) & (places <= lower[:, None])) * (own[upper] - own[lower])[:, None] / left
    log_ratio = np.log(np.maximum(1 + growth, 1e-300)).sum(axis=1)
    differences = impression.features[shown[winners]] - impression.features[shown[losers]]
    return differences.clip(-_LARGEST_DIFFERENCE, _LARGEST_DIFFERENCE), (1 - np.tanh(log_ratio / 2)) / 2
