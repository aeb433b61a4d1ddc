"""What it says about a result when the caller ranks it higher than usual for its query.

If the caller personalises, it says a lot, and counters that ignored it would undo the personalising. If the order
only jitters, it says nothing. The effect is the power of the rise in rank by which the click rate grows.
"""

import msgspec
import numpy as np

from rankvane.arrays import Floats, Ints, Records

# Of the logarithm of a result's usual rank over its present one.
_RISES = np.linspace(-3, 3, 13)
_EFFECTS = np.linspace(0, 1.5, 76)
# Until clicks say otherwise, the caller is believed: a rise counts as much as the same difference between two results.
DEFAULT_EFFECT, _PRIOR_VARIANCE = 0.7, 0.3**2
_MEMORY_CLICKS = 20_000


class RankEffect(msgspec.Struct):
    """Expected and observed clicks by how far their results had risen."""

    expected: list[float] = msgspec.field(default_factory=lambda: [0.0] * len(_RISES))
    clicks: list[float] = msgspec.field(default_factory=lambda: [0.0] * len(_RISES))

    def add(self, rises: Floats, expected: Floats, clicked_rises: Floats, clicks: Floats) -> None:
        kept = np.exp(-clicks.sum() / _MEMORY_CLICKS)
        self.expected = (kept * np.array(self.expected) + _binned(rises, expected)).tolist()
        self.clicks = (kept * np.array(self.clicks) + _binned(clicked_rises, clicks)).tolist()

    def fit(self) -> float:
        """Return the likeliest effect, whatever the overall level of clicks."""
        expected, clicks = np.array(self.expected) + 1e-9, np.array(self.clicks)
        fits = _EFFECTS * (clicks @ _RISES) - clicks.sum() * np.log(np.exp(_EFFECTS[:, None] * _RISES) @ expected)
        return float(_EFFECTS[(fits - (_EFFECTS - DEFAULT_EFFECT) ** 2 / (2 * _PRIOR_VARIANCE)).argmax()])


def rises(documents: Records, ranks: Ints) -> Floats:
    """Return the logarithm of each document's usual rank over this one. It is zero where none is usual yet."""
    ratios = (documents["rank"].astype(np.float32) + 1) / (ranks.astype(np.float32) + 1)
    found: Floats = (np.log(ratios) + documents["rank_offset"]) * (documents["listed"] > 0)
    return found


def _binned(rises: Floats, weights: Floats) -> Floats:
    bins = np.rint((rises.clip(_RISES[0], _RISES[-1]) - _RISES[0]) / (_RISES[1] - _RISES[0])).astype(int)
    return np.bincount(bins, weights, len(_RISES)).astype(float)
