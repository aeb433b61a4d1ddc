"""Fit a surface's trust in each source to a sample of its queries, by penalised negative binomial likelihood.

A query's signals leave out its own clicks, so a source earns weight only by predicting queries that it has not seen.
"""

from typing import NamedTuple

import numpy as np
import scipy

from rankvane.arrays import Flags, Floats, Ints
from rankvane.policies.rankers.table import FeatureTable
from rankvane.policies.sharing.features import RANK
from rankvane.policies.sharing.pool_keys import CLUSTER_COUNT
from rankvane.policies.sharing.trust import KIND_COUNT, SOURCES, Trust

_SIGNAL_VARIANCES = np.tile([0.25, 0.1, 0.05], len(SOURCES)) ** 2
_FREE_VARIANCE = 0.3**2
_LEAST_VARIANCE, _FIRST_VARIANCE, _MOST_VARIANCE = 1e-6, 0.03**2, 0.3**2
_NEWTON_STEPS, _LONGEST_STEP = 6, 1.0
_SCALE_VARIANCE, _MOST_SCALE = 0.4**2, 1.5
_CLUSTER_VARIANCE, _KIND_VARIANCE = 2.0**2, 1.0**2


class Sample(NamedTuple):
    """Documents of many queries. All but the last two have a row for each document."""

    queries: Ints
    clicks: Floats
    looks: Floats
    means: Floats
    strengths: Floats
    signals: Floats
    features: FeatureTable
    support: Floats
    """For each query: see `SharedPrior`."""
    kinds: Ints


def fit_trust(sample: Sample) -> Trust:
    """Return the trust that best explains the sample's clicks."""
    count, (names, values) = len(_SIGNAL_VARIANCES), sample.features
    if not (sample.signals.any() or values.any()):
        return Trust()
    # Lists that have signals, or features, may be clicked more or less than others. That is no merit of either.
    levels = [np.bincount(sample.queries, each.any(axis=1))[sample.queries] > 0 for each in (sample.signals, values)]
    inputs = np.column_stack([sample.signals, *levels, values]).astype(np.float32)
    shrunk = np.array([False] * (count + len(levels)) + [name != RANK for name in names])
    centre, variances = np.zeros(len(shrunk)), np.where(shrunk, _FIRST_VARIANCE, _FREE_VARIANCE)
    centre[:count], variances[:count] = Trust().signals, _SIGNAL_VARIANCES
    weights, covariance = _fit_weights(sample, inputs, centre, variances, shrunk)
    # The odds that signals count at all are the prior's density at zero over the posterior's (Dickey 1971).
    log_odds = _log_density_at_zero(centre[:count], np.diag(_SIGNAL_VARIANCES))
    log_odds -= _log_density_at_zero(weights[:count], covariance[:count, :count])
    by_signal, by_feature = weights[:count] * scipy.special.expit(log_odds), weights[count + len(levels) :]
    cluster_log_odds, kind_log_odds = _fit_log_odds(sample.support, sample.kinds)
    return Trust(
        tuple(by_signal.tolist()),
        tuple(cluster_log_odds.tolist()),
        tuple(_fit_scales(sample._replace(means=sample.means * np.exp(values @ by_feature)), by_signal).tolist()),
        tuple(kind_log_odds.tolist()),
        dict(zip(names, by_feature.tolist(), strict=True)),
    )


def _fit_scales(sample: Sample, by_signal: Floats) -> Floats:
    """Find how much of what the signals say holds for each kind of query, which may be nothing."""
    lifts, expected = sample.signals @ by_signal, sample.means * sample.looks
    lifts -= (np.bincount(sample.queries, lifts * expected) / np.bincount(sample.queries, expected))[sample.queries]
    of_kind = np.eye(KIND_COUNT, dtype=np.float32)[sample.kinds[sample.queries]]
    inputs = np.column_stack([of_kind * lifts.astype(np.float32)[:, None], of_kind])
    centre, variances = (
        np.append(Trust().kind_scales, np.zeros(KIND_COUNT)),
        np.repeat([_SCALE_VARIANCE, 1], KIND_COUNT),
    )
    scales: Floats = _fit_weights(sample, inputs, centre, variances, np.zeros(len(centre), bool))[0][:KIND_COUNT]
    return scales.clip(0, _MOST_SCALE)


def _log_density_at_zero(mean: Floats, covariance: Floats) -> float:
    return -float(mean @ np.linalg.solve(covariance, mean) + np.linalg.slogdet(covariance)[1]) / 2


def _fit_weights(
    sample: Sample, inputs: Floats, centre: Floats, variances: Floats, shrunk: Flags
) -> tuple[Floats, Floats]:
    """Take Newton's steps from a normal prior. The `shrunk` weights share one variance, which is fitted too."""
    weights, strengths = centre.copy(), sample.strengths
    for _ in range(_NEWTON_STEPS):
        expected = sample.means * sample.looks * np.exp(inputs @ weights.astype(np.float32))
        say = strengths / (strengths + expected)
        curvature = (say * expected * (strengths + sample.clicks) / (strengths + expected)).astype(np.float32)
        covariance = np.linalg.inv((inputs.T * curvature) @ inputs + np.diag(1 / variances))
        slopes = (say * (sample.clicks - expected)).astype(np.float32) @ inputs
        move = covariance @ (slopes - (weights - centre) / variances)
        weights += move / max(np.sqrt(np.mean((inputs @ move.astype(np.float32)) ** 2)) / _LONGEST_STEP, 1)
        # MacKay's update, under which features that predict nothing are shrunk to nothing.
        determined = max((1 - np.diag(covariance) / variances)[shrunk].sum(), 1e-9)
        variances[shrunk] = np.clip((weights[shrunk] ** 2).sum() / determined, _LEAST_VARIANCE, _MOST_VARIANCE)
    return weights, covariance


def _fit_log_odds(support: Floats, kinds: Ints) -> list[Floats]:
    """Return the likeliest `Trust.cluster_log_odds` and `Trust.kind_log_odds`."""
    tested, default = np.isfinite(support).any(axis=1), np.append(Trust().cluster_log_odds, Trust().kind_log_odds)
    support, kinds = support[tested], kinds[tested]
    usable = np.where(np.isfinite(support), 0, -np.inf)
    variances = np.repeat([_CLUSTER_VARIANCE, _KIND_VARIANCE], [CLUSTER_COUNT, KIND_COUNT])

    def cost(log_odds: Floats) -> tuple[float, Floats]:
        own = log_odds[:CLUSTER_COUNT] + log_odds[CLUSTER_COUNT:][kinds, None]
        after, before = (
            np.logaddexp.reduce(own + each, axis=1, initial=0, keepdims=True) for each in (support, usable)
        )
        surprise, pull = np.exp(own + support - after) - np.exp(own + usable - before), (log_odds - default) / variances
        slopes = np.append(surprise.sum(axis=0), np.bincount(kinds, surprise.sum(axis=1), KIND_COUNT))
        return (log_odds - default) @ pull / 2 - (after - before).sum(), pull - slopes

    best = scipy.optimize.minimize(cost, default, jac=True, method="L-BFGS-B", options={"ftol": 1e-5}).x
    return np.split(best, [CLUSTER_COUNT])
