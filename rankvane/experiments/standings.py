"""Compare an experiment's arms."""

from collections.abc import Sequence
from math import lgamma, log
from typing import NamedTuple

from rankvane.experiments.design import Design
from rankvane.experiments.intervals import ALPHA, Estimate, Interval, around, boundary, growth_needed, lift
from rankvane.experiments.totals import Totals

LEAST_PEOPLE = 10
# An arm that has yet to have its rare large sale looks both poor and certain.
LEAST_VALUES = 10
_UNEVEN_ALPHA = 0.001


class Standings(NamedTuple):
    """Compares an experiment's arms by their totals so far."""

    design: Design
    totals: Sequence[Totals]
    """For A/B one for each arm, and for interleaving one in all."""
    live: Sequence[int]
    """The arms that the guardrail has not stopped."""

    @property
    def alpha(self) -> float:
        """Return the error rate of one comparison, shared out among all pairs of arms (Bonferroni)."""
        return ALPHA / len(self.design.pairs)

    def rate(self, measure: str, arm: int, other: int | None = None) -> Estimate:
        """Estimate an A/B arm's rate. Even if nothing varies in it, it is uncertain on the scale of `other`."""
        column = self.design.column(measure)
        return self.totals[arm].estimate(column, self.totals[arm if other is None else other].estimate(column).mean)

    def lead(self, measure: str, arm: int, other: int) -> Estimate:
        """Estimate one arm's lead over another: a difference of rates in A/B, and a preference in interleaving."""
        if self.design.method == "ab":
            ours, theirs = self.rate(measure, arm, other), self.rate(measure, other, arm)
            return Estimate(ours.mean - theirs.mean, ours.variance + theirs.variance)
        column = self.design.column(measure, (min(arm, other), max(arm, other)))
        mean, variance = self.totals[0].estimate(column, self.totals[0].estimate(column).mean)
        return Estimate(mean if arm > other else -mean, variance)

    def interval(self, measure: str, arm: int, other: int) -> Interval:
        people, lead = self._people(arm, other), self.lead(measure, arm, other)
        if not (self._enough(measure, arm, other) and lead.variance):
            return Interval(lead.mean if min(people) else None)
        return around(lead, boundary(sum(people), self.alpha))

    def lift(self, measure: str, arm: int, other: int) -> Interval:
        people = self._people(arm, other)
        found = lift(self.rate(measure, arm, other), self.rate(measure, other, arm), boundary(sum(people), self.alpha))
        return found if self._enough(measure, arm, other) else Interval(found.value if min(people) else None)

    def winner(self, measure: str) -> int | None:
        """Return the arm that beats every other, if there is one."""
        leader = self._leader(measure)
        lows = [self.interval(measure, leader, other).low or 0 for other in self.live if other != leader]
        return leader if all(low > 0 for low in lows) and not self.uneven() else None

    def growth_needed(self, measure: str, spare: float = 0) -> float | None:
        """Return by what factor the traffic must grow for the leader to win, if its leads stay as they are."""
        leader, growths = self._leader(measure), []
        for other in set(self.live) - {leader}:
            people, lead = self._people(leader, other), self.lead(measure, leader, other)
            known = self._enough(measure, leader, other) and lead.mean > 0
            if not (growth := known and growth_needed(lead, sum(people), self.alpha, spare)):
                return None
            growths.append(growth)
        return max(growths, default=None)

    def uneven(self) -> bool:
        """Say whether A/B's people are split in a way that chance would hardly give: a sample-ratio mismatch."""
        people = [self.totals[arm].people for arm in self.live] if self.design.method == "ab" else []
        if len(people) < 2 or not sum(people):
            return False
        # A Bayes factor against the even split, which by Ville's inequality holds at all looks together.
        total, arms = sum(people), len(people)
        odds = lgamma(arms) - lgamma(total + arms) + sum(lgamma(each + 1) for each in people) + total * log(arms)
        return odds > -log(_UNEVEN_ALPHA)

    def _leader(self, measure: str) -> int:
        def worst_lead(arm: int) -> float:
            return min((self.lead(measure, arm, other).mean for other in self.live if other != arm), default=0)

        return max(self.live, key=worst_lead)

    def _enough(self, measure: str, arm: int, other: int) -> bool:
        kind, _, aspect = measure.partition(":")
        if min(self._people(arm, other)) < LEAST_PEOPLE:
            return False
        if aspect != "value":
            return True
        column = self.design.column(kind, (min(arm, other), max(arm, other)))
        if self.design.method == "ab":
            return min(self.totals[each].total(column) for each in (arm, other)) >= LEAST_VALUES
        # Wins and losses are plus and minus one, so their squares add up to about their number.
        decided, lead = self.totals[0].squares(column), self.totals[0].total(column)
        return (decided - abs(lead)) / 2 >= LEAST_VALUES

    def _people(self, arm: int, other: int) -> list[int]:
        return [self.totals[each].people for each in ((arm, other) if self.design.method == "ab" else (0,))]
