"""From counters to beliefs: a gamma prior for each incoming rank, updated by Poisson clicks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Floats, Ints, Records
from rankvane.policies.counters.prior import Prior
from rankvane.policies.counters.table import Table

# How many conversions the surface's rate of conversions per click is worth for one document.
CONVERSION_STRENGTH = 2.0
CONVERSION_DIVERGENCE = 0.1
# How many clicks it takes to believe that a query as a whole is clicked more or less than others.
LEVEL_STRENGTH = 15.0


# What other queries do to a document's prior: the factors of its mean and of its strength, and `SharedPrior.unpooled`.
ADJUSTMENT = np.dtype([("lift", "<f4"), ("firmness", "<f4"), ("unpooled", "<f4")])


class Estimate(NamedTuple):
    """A posterior for each document."""

    mean: Floats
    """Of the reward of a look."""
    stddev: Floats
    """As a share of the mean."""
    per_click: Floats | float
    rate: Floats
    """The click rate at the first position, with its gamma `shape`."""
    shape: Floats
    prior_share: Floats
    """How much of the rate rests on no clicks, neither the query's nor its cluster's. See `rescaled`."""


class Counts(NamedTuple):
    """The looks and events of some documents, in a query or in one of its segments."""

    exposure: Floats
    events: Floats
    divergence: Floats | None = None
    """For a segment: see `segments`."""

    def without(self, part: "Counts") -> "Counts":
        return Counts(np.maximum(self.exposure - part.exposure, 0), np.maximum(self.events - part.events, 0))


def attraction(
    prior: Prior, ranks: Ints, phase: Ints | int, level: Floats, documents: Records, exposure: Floats, clicks: Floats
) -> tuple[Floats, Floats]:
    """Return the mean and the gamma shape of the click rate at the first position."""
    mean, strength = prior.expect(ranks, phase)
    return _updated(*_unless_changed(documents, mean * level, strength), None, exposure, clicks)


def stored_attraction(
    prior: Prior, documents: Records, queries: Records, counts: tuple[Floats, Floats] | None = None
) -> tuple[Floats, Floats]:
    """Return `attraction` for DOCUMENT records at their usual ranks and values, given their queries' records.

    `counts` are looks and clicks to use in place of all of theirs.
    """
    level = queries["level"] * prior.for_value(documents["log_value"])
    counts = counts or (exposure_of(prior, documents), documents["events"][..., 0])
    return attraction(prior, documents["rank"], queries["phase"], level, documents, *counts)


def _unless_changed(
    documents: Records, mean: Floats, strength: Floats, share: Floats | float = 1
) -> tuple[Floats, Floats]:
    """Return this prior, with a share of it replaced for documents that have had their own since a change."""
    own = (documents["own_shape"] > 0) * np.asarray(share, np.float32)
    return mean + own * (documents["own_rate"] - mean), strength + own * (documents["own_shape"] - strength)


def _updated(
    mean: Floats | float, shape: Floats | float, divergence: Floats | None, exposure: Floats, count: Floats
) -> tuple[Floats, Floats]:
    strength = shape if divergence is None else 1 / (1 / shape + divergence)
    return (strength + count) / (strength / mean + exposure), strength + count


def rescaled(factor: Floats, prior_share: Floats) -> Floats:
    """Return what a posterior's mean is multiplied by, when that of its prior is multiplied by `factor`."""
    return factor / (prior_share + factor * (1 - prior_share))


def estimate(
    prior: Prior,
    weights: Sequence[float],
    ranks: Ints,
    queries: Records,
    documents: Records,
    layers: Sequence[Counts],
    adjustments: Records,
    log_values: Floats | None = None,
    inherited: Floats | float = 1,
) -> Estimate:
    """Return the posterior of each document.

    Each layer of counts takes the posterior of the one before as its prior: the query, then the segment. The first
    prior is that of the rank, with the ADJUSTMENT records applied, and multiplied by `inherited`.
    """
    (rate, shape), prior_share = prior.expect(ranks, queries["phase"]), adjustments["unpooled"]
    rate = rate * adjustments["lift"] * rescaled(queries["level"], prior_share) * inherited
    shape = shape * adjustments["firmness"]
    per_value: Floats | float = 1
    if log_values is not None:
        rate, per_value = rate * prior.for_value(log_values), np.exp(-prior.conversion_value_slope * log_values)
    if queries["changed_ms"].any():
        # A cluster that the query still behaves like knows the new rates.
        rate, shape = _unless_changed(documents, rate, shape, prior_share)
        prior_share = prior_share * (documents["own_shape"] == 0)
    rates = []
    for exposure, events, divergence in layers:
        rate, shape = _updated(rate, shape, divergence, exposure, events[..., 0])
        prior_share = prior_share * (1 - exposure * rate / shape)
        rates.append(rate)
    per_click: Floats | float = weights[0]
    variance: Floats | float = 0.0
    for slot, weight in enumerate(weights):
        if slot and weight:
            conversion: tuple[Floats | float, Floats | float] = prior.per_click[slot] * per_value, CONVERSION_STRENGTH
            for (exposure, events, divergence), clicked in zip(layers, rates, strict=True):
                # Segments that click alike may still buy differently.
                apart = None if divergence is None else divergence + CONVERSION_DIVERGENCE * (divergence > 0)
                conversion = _updated(*conversion, apart, clicked * exposure, events[..., slot])
            part = weight * conversion[0]
            per_click, variance = per_click + part, variance + part * part / conversion[1]
    variance = 1 / shape + variance / per_click**2
    if log_values is not None:
        # A dear result is clicked so seldom that trying it teaches little, so it is tried less.
        variance = variance * np.minimum(prior.for_value(log_values), 1)
    return Estimate(rate * per_click, np.sqrt(variance), per_click, rate, shape, np.maximum(prior_share, 0))


def exposure_of(prior: Prior, documents: Records) -> Floats:
    """Return how many times each document has been looked at."""
    exposure: Floats = documents["shown"] @ prior.bias_by_band
    return exposure


def query_levels(prior: Prior, table: Table) -> Floats:
    """Return how much each query is clicked against what the prior expects of its documents.

    Without this, a query that is seldom clicked at all would keep trading its shown results for unshown ones.
    """
    documents, owners, count = table.documents, table.owners(), len(table.queries)
    mean, strength = prior.expect(documents["rank"], table.queries["phase"][owners])
    expected = mean * prior.for_value(documents["log_value"]) * exposure_of(prior, documents)
    # However often one document is shown, it remains a single sample of its query's level.
    say = strength / (strength + expected) * (documents["own_shape"] == 0)
    observed = np.bincount(owners, say * documents["events"][:, 0], count)
    levels: Floats = (LEVEL_STRENGTH + observed) / (LEVEL_STRENGTH + np.bincount(owners, say * expected, count))
    return levels
