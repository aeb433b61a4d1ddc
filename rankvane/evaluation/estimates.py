"""IPS, self-normalised IPS and the doubly robust estimate, for each document and position, with their intervals.

Only sums are kept, for hashed groups of people. So memory is fixed, and one person's rows count as one.
"""

import math

import msgspec
import numpy as np

from rankvane.arrays import Floats, Ints, Keys
from rankvane.evaluation.few_rewards import Typical, Z, reach
from rankvane.experiments.intervals import Interval

GROUPS, _PARTS = 2048, 4
# Beyond these, the log cannot support an answer.
MOST_UNSUPPORTED, LEAST_EFFECTIVE, MOST_MEAN_WEIGHT = 0.25, 30, 1.25
_LEAST_GROUPS = 20
# Bottou et al. bound the weights at the fifth largest.
_DROPPED = 4
ROWS, SLOTS, OBSERVED, WEIGHT, WEIGHTED, ROBUST, UNSUPPORTED = range(7)


class Bottou(msgspec.Struct):
    """An estimate without weights above `bound`. More data narrows `outer`, and more exploration `inner`."""

    bound: float
    outer: Interval
    inner: Interval


class Estimates(msgspec.Struct):
    """A policy's reward for a logged row. The numbers are null where `problem` says why there are none."""

    ips: Interval
    snips: Interval
    dr: Interval
    gain: Interval
    """Of `snips` over what was observed."""
    observed: float
    rows: int
    mean_weight: float
    effective_sample_size: float
    unsupported: float
    bottou: Bottou
    problem: str | None


def groups_of(people: Keys, seen: int) -> Ints:
    """Assign rows to groups by person, or by their number after the `seen` earlier rows if they have none."""
    numbers = np.arange(seen, seen + len(people))
    groups: Ints = np.where(people != 0, (people % np.uint64(GROUPS)).astype(int), numbers % GROUPS)
    return groups * _PARTS + numbers // 7 % _PARTS


def folds_of(people: Keys, seen: int, folds: int) -> Ints:
    return groups_of(people, seen) // _PARTS % folds


class Sums:
    """Adds up what the estimates need, for one policy and one metric."""

    def __init__(self) -> None:
        self._sums: Floats = np.zeros((7, GROUPS * _PARTS))
        self._squared_weights = self._least = self._most = 0.0
        self._heaviest = np.zeros((0, 3))
        self._support_known = True
        self._reward, self._cost = Typical(), Typical()
        # How far weights lie above and below 1, which is what a reward adds to the gain or takes from it.
        self._above, self._below = Typical(), Typical()

    def add(
        self, groups: Ints, real: Floats, weights: Floats, rewards: Floats, robust: Floats, unsupported: Floats | None
    ) -> None:
        """Add a row a decision, padded with zeros. `unsupported` is None if only logged propensities are known."""
        columns = np.ones((len(groups), 1)), real, rewards, weights, weights * rewards, robust, unsupported
        for sums, column in zip(self._sums, columns, strict=True):
            sums += 0 if column is None else np.bincount(groups, column.sum(axis=1), len(sums))
        self._support_known &= unsupported is not None
        self._squared_weights += float(np.vdot(weights, weights))
        self._least, self._most = min(self._least, float(rewards.min())), max(self._most, float(rewards.max()))
        self._reward.add(rewards)
        self._cost.add(-rewards)
        self._above.add(weights - real)
        self._below.add(real - weights)
        top = np.argpartition(-weights, min(_DROPPED, weights.size - 1), axis=None)[: _DROPPED + 1]
        found = np.column_stack([weights.flat[top], rewards.flat[top], groups[top // weights.shape[1]]])
        heaviest = np.vstack([self._heaviest, found])
        self._heaviest = heaviest[(-heaviest[:, 0]).argsort()[: _DROPPED + 1]]

    def estimates(self) -> Estimates:
        sums = self._by_group(self._sums)
        rows, slots, observed, weight, weighted, robust, lacking = sums.sum(axis=1).tolist()
        slots = slots or 1

        def residuals(top: int, bottom: int) -> Floats:
            total = sums[bottom].sum() or 1
            found: Floats = (sums[top] - sums[top].sum() / total * sums[bottom]) / total
            return found

        # Where only the played propensities are known, mass is missing if the weights clearly fall short of 1.
        mean_weight = _interval(weight / slots, residuals(WEIGHT, SLOTS))
        shortfall = 1 - (mean_weight.high or 1)
        unsupported = lacking / slots if self._support_known else max(shortfall, 0)
        effective, depth = weight**2 / (self._squared_weights or 1), slots / rows
        # What the policy would have shown, and the log never did, may have earned anything.
        slack = unsupported * depth * self._least, unsupported * depth * (self._most or 1)
        snips = depth * weighted / (weight or 1)
        per_slot = depth * residuals(WEIGHTED, WEIGHT) + snips / depth * residuals(SLOTS, ROWS)
        about_snips = slack[0] - unsupported * snips, slack[1] - unsupported * snips
        guessed = (robust - weighted) / rows * bool(unsupported)
        about_robust = slack[0] - min(max(guessed, 0), slack[1]), slack[1]
        typical_weight = self._squared_weights / (weight or 1)
        steps = self._steps(typical_weight / rows)
        found = [
            _interval(weighted / rows, residuals(WEIGHTED, ROWS), slack, steps),
            _interval(snips, per_slot, about_snips, self._steps(typical_weight * depth / (weight or 1))),
            _interval(robust / rows, residuals(ROBUST, ROWS), about_robust, steps),
            _interval(
                round(snips - observed / rows, 14),
                (per_slot - residuals(OBSERVED, ROWS)).round(14),
                about_snips,
                self._steps(round(self._above.size / rows, 14), round(self._below.size / rows, 14)),
            ),
        ]
        problem = None
        if unsupported > MOST_UNSUPPORTED:
            problem = f"{unsupported:.0%} of what it would show was never shown there; the log needs more exploration"
        elif effective < LEAST_EFFECTIVE:
            problem = (
                f"the weights leave an effective sample of {effective:.0f}; the log needs more rows or more exploration"
            )
        elif (mean_weight.low or 0) > MOST_MEAN_WEIGHT:
            problem = f"the weights average {weight / slots:.2f}, not 1; the log lacks candidates or true propensities"
        elif not (self._most or self._least):
            problem = "the log has no rewards; it needs more rows"
        ips, normalised, doubly, gain = [Interval()] * 4 if problem else found
        return Estimates(
            *(ips, normalised, doubly, gain),
            observed / rows,
            round(rows),
            weight / slots,
            effective,
            unsupported,
            self._bottou(typical_weight),
            problem,
        )

    def _steps(self, adds: float, takes: float = 0) -> tuple[float, float]:
        """How far one more reward or cost may move an estimate down and up, if a reward of 1 `adds` or `takes`."""
        reward, cost = self._reward.size, self._cost.size
        return max(adds * cost, takes * reward), max(adds * reward, takes * cost)

    def _bottou(self, typical_weight: float) -> Bottou:
        bound, sums = float(self._heaviest[-1, 0]), self._sums.copy()
        for weight, reward, group in self._heaviest[self._heaviest[:, 0] > bound].tolist():
            sums[[WEIGHT, WEIGHTED], int(group)] -= weight, weight * reward
        sums = self._by_group(sums)
        rows = sums[ROWS].sum()
        value, dropped = sums[WEIGHTED].sum() / rows, (sums[SLOTS] - sums[WEIGHT]).sum() / rows
        margin = Z * math.sqrt((((sums[SLOTS] - sums[WEIGHT] - dropped * sums[ROWS]) / rows) ** 2).sum())
        mass = max(float(dropped + margin), 0)
        inner = Interval(float(value), float(value + mass * self._least), float(value + mass * (self._most or 1)))
        steps = self._steps(min(typical_weight, bound) / float(rows))
        return Bottou(bound, _interval(float(value), (sums[WEIGHTED] - value * sums[ROWS]) / rows, steps=steps), inner)

    def _by_group(self, sums: Floats) -> Floats:
        """A log of a handful of people, such as a test's, can only be judged by parts of them."""
        whole = sums.reshape(len(sums), GROUPS, _PARTS).sum(axis=2)
        chosen: Floats = whole if np.count_nonzero(whole[ROWS]) >= _LEAST_GROUPS else sums
        return chosen[:, chosen[ROWS] > 0]


def _interval(
    value: float, residuals: Floats, slack: tuple[float, float] = (0, 0), steps: tuple[float, float] = (0, 0)
) -> Interval:
    """Return an interval that reaches further on the side of the rewards' long tail (Johnson 1978)."""
    count = len(residuals)
    if count < 3:
        return Interval(value)
    variance = float(residuals @ residuals) * count / (count - 1)
    margin = (Z + 2.4 / count + 8 / count**2) * math.sqrt(variance)
    lean = float((residuals**3).sum()) / variance * (2 * Z**2 + 1) / 6 if variance else 0
    down = max(margin - min(lean, 0), reach(variance, steps[0]))
    up = max(margin + max(lean, 0), reach(variance, steps[1]))
    return Interval(value, value - down + min(slack[0], 0), value + up + max(slack[1], 0))
