"""What a surface's queries share: position bias, and what to expect of each incoming rank."""

from functools import cached_property

import msgspec
import numpy as np

from rankvane.arrays import Floats, Ints
from rankvane.policies.counters.positions import TYPICAL_POSITIONS
from rankvane.policies.counters.rank_effect import DEFAULT_EFFECT
from rankvane.policies.counters.table import MAX_REWARD_TYPES, SETTLED
from rankvane.policies.sharing.trust import Trust

# Curves over the incoming rank are straight in log-log between knots at ranks 1, 2, 4, ... 1,024.
KNOT_COUNT = 11
RANK_COUNT = 1 << (KNOT_COUNT - 1)
KNOT_WEIGHTS = np.maximum(1 - abs(np.log2(np.arange(1, RANK_COUNT + 1))[:, None] - np.arange(KNOT_COUNT)), 0)

_TYPICAL_RANKS = 20
_SHIFTED_TILT = 0.15
_SHIFTED_STRENGTH = 1.5


class Prior(msgspec.Struct, frozen=True, dict=True):
    """The defaults hold until a surface's own traffic says otherwise."""

    bias: tuple[float, ...] = tuple((TYPICAL_POSITIONS**-0.7).tolist())
    """By band: the chance of being looked at, relative to the first position."""
    means: tuple[float, ...] = tuple(0.3 * 0.65**knot for knot in range(KNOT_COUNT))
    """By knot: mean attraction. It only falls, so a new query starts in the caller's order."""
    strengths: tuple[float, ...] = (2.0,) * KNOT_COUNT
    """By knot: the gamma shape, which is how many clicks the mean is worth."""
    per_click: tuple[float, ...] = (1.0,) + (0.1,) * (MAX_REWARD_TYPES - 1)
    """By reward slot: events of that type for each click."""
    value_slope: float = 1
    """The power of a candidate's value by which its click rate falls. At 1 the two cancel, and value moves nothing."""
    conversion_value_slope: float = 0
    """The same for its events for each click."""
    rank_effect: float = DEFAULT_EFFECT
    """See `rank_effect`."""
    trust: Trust = msgspec.field(default_factory=Trust)
    """In what other queries and features say of a document."""

    def for_value(self, log_values: Floats) -> Floats:
        """Return what the mean click rate is multiplied by for candidates of these values."""
        factors: Floats = np.exp(np.float32(-self.value_slope) * log_values, dtype=np.float32)
        return factors

    @cached_property
    def bias_by_band(self) -> Floats:
        return np.array(self.bias, np.float32)

    @cached_property
    def mean_by_rank(self) -> Floats:
        return _by_rank(self.means)

    @cached_property
    def strength_by_rank(self) -> Floats:
        return _by_rank(self.strengths)

    def expect(self, ranks: Ints, phases: Ints | int) -> tuple[Floats, Floats]:
        """Return the mean and the strength for documents of these ranks, in queries of these phases."""
        at = np.minimum(ranks, RANK_COUNT - 1) + RANK_COUNT * np.not_equal(phases, SETTLED)
        means, strengths = self._by_phase
        return means.take(at), strengths.take(at)

    @cached_property
    def _by_phase(self) -> tuple[Floats, Floats]:
        """The caller's order was made for the old meaning, so it says less of a new one."""
        means, typical = self.mean_by_rank, self.mean_by_rank[:_TYPICAL_RANKS].mean()
        shifted = typical * (means / typical) ** _SHIFTED_TILT
        loose = np.minimum(self.strength_by_rank, _SHIFTED_STRENGTH)
        return np.concatenate([means, shifted]), np.concatenate([self.strength_by_rank, loose])


def _by_rank(knots: tuple[float, ...]) -> Floats:
    curve: Floats = np.exp(KNOT_WEIGHTS @ np.log(knots)).astype(np.float32)
    return curve
