"""Clicks per search under the policy, against the holdout that keeps the caller's order.

People are hashed into groups, and the interval comes from how the groups differ. So it allows for one
person's searches being alike, and stores nothing for each person.
"""

import math

import numpy as np

from rankvane.arrays import Floats, Ints
from rankvane.contract.operator import Lift, LiftArm
from rankvane.store.summary import Summary

GROUPS = 128
_COHORTS = 2 * GROUPS
# Below this many clicks on a side, a normal interval would be too narrow.
_MIN_CLICKS = 30


def cohort_of(epoch: int, holdout: bool, lot: int) -> int:
    """Never zero, which stands for a search by nobody in particular."""
    return (epoch + 1) * _COHORTS + holdout * GROUPS + lot % GROUPS


def count_lift(summary: Summary, epoch: int, searches: Ints, clicks: Ints) -> None:
    """Add the cohorts of some searches and clicks, leaving out those of other settings."""
    totals = _totals(summary, epoch).reshape(2, _COHORTS).copy()
    for row, cohorts in zip(totals, (searches, clicks), strict=True):
        row += np.bincount(cohorts[cohorts // _COHORTS == epoch + 1] % _COHORTS, minlength=_COHORTS)
    summary.lift_epoch, summary.lift_totals = epoch, totals.tobytes()


def measure_lift(summary: Summary, epoch: int) -> Lift:
    searches, clicks = _totals(summary, epoch).reshape(2, 2, GROUPS)
    policy, holdout = (LiftArm(int(searches[arm].sum()), int(clicks[arm].sum())) for arm in (0, 1))
    if not (policy.searches and holdout.clicks):
        return Lift(None, None, None, policy, holdout)
    ratio = policy.clicks / policy.searches / (holdout.clicks / holdout.searches)
    if min(policy.clicks, holdout.clicks) < _MIN_CLICKS or np.count_nonzero(searches, axis=1).min() < 20:
        return Lift(ratio - 1, None, None, policy, holdout)
    shares = clicks / clicks.sum(axis=1, keepdims=True) - searches / searches.sum(axis=1, keepdims=True)
    margin = math.exp(1.98 * math.sqrt((shares**2).sum() * GROUPS / (GROUPS - 1)))
    return Lift(ratio - 1, ratio / margin - 1, ratio * margin - 1, policy, holdout)


def _totals(summary: Summary, epoch: int) -> Floats:
    current = summary.lift_totals and summary.lift_epoch == epoch
    return np.frombuffer(summary.lift_totals) if current else np.zeros(2 * _COHORTS)
