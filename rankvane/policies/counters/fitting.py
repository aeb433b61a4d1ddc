"""Fit the prior to a sample of queries by penalised maximum likelihood (empirical Bayes).

Each document's own attraction is integrated out, which leaves a negative binomial. Unlike a ratio of totals,
a likelihood is not misled by a policy that shows the better documents more often and higher up.
"""

import numpy as np
import scipy

from rankvane.arrays import Flags, Floats, Ints, Records
from rankvane.policies.counters.positions import BAND_COUNT
from rankvane.policies.counters.posterior import attraction, exposure_of
from rankvane.policies.counters.prior import KNOT_COUNT, KNOT_WEIGHTS, RANK_COUNT, Prior
from rankvane.policies.counters.table import SETTLED, Table, is_witnessed, sole_people

# The parameters are three curves end to end (bias, means, strengths). Each is given in logarithms, as its
# first value and then its steps, so that "the mean only falls" is a plain bound.
# The slope on value comes last.
_SPLITS = [BAND_COUNT, BAND_COUNT + KNOT_COUNT]
_VALUE_SLOPES, _VALUE_SLOPE_VARIANCE = (-0.5, 2.0), 0.25**2
_STEPS = KNOT_COUNT - 1
_LEAST_FALL = 0.01
_BOUNDS = [
    *[(0.0, 0.0), *[(-2.0, 1.0)] * (BAND_COUNT - 1)],
    *[(-12.0, 0.0), *[(-1.5, -_LEAST_FALL)] * _STEPS],
    *[(-1.0, 3.5), *[(-0.5, 0.3)] * _STEPS],
    _VALUE_SLOPES,
]

# How many clicks the default rate of conversions per click is worth.
_PER_CLICK_STRENGTH = 10.0
_LEAST_STRENGTH = 0.7
# Impressions weigh next to nothing while no clicks arrive.
_LEAST_IMPRESSIONS = 0.1
# Means are taken this many standard errors high.
_HOPE = 2


def _precision(size: int, first: float, together: float, apart: float) -> Floats:
    """How far a curve may lie from its default: in its first value, in all its steps at once, and in each."""
    steps = np.linalg.inv(np.eye(size - 1) * apart**2 + together**2)
    return _diagonal(np.eye(1) / first**2, steps)


def _diagonal(*blocks: Floats) -> Floats:
    return np.block([[own if own is other else np.zeros((len(own), len(other))) for other in blocks] for own in blocks])


_MEANS_PRECISION = _precision(KNOT_COUNT, 1.5, 0.25, 0.2)
_PRECISION = _diagonal(
    _precision(BAND_COUNT, 1, 0.12, 0.15),
    _MEANS_PRECISION,
    _precision(KNOT_COUNT, 0.5, 0.05, 0.1),
    np.eye(1) / _VALUE_SLOPE_VARIANCE,
)


def fit_prior(table: Table, start: Prior) -> Prior:
    """Return the prior that best explains a table, or `start` if the table has no rewards."""
    queries = table.queries
    whole = ((queries["segment"] == 0) & (queries["phase"] == SETTLED) & _one_for_each_person(queries))[table.owners()]
    whole &= table.documents["shown"].sum(axis=1) > _LEAST_IMPRESSIONS
    # A rate that has changed says nothing of how good the caller's order is, and must not sway other queries.
    whole &= (table.documents["own_shape"] == 0) & (table.documents["doubt"] < 0.5)
    documents = table.documents[whole]
    if not documents["events"].any():
        return start
    # Where the order is never randomised, position and incoming rank are one thing and cannot be told apart.
    randomised = (queries["randomised"] > 0.5 * queries["searches"])[table.owners()[whole]]
    steps = _as_steps(start)
    if randomised.any():
        steps = _maximise(documents[randomised], steps, learn_bias=True)
    if not randomised.all():
        steps = _maximise(documents, steps, learn_bias=False)
    bias, means, strengths = (tuple(np.exp(curve).tolist()) for curve in _as_curves(steps))
    fitted = Prior(bias, means, strengths, value_slope=float(steps[-1]))
    per_click, conversion_slope = _events_per_click(documents, fitted)
    return Prior(bias, *_allow_for_doubt(documents, fitted), per_click, fitted.value_slope, conversion_slope)


def _one_for_each_person(queries: Records) -> Flags:
    """Mark all queries but those after the first that the same person alone has searched."""
    people = sole_people(queries)
    kept: Flags = is_witnessed(queries) | (people == 0)
    alone = np.flatnonzero(~kept)
    kept[alone[np.unique(people[alone], return_index=True)[1]]] = True
    return kept


def _as_steps(prior: Prior) -> Floats:
    curves = prior.bias, prior.means, prior.strengths
    return np.concatenate([np.diff(np.log(curve), prepend=0) for curve in curves] + [[prior.value_slope]])


def _as_curves(steps: Floats) -> list[Floats]:
    return [part.cumsum() for part in np.split(steps[:-1], _SPLITS)]


def _maximise(documents: Records, start: Floats, learn_bias: bool) -> Floats:
    shown = documents["shown"].astype(float)
    clicks_by_band = documents["clicked"].sum(axis=0, dtype=float)
    clicks = documents["events"][:, 0].astype(float)
    ranks = np.minimum(documents["rank"], RANK_COUNT - 1).astype(int)
    clicked, log_values = np.flatnonzero(clicks), documents["log_value"].astype(float)
    default, gammaln, digamma = _as_steps(Prior()), scipy.special.gammaln, scipy.special.digamma

    def by_knot(values: Floats, where: slice | Ints = slice(None)) -> Floats:
        by_rank = np.bincount(ranks[where], values, RANK_COUNT).astype(float)
        totals: Floats = by_rank @ KNOT_WEIGHTS
        return totals

    def cost(steps: Floats) -> tuple[float, Floats]:
        log_bias, log_means, log_strengths = _as_curves(steps)
        bias = np.exp(log_bias)
        strength = np.exp(KNOT_WEIGHTS @ log_strengths)[ranks]
        prior_rate = np.exp(KNOT_WEIGHTS @ (log_strengths - log_means))[ranks] * np.exp(steps[-1] * log_values)
        shape, rate = strength + clicks, prior_rate + shown @ bias
        log_rate, estimate = np.log(rate), shape / rate
        kept = strength * (np.log(prior_rate) - log_rate)
        likelihood = clicks_by_band @ log_bias + kept.sum() - clicks @ log_rate
        likelihood += (gammaln(shape[clicked]) - gammaln(strength[clicked])).sum()
        surprise = estimate * prior_rate - strength
        gained = strength[clicked] * (digamma(shape[clicked]) - digamma(strength[clicked]))
        slopes = (
            clicks_by_band - bias * (estimate @ shown),
            by_knot(surprise),
            by_knot(kept - surprise) + by_knot(gained, clicked),
        )
        gradient = np.concatenate([slope[::-1].cumsum()[::-1] for slope in slopes] + [[-surprise @ log_values]])
        pull = _PRECISION @ (steps - default)
        return (steps - default) @ pull / 2 - likelihood, pull - gradient

    bounds = list(_BOUNDS)
    if not learn_bias:
        bounds[:BAND_COUNT] = [(step, step) for step in start[:BAND_COUNT]]
    best: Floats = scipy.optimize.minimize(
        cost, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 60, "ftol": 1e-8}
    ).x
    return best


def _allow_for_doubt(documents: Records, prior: Prior) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Raise the means and weaken the strengths where the sample says little, so that such ranks do get tried."""
    ranks = np.minimum(documents["rank"], RANK_COUNT - 1)
    strength, expected = (
        prior.strength_by_rank[ranks],
        prior.mean_by_rank[ranks] * prior.for_value(documents["log_value"]) * exposure_of(prior, documents),
    )
    information = np.bincount(ranks, strength * expected / (strength + expected), RANK_COUNT)
    to_knots = np.tri(KNOT_COUNT)
    to_ranks = KNOT_WEIGHTS @ to_knots
    covariance = np.linalg.inv(_MEANS_PRECISION + (to_ranks.T * information) @ to_ranks)
    variance = np.diag(to_knots @ covariance @ to_knots.T)
    least_fall = _LEAST_FALL * np.arange(KNOT_COUNT)
    hopeful = (
        np.minimum.accumulate(np.minimum(np.log(prior.means) + _HOPE * np.sqrt(variance), 0) + least_fall) - least_fall
    )
    strengths = np.maximum(1 / (1 / np.array(prior.strengths) + variance), _LEAST_STRENGTH)
    return tuple(np.exp(hopeful).tolist()), tuple(strengths.tolist())


def _events_per_click(documents: Records, prior: Prior) -> tuple[tuple[float, ...], float]:
    """Return `Prior.per_click`, and the slope on value. Unless conversions say otherwise, both slopes add up to 1."""
    exposure, events, log_values = (
        exposure_of(prior, documents),
        documents["events"],
        documents["log_value"].astype(float),
    )
    level = prior.for_value(log_values)
    clicks = attraction(prior, documents["rank"], SETTLED, level, documents, exposure, events[:, 0])[0] * exposure
    conversions, slope = events[:, 1:].sum(axis=1), 1 - prior.value_slope
    if log_values.any() and conversions.any():

        def cost(candidate: float) -> float:
            fit = -candidate * (conversions @ log_values) - conversions.sum() * np.log(
                clicks @ np.exp(-candidate * log_values)
            )
            return float((candidate + prior.value_slope - 1) ** 2 / (2 * _VALUE_SLOPE_VARIANCE) - fit)

        slope = float(scipy.optimize.minimize_scalar(cost, bounds=(-1, 2)).x)
    imagined = _PER_CLICK_STRENGTH * np.array(Prior().per_click)
    rates = (events.sum(axis=0, dtype=float) + imagined) / (clicks @ np.exp(-slope * log_values) + _PER_CLICK_STRENGTH)
    return tuple(rates.tolist()), slope
