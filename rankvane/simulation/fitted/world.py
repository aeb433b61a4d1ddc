"""Fit the simplified dynamic Bayesian network of Chapelle and Zhang (2009) to logged searches."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Flags, Floats, Ints
from rankvane.simulation.queries.world import World
from rankvane.simulation.users import READS_ON

_ROUNDS = 40
# The usual rates weigh as much as this many looks, for attraction, and this many clicks, for satisfaction.
_PRIOR_LOOKS, _PRIOR_CLICKS = 10, 5


class LoggedPages(NamedTuple):
    """The first pages of logged searches, with one row for each search and one column for each position."""

    pairs: Ints
    """Each pair of a query and a document has its own number, from zero. Short pages are padded with -1."""
    clicks: Flags
    queries: Ints


@dataclass(frozen=True, kw_only=True)
class FittedWorld(World):
    """A log's queries, each with its commonest page as the caller's order. Short pages are padded with zeros."""

    satisfaction: Floats
    """The chance that a click on each candidate ends the search."""
    sizes: Ints
    searches: Ints
    """How often the log has each query."""

    def size(self, row: int) -> int:
        """Return the number of candidates on the query's page, without the padding."""
        return int(self.sizes[row])

    def draw_rows(self, count: int, rng: np.random.Generator) -> Ints:
        """Draw the query of each of `count` searches, as often as the log has it."""
        return rng.choice(len(self.searches), count, p=self.searches / self.searches.sum())


def fitted_world(log: LoggedPages, shown: int) -> FittedWorld:
    """Build the world whose traffic, order and users are those of the log."""
    pages: defaultdict[int, Counter[tuple[int, ...]]] = defaultdict(Counter)
    for query, page in zip(log.queries.tolist(), log.pairs.tolist(), strict=True):
        pages[query][tuple(page)] += 1
    busiest = sorted(pages.values(), key=Counter.total, reverse=True)
    usual = np.array([each.most_common(1)[0][0] for each in busiest])
    attraction, satisfaction = (each[usual] * (usual >= 0) for each in fit(log))
    return FittedWorld(
        attraction,
        min(shown, usual.shape[1]),
        satisfaction=satisfaction,
        sizes=(usual >= 0).sum(axis=1),
        searches=np.array([each.total() for each in busiest]),
    )


def fit(log: LoggedPages) -> tuple[Floats, Floats]:
    """Estimate each pair's attraction and satisfaction by expectation-maximisation.

    Attraction is smoothed towards that of the positions where the pair was shown, and not towards one rate for all,
    which would make the rarely read foot of a page look as good as its head. Satisfaction is smoothed towards its mean.
    """
    filled = log.pairs >= 0

    def by_pair(values: Floats | Flags) -> Floats:
        return np.bincount(log.pairs[filled], np.broadcast_to(values, filled.shape)[filled]).astype(float)

    impressions, clicks = by_pair(filled).clip(1), by_pair(log.clicks)
    attraction, satisfaction = np.full(len(clicks), 0.2), np.full(len(clicks), 0.5)
    for _ in range(_ROUNDS):
        looks, stops = _hidden(log.clicks, attraction[log.pairs] * filled, satisfaction[log.pairs])
        by_position = (log.clicks.sum(axis=0) + 0.1) / ((looks * filled).sum(axis=0) + 1)
        attraction = (clicks + _PRIOR_LOOKS * by_pair(by_position) / impressions) / (by_pair(looks) + _PRIOR_LOOKS)
        satisfaction = (by_pair(stops) + _PRIOR_CLICKS * (stops.sum() + 1) / (clicks.sum() + 2)) / (
            clicks + _PRIOR_CLICKS
        )
    return attraction, satisfaction


def _hidden(clicks: Flags, attraction: Floats, satisfaction: Floats) -> tuple[Floats, Floats]:
    """Return the chances, given a search's clicks, that each result was looked at and that it satisfied."""
    read = np.logical_or.accumulate(clicks[:, ::-1], axis=1)[:, ::-1]
    last = clicks & (clicks.cumsum(axis=1) == clicks.sum(axis=1, keepdims=True))
    # All is known down to the last click. From there, weigh each way in which the search could end with no other.
    unsatisfied = np.where(read, 1 - last * satisfaction, 1 - attraction)
    reads_on = np.where(read & ~last, 1, READS_ON * unsatisfied)
    leaves = 1 - reads_on - ~read * attraction
    leaves[:, -1] += reads_on[:, -1]
    reached = np.hstack([np.ones((len(clicks), 1)), reads_on[:, :-1].cumprod(axis=1)])
    ends_below = (reached * leaves)[:, ::-1].cumsum(axis=1)[:, ::-1]
    return ends_below / ends_below[:, :1], last * satisfaction / ends_below[:, :1]
