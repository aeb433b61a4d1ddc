"""From other queries' clicks to a prior for one query's documents."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Flags, Floats, Ints
from rankvane.policies.sharing.pool_keys import CLUSTER_COUNT, CLUSTERS, FIRST_RESULT, WORDS
from rankvane.policies.sharing.trust import SIGNAL_COUNT, SIGNALS_A_SOURCE, SOURCES, Trust

# The clicks, and the looks, below which a source says little.
_FEW = np.array([0.5, 0.1], np.float32)
# The variance of a rate between two queries of one cluster, as a share of its square.
_DIVERGENCE = 0.01
# A cluster is of use only if this share of its looks were at the query's own candidates.
_LEAST_OVERLAP = 0.6
# The correlation of ranks below which the caller orders a list against the way in which it orders other queries'.
_CONTRARY = -0.4
# How many clicks it takes to believe that a query as a whole is clicked more or less than the prior expects.
_LEVEL_STRENGTH = 20
MOST_LOG_LIFT = 5
# SciPy's would cost each worker a sixth of a second to load.
_log_gamma = np.vectorize(math.lgamma, otypes=[float])


class Evidence(NamedTuple):
    """What the pools hold for some queries. The first axis is by query, and documents are padded with zeros."""

    others: Floats
    """By pool and document: the other queries' clicks, and their looks."""
    totals: Floats
    """By cluster: the other queries' searches, and their looks at any document."""
    own_clicks: Floats
    """By document, as are the next two."""
    own_looks: Floats
    usual_ranks: Ints
    word_counts: Floats
    real: Flags
    """Which documents are not padding."""
    witnessed: Flags
    """Which queries two people have searched."""
    log_ranks: Floats
    """By document: the mean logarithm of its incoming rank under other queries."""

    def kinds(self, means: Floats) -> Ints:
        """Return each query's kind: see `trust`. `means` are the rates that the documents' ranks lead one to expect."""
        known, shown = self.others[:, WORDS, :, 1].any(axis=2).sum(axis=1), self.others[:, -1:, :, 1] > 0
        ranks = np.concatenate([-np.log(means)[:, None], self.log_ranks[:, None]], axis=1) * shown
        ranks -= ranks.sum(axis=2, keepdims=True) / np.maximum(shown.sum(axis=2, keepdims=True), 1) * shown
        products = ranks @ ranks.swapaxes(1, 2)
        contrary = products[:, 0, 1] < _CONTRARY * np.sqrt(products[:, 0, 0] * products[:, 1, 1]) - 1e-3
        kinds: Ints = (known > 0) * (1 + (known == self.word_counts)) + 3 * self.witnessed + 6 * contrary
        return kinds

    def signals(self, means: Floats) -> Floats:
        """Return what each source says of each document. `means` are the rates that their ranks lead one to expect.

        A source gives its clicks against the expected ones, its clicks, and its looks. The last can count against
        a document: one that is shown for many queries may be a good answer to none.
        """
        sums = np.empty((*means.shape, len(SOURCES), 2), np.float32)
        sums[:, :, 0], sums[:, :, 2] = self.others[:, -1], self.others[:, FIRST_RESULT]
        sums[:, :, 1] = self.others[:, WORDS].sum(axis=1) / np.maximum(self.word_counts, 1)[:, None, None]
        signals = np.empty((*means.shape, len(SOURCES), SIGNALS_A_SOURCE), np.float32)
        signals[..., 1:] = np.log1p(sums / _FEW)
        signals[..., 0] = signals[..., 1] - np.log1p(sums[..., 1] * (means / _FEW[0])[..., None])
        return signals.reshape(*means.shape, SIGNAL_COUNT)

    def usable_clusters(self) -> Flags:
        """Say which clusters have other queries, with much the same candidates."""
        looks = self.others[:, CLUSTERS, :, 1].sum(axis=2)
        usable: Flags = looks > _LEAST_OVERLAP * self.totals[..., 1]
        return usable


class SharedPrior(NamedTuple):
    """A gamma prior for each document, and how it came about."""

    mean: Floats
    strength: Floats
    unpooled: Floats
    """The share of it that does not rest on a cluster's clicks."""
    log_lifts: Floats
    """By source, in the last axis: what it adds to the logarithm of the mean."""
    support: Floats
    """By query and cluster: the log Bayes factor for being alike, or minus infinity."""
    alike: Floats
    """By query and cluster: the chance that the query behaves as that one does."""


def shared_prior(evidence: Evidence, trust: Trust, means: Floats, strengths: Floats) -> SharedPrior:
    """Move the prior of each rank by the plain pools, then mix it with each cluster's posterior."""
    kinds = evidence.kinds(means)
    weighed = evidence.signals(means) * trust.signal_weights[kinds, None]
    by_source = weighed.reshape(*means.shape, len(SOURCES), SIGNALS_A_SOURCE) @ np.ones(SIGNALS_A_SOURCE, np.float32)
    log_lifts = _within_list(by_source.clip(-MOST_LOG_LIFT, MOST_LOG_LIFT), means * evidence.real)
    means, usable = np.minimum(means * np.exp(log_lifts.sum(axis=-1)), np.maximum(means, 1)), evidence.usable_clusters()
    support = np.full(usable.shape, -np.inf, np.float32)
    prior = SharedPrior(means, strengths.copy(), np.ones_like(means), log_lifts, support, np.zeros_like(support))
    if len(rows := np.flatnonzero(usable.any(axis=1))):
        _mix_clusters(prior, rows, evidence, usable[rows], partial(trust.chances, kinds=kinds[rows]))
    return prior


def _within_list(log_lifts: Floats, expected: Floats) -> Floats:
    """Shift the sources that say anything, so that each list is expected to get as many clicks as without them.

    How many there are in all is for the query's level to say.
    """
    lifted = (expected * np.expm1(log_lifts.sum(axis=-1))).sum(axis=1) / (expected.sum(axis=1) + 1e-30)
    sizes = abs(log_lifts).sum(axis=1)
    shifts = np.log1p(lifted.clip(-0.999))[:, None] * sizes / (sizes.sum(axis=1, keepdims=True) + 1e-30)
    shifted: Floats = log_lifts - shifts[:, None]
    return shifted


def _mix_clusters(
    prior: SharedPrior, rows: Ints, evidence: Evidence, usable: Flags, chances_of: Callable[[Floats], Floats]
) -> None:
    """Replace the prior of these rows by a mixture over the clusters, weighed by the queries' own clicks."""
    # The first hypothesis, with no clicks pooled, is that the query is like no other.
    pooled = np.zeros((len(rows), 1 + CLUSTER_COUNT, *evidence.others.shape[2:]))
    pooled[:, 1:] = evidence.others[rows, CLUSTERS]
    prior_rate = (prior.strength[rows] / prior.mean[rows])[:, None]
    shape, rate = prior.strength[rows, None] + pooled[..., 0], prior_rate + pooled[..., 1]
    means, unpooled = shape / rate, prior_rate / rate
    shape = 1 / (1 / shape + _DIVERGENCE * (1 - unpooled))
    # Alone it has a level of its own, so a cluster earns nothing by knowing only how much it is clicked in all.
    clicks, looks, levelled = evidence.own_clicks[rows, None], evidence.own_looks[rows, None], means.copy()
    say = shape[:, :1] / (shape[:, :1] + means[:, :1] * looks)
    observed, expected = ((say * each).sum(axis=2, keepdims=True) for each in (clicks, means[:, :1] * looks))
    levelled[:, :1] *= (_LEVEL_STRENGTH + observed) / (_LEVEL_STRENGTH + expected)
    fits = _log_likelihoods(levelled, shape, clicks, looks).sum(axis=2)
    prior.support[rows] = support = np.where(usable, fits[:, 1:] - fits[:, :1], -np.inf)
    chances = chances_of(support)
    prior.alike[rows], chances = chances[:, 1:], chances[..., None]
    prior.mean[rows] = mean = (chances * means).sum(axis=1)
    prior.strength[rows] = 1 / ((chances * means**2 * (1 + 1 / shape)).sum(axis=1) / mean**2 - 1)
    prior.unpooled[rows] = (chances * unpooled).sum(axis=1)


def _log_likelihoods(means: Floats, shapes: Floats, clicks: Floats, looks: Floats) -> Floats:
    """Return the negative binomial's log likelihood of the clicks, less what does not depend on the prior."""
    share, clicked = means / shapes, np.broadcast_to(clicks > 0, shapes.shape)
    fits: Floats = clicks * np.log(share) - (shapes + clicks) * np.log1p(share * looks)
    fits[clicked] += _log_gamma((shapes + clicks)[clicked]) - _log_gamma(shapes[clicked])
    return fits
