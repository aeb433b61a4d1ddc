"""The prior odds of a change: those that an event brings, and those that build up as time passes."""

import msgspec
import numpy as np

from rankvane.arrays import Floats, Ints, Records
from rankvane.policies.counters.periods import ANY_CHANGE, FOLLOWED_MS, HINTED_CHANGE

# Those of an announcement, and of a change like a related query's if the two were surely alike.
ANNOUNCED_ODDS, FOLLOWING_ODDS = 1, 6
# With less, a test would try other results too seldom to come to an end.
TESTING_ODDS = 0.5
# A change can trail its alarm, or take a while. Half of such changes come within this many buckets.
AFTERMATH_BUCKETS = 60
# Their odds, as a share of the alarm's own. A change may fade after any time, at these odds for each e-fold of its age.
_TRAILING_ODDS, _FADING_ODDS = 0.6, 0.3
# A shard starts as if it had seen this much of a silent change in so many more queries, over a life like its own.
_IMAGINED_CHANGES, _IMAGINED_QUERIES = 0.2, 5
# A query with this many clicks would show about half of its changes.
_TELLING_CLICKS = 50


class Hazard(msgspec.Struct):
    """How often a shard's queries change with no signal. The more they do, the more other results are tried."""

    changes: float = 0
    followed_ms: float = 0
    """Summed over the queries."""
    first_ms: int = 0

    def rate(self, now_ms: int, bucket_ms: int) -> float:
        """Return the changes of one query in a millisecond."""
        age_ms = max(now_ms - (self.first_ms or now_ms), 0) + AFTERMATH_BUCKETS * bucket_ms
        return (_IMAGINED_CHANGES + self.changes) / (self.followed_ms + _IMAGINED_QUERIES * age_ms)

    def add_change(self, signalled: bool) -> None:
        """Count a confirmed change. Where some bring signals, a few others will not."""
        self.changes += 0.25 if signalled else 1


def trailing_odds(queries: Records, from_ms: Ints | int, to_ms: int, bucket_ms: int) -> Floats:
    """Return the odds that a change trails each query's latest alarm or change, between two times."""
    first, last = (_age(queries, each, bucket_ms) for each in (from_ms, to_ms))
    odds: Floats = _TRAILING_ODDS * queries["suspicion"] * (1 / first - 1 / last)
    return odds


def accrue(queries: Records, clicks: Floats, hazard: Hazard | None, now_ms: int, bucket_ms: int) -> None:
    """Add the odds of the time since each query was last judged. Without a `hazard`, only its alarms add any."""
    judged_ms = np.minimum(np.where(queries["judged_ms"], queries["judged_ms"], now_ms), now_ms)
    newest, queries["judged_ms"] = queries["odds"][:, -1], now_ms
    newest[:, ANY_CHANGE] += trailing_odds(queries, judged_ms, now_ms, bucket_ms)
    if hazard:
        growth = _age(queries, now_ms, bucket_ms) / _age(queries, judged_ms, bucket_ms)
        newest[:, HINTED_CHANGE] += _FADING_ODDS * np.log(growth) * (queries["suspected_ms"] > 0)
        newest[:, FOLLOWED_MS] += (followed_ms := (now_ms - judged_ms) * clicks / (clicks + _TELLING_CLICKS))
        hazard.first_ms, hazard.followed_ms = hazard.first_ms or now_ms, hazard.followed_ms + float(followed_ms.sum())


def _age(queries: Records, at_ms: Ints | int, bucket_ms: int) -> Floats:
    """Return 1 at each query's latest alarm or change, and 1 more for each aftermath since."""
    age: Floats = 1 + np.maximum(at_ms - queries["suspected_ms"], 0) / (AFTERMATH_BUCKETS * bucket_ms)
    return age
