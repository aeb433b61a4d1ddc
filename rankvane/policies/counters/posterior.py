"""From counters to beliefs: a gamma prior for each incoming rank, updated by Poisson clicks."""

from collections.abc import Sequence

import numpy as np

from rankvane.arrays import Floats, Ints, Records
from rankvane.policies.counters.prior import Prior
from rankvane.policies.counters.table import Table

# How many conversions the surface's rate of conversions per click is worth for one document.
CONVERSION_STRENGTH = 2.0
# How many clicks it takes to believe that a query as a whole is clicked more or less than others.
LEVEL_STRENGTH = 15.0


def attraction(prior: Prior, ranks: Ints, level: Floats, exposure: Floats, clicks: Floats) -> tuple[Floats, Floats]:
    """The mean and the gamma shape of the click rate at the first position."""
    strength = prior.strength_by_rank.take(ranks, mode="clip")
    expected = prior.mean_by_rank.take(ranks, mode="clip") * level
    shape = strength + clicks
    return shape / (strength / expected + exposure), shape


def reward(
    prior: Prior, weights: Sequence[float], clicked: tuple[Floats, Floats], exposure: Floats, events: Floats
) -> tuple[Floats, Floats]:
    """The mean of the weighted sum of event rates, and its standard deviation as a share of that mean."""
    click_rate, click_shape = clicked
    per_click: Floats | float = weights[0]
    variance: Floats | float = 0.0
    for slot, weight in enumerate(weights):
        if slot and weight:
            shape = CONVERSION_STRENGTH + events[..., slot]
            part = weight * shape / (CONVERSION_STRENGTH / prior.per_click[slot] + click_rate * exposure)
            per_click = per_click + part
            variance = variance + part * part / shape
    return click_rate * per_click, np.sqrt(1 / click_shape + variance / per_click**2)


def exposure_of(prior: Prior, documents: Records) -> Floats:
    """How many times each document has been looked at."""
    exposure: Floats = documents["shown"] @ prior.bias_by_band
    return exposure


def query_levels(prior: Prior, table: Table) -> Floats:
    """How much each query is clicked against what the prior expects of its documents.

    Without this, a query that is seldom clicked at all would keep trading its shown results for unshown ones.
    """
    documents, owners, count = table.documents, table.owners(), len(table.queries)
    strength = prior.strength_by_rank.take(documents["rank"], mode="clip")
    expected = prior.mean_by_rank.take(documents["rank"], mode="clip") * exposure_of(prior, documents)
    # However often one document is shown, it remains a single sample of its query's level.
    say = strength / (strength + expected)
    observed = np.bincount(owners, say * documents["events"][:, 0], count)
    return (LEVEL_STRENGTH + observed) / (LEVEL_STRENGTH + np.bincount(owners, say * expected, count))
