"""Whether a query's click rates have changed lately, when, and for which results: Bayesian change-point detection.

The hypotheses are no change; a change at the start of one of the query's periods, of one of several kinds; and a
change of level there, which scales all rates alike and leaves the order as it is. Each is weighed by its prior odds
and by how well it predicts the clicks since.
"""

from typing import NamedTuple

import numpy as np
import scipy

from rankvane.arrays import Flags, Floats
from rankvane.event_detector.candidates import TINY, Candidates
from rankvane.event_detector.hazard import TESTING_ODDS
from rankvane.policies.counters.periods import ANY_CHANGE, CLICKS, FOLLOWED_MS, HINTED_CHANGE, LOOKS, since
from rankvane.policies.counters.posterior import stored_attraction
from rankvane.policies.counters.prior import Prior
from rankvane.policies.counters.table import Table

# How a rate can change: it falls, it passes the best, it is drawn afresh with most others, or it takes its hint.
FALL, RISE, REDRAW, HINT = range(4)
# Their gamma priors. A fall's mean is a share of the former rate, and a rise's and a redraw's are of the best one.
_LOWER, _HIGHER = 0.35, 1.9
_LOOSE, _FIRM = 1.0, 8.0
_SHAPES = np.array([_LOOSE, _FIRM, _LOOSE, _FIRM])[:, None, None]
_REDRAWN_SHARE = 0.8
# However well a rate is known, it may wander by about an eighth and mean the same.
_SUREST_SHAPE = 70.0
_LEVEL_SHAPE = 2.0
# A fall, a rise, both, and a new meaning are equally likely. A change of level is as likely as any one of them.
_LOG_KIND = np.log(1 / 4)
# The prior of an explanation that was fitted to the clicks: a rate of its own, or a share of robots.
_FITTED = 0.1
_MATURE_CLICKS = 100


class Evidence(NamedTuple):
    """What the clicks say. Unless noted, arrays have a row for each query and a column for each period."""

    likelihoods: Floats
    """The log Bayes factor for a change at the period's start."""
    chances: Floats
    """The posterior of that."""
    new_meanings: Floats
    """One for each query: the posterior of a change in which most of its rates were drawn afresh."""
    level_chances: Floats
    """The posterior of a change of level at the period's start. `levels` has its size."""
    levels: Floats
    former: Floats
    """By document: its rate before the period."""
    priors: Floats
    """By document: the mean and the shape of its prior for the way in which it has most likely changed."""
    doubts: Floats
    """By document: its DOUBT_FIELDS."""
    unshown_doubts: Floats
    """By query: the same for a candidate that has never been shown."""


class _Split(NamedTuple):
    """Each candidate's posterior before the start of each period, and its counts since."""

    former: Floats
    shape: Floats
    looks_before: Floats
    clicks_before: Floats
    clicks: Floats
    looks: Floats
    """With those that were put down to robots for want of clicks. If the query has changed, they were people's."""
    people_looks: Floats
    log_crowd: Floats
    """By query: the log likelihood that the clicks gain from those added looks."""


def weigh(prior: Prior, table: Table, arrived: Floats, hazard_rate: float) -> Evidence:
    """Weigh the hypotheses. `arrived` is the share of each period's clicks that has surely come by now."""
    candidates = Candidates(table)
    split, owners, total = _split(prior, table, candidates, arrived), candidates.owners, candidates.total
    former, clicks, looks = split.former, split.clicks, split.looks
    levels = (_LEVEL_SHAPE + total(clicks)) / (_LEVEL_SHAPE + total(split.people_looks * former))
    unchanged, diluted, levelled = _fit(
        np.array([former, former, former * levels[owners]]),
        split.shape,
        np.array([looks, split.people_looks, split.people_looks]),
        clicks,
    )
    # Laplace's approximation charges for the fitted level.
    width = _LEVEL_SHAPE * (1 / (_LEVEL_SHAPE + total(clicks)) + 1 / _SUREST_SHAPE)
    level_fits = total(levelled - diluted) + _LEVEL_SHAPE * (np.log(levels) - levels + 1) + np.log(width) / 2
    robots = np.logaddexp(np.log(_FITTED) + total(diluted - unchanged) - split.log_crowd, np.log(1 - _FITTED))

    stored = table.queries["odds"].astype(float)
    # In a young query a new leader is ordinary learning, unless a change is under test.
    mature = (total(split.clicks_before) >= _MATURE_CLICKS) | (stored[..., ANY_CHANGE] >= TESTING_ODDS)
    means, (fall, rise, redraw, hint), parts = _ways(prior, candidates, split, unchanged, mature[owners])
    odds = stored[..., ANY_CHANGE] + hazard_rate * stored[..., FOLLOWED_MS]
    hinted_odds = stored[..., HINTED_CHANGE] * (candidates.highest(candidates.hints) > 0)
    log_odds, log_kind = np.log(odds + hinted_odds + TINY), np.log(odds + TINY) + _LOG_KIND
    changes = np.array(
        [*(log_kind + each for each in (fall, rise, fall + rise, redraw)), np.log(hinted_odds + TINY) + hint]
    )
    changes -= robots
    # A start with no odds at all is no hypothesis, however well it fits.
    hypotheses = np.where(odds + hinted_odds > 0, [*changes, level_fits + _LOG_KIND + log_odds], -np.inf)
    # A change competes only with those of level since its own start. An earlier one must not hide all that follow.
    levels_since = np.logaddexp.accumulate(hypotheses[-1, :, ::-1], axis=1)[:, ::-1]
    fell, rose, both, redrawn, hinted = posterior = _normalised(hypotheses[:-1] - np.logaddexp(levels_since, 0))

    parts *= np.array([fell + both, rose + both, redrawn, hinted])[:, owners]
    chances, doubts = posterior.sum(axis=0), _mixed(parts, _SHAPES + clicks, _SHAPES / means + looks)
    way, shown = parts.sum(axis=2).argmax(axis=0), candidates.shown
    priors = np.column_stack([means[way, np.arange(len(owners)), chances.argmax(axis=1)[owners]], _SHAPES[way, 0]])
    return Evidence(
        np.logaddexp.reduce(changes) - log_odds,
        chances,
        redrawn.sum(axis=1),
        _normalised(hypotheses)[-1],
        levels,
        former[shown],
        priors[shown],
        doubts[shown],
        doubts[~shown],
    )


def _normalised(log_odds: Floats) -> Floats:
    """Turn log odds against no change, by hypothesis, query and period, into chances."""
    chances: Floats = np.exp(log_odds - np.logaddexp(np.logaddexp.reduce(log_odds, axis=(0, 2)), 0)[:, None])
    return chances


def _split(prior: Prior, table: Table, candidates: Candidates, arrived: Floats) -> _Split:
    documents, owners, total = candidates.documents, candidates.owners, candidates.total
    looks, clicks = (documents["recent"][..., column].astype(float) for column in (LOOKS, CLICKS))
    before = looks.cumsum(axis=1) - looks, clicks.cumsum(axis=1) - clicks
    former, shape = stored_attraction(
        prior, documents[:, None], table.queries[["phase", "level"]][owners, None], before
    )
    crowd = 1 + table.queries["robot_looks"] / (total(looks) + 1e-9)
    # A period whose clicks may be on their way is taken to agree with the former rates, as far as it can.
    looks *= np.clip(total(clicks) / (total(looks * former) + 1e-9), arrived, 1)[owners]
    return _Split(
        former,
        1 / (1 / shape + 1 / _SUREST_SHAPE),
        *before,
        since(clicks),
        since(looks * crowd[owners]),
        since(looks),
        since(total(clicks) * np.log(crowd)),
    )


def _ways(
    prior: Prior, candidates: Candidates, split: _Split, unchanged: Floats, mature: Flags
) -> tuple[Floats, Floats, Floats]:
    """For each way to change, return the priors' means, each query's log Bayes factor, and each candidate's part."""
    former, clicks, looks = split.former, split.clicks, split.looks
    # A result that has been found to change at a start cannot do so again there.
    has_changed = candidates.documents["own_shape"][:, None] > 0
    settled = has_changed & (split.looks_before == 0)
    listed = (candidates.counts > 0) & ~settled
    worth = prior.for_value(candidates.documents["log_value"])[:, None]
    # The former best is among the results that had been tried, whatever the prior says of the others.
    most_shown = split.looks_before >= candidates.highest(split.looks_before * listed)[candidates.owners]
    known = listed & (most_shown | (split.clicks_before > 2) | has_changed)
    current = np.where(settled, (split.shape + clicks) / (split.shape / former + looks), former * known)
    best, plausible = (
        candidates.highest(rates / worth)[candidates.owners] * worth + 1e-9
        for rates in (current, current * (1 + 2 / np.sqrt(split.shape + clicks * settled)))
    )
    hints = candidates.hints + 1e-9
    means = np.array([_LOWER * former, np.minimum(_HIGHER * best, 1), _LOWER * best, hints])
    fits = _fit(means, _SHAPES, looks, clicks) - unchanged
    # A result that was hardly shown has no known rate to differ from, but it can pass any that the best could have had.
    lead = np.maximum(clicks / (looks * plausible + 1e-9), 1)
    overtaking = np.where((lead > 1) & mature, clicks * (np.log(lead) - 1 + 1 / lead) + np.log(_FITTED), -np.inf)
    # Only a result that earns clicks can lose them, and a meaning is new only if the best result's rate is too.
    ways = [
        candidates.one_of(fits[FALL], former * (looks + split.looks_before / 1000) * listed),
        candidates.one_of(np.maximum(fits[RISE], overtaking), listed.astype(float)),
        candidates.each_of(fits[REDRAW], np.where(known & (former > 0.999 * best), 1, _REDRAWN_SHARE) * listed),
        candidates.each_of(fits[HINT], (candidates.hints > 0).astype(float)),
    ]
    factors, parts = (np.array(each) for each in zip(*ways, strict=True))
    return means, factors, parts


def _fit(mean: Floats, shape: Floats, looks: Floats, clicks: Floats) -> Floats:
    """Return the negative binomial's log likelihood, less what does not depend on the rate's prior."""
    rate, gammaln = shape / mean, scipy.special.gammaln
    fit: Floats = gammaln(shape + clicks) - gammaln(shape) - shape * np.log1p(looks / rate)
    return fit - clicks * np.log(rate + looks)


def _mixed(weights: Floats, shapes: Floats, rates: Floats) -> Floats:
    """Return, for each candidate, the sum of its weights and the gamma that has the moments of their mixture."""
    weights, means = weights + TINY, shapes / rates
    doubt = weights.sum(axis=(0, 2))
    weights /= doubt[:, None]
    mean, square = ((weights * each).sum(axis=(0, 2)) for each in (means, means * (means + 1 / rates)))
    return np.column_stack([np.minimum(doubt, 1), np.minimum(mean, 10), 1 / np.maximum(square / mean**2 - 1, 1e-4)])
