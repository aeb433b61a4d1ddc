"""The candidates of some queries side by side, shown or not, and how their evidence adds up to each query's."""

import numpy as np

from rankvane.arrays import Flags, Floats, Ints, Records
from rankvane.policies.counters.table import DOCUMENT, Table

# It stands for zero under a logarithm.
TINY = 1e-300


class Candidates:
    """A table's documents. Before each query's comes a blank one, for all its candidates that were never shown."""

    def __init__(self, table: Table) -> None:
        sizes = table.queries["documents"].astype(int)
        self._firsts: Ints = (sizes + 1).cumsum() - sizes - 1
        self.owners: Ints = np.arange(len(sizes)).repeat(sizes + 1)
        self.shown: Flags = np.ones(len(self.owners), bool)
        self.shown[self._firsts] = False
        self.documents: Records = np.zeros(len(self.owners), DOCUMENT)
        self.documents[self.shown], self.documents["rank"][self._firsts] = table.documents, sizes

        # A document that has not been a candidate since a period began cannot be tried, and is not asked about.
        # One that has a row only for its hint must have been in the latest list.
        seen_s = self.documents["seen_at"].astype(int)[:, None]
        latest_s, starts_s = self.highest(seen_s)[self.owners], table.queries["starts_ms"][self.owners] // 1000
        listed = (seen_s == latest_s) | ((seen_s >= starts_s) & (self.documents["impressions"][:, None] > 0))
        self.hints: Floats = self.documents["hint"][:, None].astype(float) * listed
        self.counts: Floats = (listed & self.shown[:, None]).astype(float)
        """By period: how many candidates each row stands for."""
        self.counts[self._firsts] = np.maximum(table.queries["widest"][:, None].round() - self.total(self.counts), 0)

    def total(self, values: Floats) -> Floats:
        totals: Floats = np.add.reduceat(values, self._firsts)
        return totals

    def highest(self, values: Records) -> Records:
        highest: Records = np.maximum.reduceat(values, self._firsts)
        return highest

    def one_of(self, fits: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Return the log Bayes factor for a change in exactly one candidate, and the chance that it is each."""
        weighed = fits + np.log((weights + TINY) / self.total(weights * self.counts + 1e-30)[self.owners])
        total = np.logaddexp.reduceat(weighed + np.log(self.counts + TINY), self._firsts)
        return total, np.exp(np.minimum(weighed - total[self.owners], 0)) * (weights > 0)

    def each_of(self, fits: Floats, shares: Floats) -> tuple[Floats, Floats]:
        """Return the same for a change in which each candidate takes part with its own chance."""
        changed = np.where(shares > 0, fits, 0) + np.log(shares + TINY)
        either = np.logaddexp(changed, np.log(1 - shares + TINY))
        return self.total(either), np.exp(changed - either)
