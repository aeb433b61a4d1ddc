"""Whether a query's recent clicks came from the same rates as its former ones, as a Bayes factor."""

from typing import NamedTuple

import numpy as np
import scipy

from rankvane.arrays import Floats, Ints, locate
from rankvane.policies.counters.posterior import attraction, exposure_of
from rankvane.policies.counters.prior import Prior
from rankvane.policies.counters.table import Table

# However well a rate is known, it may wander by about an eighth and mean the same.
_SUREST_SHAPE = 70.0
_CHANGED_SHAPE = 2.0
_CHANGED_SHARE = 0.8
# A changed rate is expected this far along from the former one to the query's typical one.
_TO_TYPICAL = 0.8


class Comparison(NamedTuple):
    """One item for each document that was shown recently."""

    owners: Ints
    exposure: Floats
    clicks: Floats
    mean: Floats
    """Its former rate, and the gamma shape of that."""
    shape: Floats
    typical: Floats
    """The mean former rate of its query's documents."""
    queries: int

    def by_query(self, values: Floats) -> Floats:
        return np.bincount(self.owners, values, self.queries).astype(float)

    @property
    def expected(self) -> Floats:
        return self.mean * self.exposure

    def evidence(self, least: Floats | float = 1.0, most: Floats | float = 1.0) -> Floats:
        """Return the log odds of a change for each query.

        A query's clicks may all be scaled by anything from `least` to `most` without that counting as one.
        """
        level = (self.by_query(self.clicks) + 1) / (self.by_query(self.expected) + 1)
        level = np.clip(level, least, most)[self.owners]
        changed = self.mean + _TO_TYPICAL * (self.typical - self.mean)
        odds = self._fit(changed, _CHANGED_SHAPE) - self._fit(self.mean * level, self.shape)
        return self.by_query(np.logaddexp(odds + np.log(_CHANGED_SHARE), np.log(1 - _CHANGED_SHARE)))

    def _fit(self, mean: Floats, shape: Floats | float) -> Floats:
        """The negative binomial's log likelihood, less what does not depend on the rate."""
        rate, total = shape / np.maximum(mean, 1e-9), shape + self.clicks
        fit: Floats = (
            scipy.special.gammaln(total)
            - scipy.special.gammaln(shape)
            + shape * np.log(rate)
            - total * np.log(rate + self.exposure)
        )
        return fit


def compare(prior: Prior, former: Table, recent: Table) -> Comparison:
    """Set recent counts beside former rates. Both tables have the same queries, under the same keys."""
    exposure = exposure_of(prior, recent.documents).astype(float)
    shown = exposure > 1e-3
    documents, owners = recent.documents[shown], recent.owners()[shown]
    rows = locate(former.documents["key"], documents["key"])
    # The zero comes last, where the -1 of a document that is not found points.
    before = (
        np.append(exposure_of(prior, former.documents), 0)[rows],
        np.append(former.documents["events"][:, 0], 0)[rows],
    )
    level, phase = former.queries["level"][owners], former.queries["phase"][owners]
    mean, shape = attraction(prior, documents["rank"], phase, level * prior.for_value(documents["log_value"]), *before)
    widest = np.clip(recent.queries["widest"], 1, len(prior.mean_by_rank)).round().astype(int)
    typical = (prior.mean_by_rank.cumsum()[widest - 1] / widest)[owners] * level
    return Comparison(
        owners,
        exposure[shown],
        documents["events"][:, 0].astype(float),
        mean.astype(float),
        1 / (1 / shape.astype(float) + 1 / _SUREST_SHAPE),
        typical,
        len(recent.queries),
    )
