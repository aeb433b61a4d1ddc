"""Clicks per search under the policy, against the holdout that keeps the caller's order.

The statistics are those of an A/B test. But `lift` runs for ever and can store nothing for each person, so
people are hashed into groups, and each group stands for one.
"""

from collections.abc import Sequence

import numpy as np

from rankvane.arrays import Floats, Ints
from rankvane.contract.operator import Lift, LiftArm
from rankvane.experiments.design import AB_CAP
from rankvane.experiments.intervals import boundary, lift
from rankvane.experiments.standings import LEAST_PEOPLE
from rankvane.experiments.totals import Totals
from rankvane.records.summary import Summary

GROUPS = 128
# A group that holds a robot counts for about twice a usual one.
_GROUP_CAP = 2
_COHORTS = 2 * GROUPS


def cohort_of(epoch: int, holdout: bool, bucket_hash: int) -> int:
    """Return a person's cohort. It is never zero, which stands for a search by nobody in particular."""
    return (epoch + 1) * _COHORTS + holdout * GROUPS + bucket_hash % GROUPS


def count_lift(summary: Summary, epoch: int, searches: Ints, clicks: Ints) -> None:
    """Add the cohorts of some searches and clicks, leaving out those of other settings."""
    totals = _totals(summary, epoch).reshape(2, _COHORTS).copy()
    for row, cohorts in zip(totals, (searches, clicks), strict=True):
        row += np.bincount(cohorts[cohorts // _COHORTS == epoch + 1] % _COHORTS, minlength=_COHORTS)
    summary.lift_epoch, summary.lift_totals = epoch, totals.tobytes()


def measure_lift(shards: Sequence[Summary], epoch: int) -> Lift:
    """Return the lift over the holdout, from the summaries of all shards."""
    searches, clicks = np.sum([_totals(each, epoch) for each in shards], axis=0).reshape(2, 2, GROUPS)
    policy, holdout = (LiftArm(int(searches[arm].sum()), int(clicks[arm].sum())) for arm in (0, 1))
    if not (policy.searches and holdout.clicks):
        return Lift(None, None, None, policy, holdout)
    sides = [Totals() for _ in range(2)]
    for side, rows in zip(sides, np.stack([searches, clicks], axis=2), strict=True):
        side.revise(np.zeros_like(rows), rows, cap=_GROUP_CAP * float(np.median(rows[rows[:, 0] > 0, 0])) + AB_CAP)
    # The groups are fixed and their totals grow, so it is searches that measure how much has been seen.
    spans = boundary(2 * min(policy.searches, holdout.searches))
    new, base = (side.estimate(0, other.estimate(0).mean) for side, other in (sides, sides[::-1]))
    interval = lift(new, base, spans)
    if min(side.people for side in sides) < LEAST_PEOPLE:
        return Lift(interval.value, None, None, policy, holdout)
    return Lift(interval.value, interval.low, interval.high, policy, holdout)


def _totals(summary: Summary, epoch: int) -> Floats:
    current = summary.lift_totals and summary.lift_epoch == epoch
    return np.frombuffer(summary.lift_totals) if current else np.zeros(2 * _COHORTS)
