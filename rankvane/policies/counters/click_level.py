"""How much a group of searches is being clicked now, against what the counters expect of it.

An outage, a sale or a redesign changes how many searches are clicked, not which results are. Impressions are counted
in proportion to the level at their time, so the rates of results stay comparable across it.
"""

import msgspec
import numpy as np

from rankvane.arrays import Floats, Ints

_MOST_PERIODS, _ENOUGH_CLICKS = 24, 400
# Log likelihood ratios: for a change of level, and for a level other than the one that the counters are in.
_CHANGE, _DIFFERENT = 7.0, 4.0
# Expectations are never exact, so a level this near to 1 is taken for 1.
_TOLERANCE = 1.2


class ClickLevel(msgspec.Struct):
    """The expected and observed clicks of recent periods, back to the last change of level."""

    ends_ms: list[int] = []
    """The time of each period's last search."""
    expected: list[float] = []
    clicks: list[float] = []
    level: float = 1
    usual: float = 1
    """The level of the last day or so that had clicks."""
    total_clicks: float = 0

    def add_searches(self, last_ms: int, expected: float) -> None:
        if self.ends_ms and last_ms <= self.ends_ms[-1]:
            self.expected[-1] += expected
            return
        self.ends_ms.append(last_ms)
        self.expected.append(expected)
        self.clicks.append(0)
        if len(self.ends_ms) > _MOST_PERIODS:
            # The older a period, the larger it may be.
            sizes = np.array(self.expected) + 1e-9
            at = int(((sizes[1:-2] + sizes[2:-1]) / sizes[::-1].cumsum()[::-1][3:]).argmin()) + 1
            del self.ends_ms[at]
            for column in self.expected, self.clicks:
                column[at : at + 2] = [column[at] + column[at + 1]]

    def add_clicks(self, searched_ms: Ints, weights: Floats) -> None:
        """Count each click in the period of its search, however late it comes."""
        periods = np.searchsorted(self.ends_ms, searched_ms)
        added = np.bincount(periods, weights, len(self.clicks) + 1)[:-1] * (np.array(self.expected) > 0)
        self.clicks = (self.clicks + added).tolist()
        self.total_clicks += int(np.count_nonzero(weights))

    def revise(self, arrived: Floats) -> None:
        """Set `level`. `arrived` is, for each period, the share of its clicks that has surely come by now."""
        clicks, expected = np.array(self.clicks), np.array(self.expected)
        # A period whose clicks may be on their way is taken to agree with the present level, as far as it can.
        expected = np.clip(clicks / self.level, arrived * expected, expected)
        since, due = clicks[::-1].cumsum()[::-1], expected[::-1].cumsum()[::-1]
        change = _fit(since, due) + _fit(since[0] - since, due[0] - due) - _fit(since[:1], due[:1])
        first = int(change.argmax()) if change[1:].max(initial=0) > _CHANGE else 0
        first = max(first, int(np.count_nonzero((since > _ENOUGH_CLICKS) & (arrived > 0.5))) - 1)
        ratio = (since[first] + 0.3) / (due[first] + 0.3)
        near = np.clip(ratio, 1 / _TOLERANCE, _TOLERANCE)
        evidence = since[first] * np.log(ratio / near) - due[first] * (ratio - near)
        self.level = float(ratio) if evidence > _DIFFERENT / (1 if self.level == 1 else 4) else 1.0
        self._drop(first)

    def bounds(self) -> tuple[float, float]:
        """Return the lowest and the highest level that the clicks since the last change allow."""
        clicks, expected = sum(self.clicks), sum(self.expected) + 1e-9
        return max(clicks - 2 * clicks**0.5 - 1, 0) / expected, (clicks + 2 * clicks**0.5 + 3) / expected

    def _drop(self, first: int) -> None:
        # An empty period stays in their place, to take their late clicks.
        if first:
            self.ends_ms = self.ends_ms[first - 1 :]
            self.expected, self.clicks = [0, *self.expected[first:]], [0, *self.clicks[first:]]


def _fit(clicks: Floats, expected: Floats) -> Floats:
    """Return the Poisson log likelihood at the best level, less what does not depend on the level."""
    fit: Floats = clicks * np.log(np.maximum(clicks, 1e-9) / np.maximum(expected, 1e-9))
    return fit
