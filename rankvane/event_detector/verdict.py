"""The end of a testing phase: has the query changed, or was it a false alarm?"""

from typing import NamedTuple

import numpy as np

from rankvane.event_detector.events import Event
from rankvane.event_detector.evidence import compare
from rankvane.event_detector.rise import by_chance
from rankvane.policies.counters.dilution import least_share
from rankvane.policies.counters.posterior import best_rate
from rankvane.policies.counters.prior import Prior
from rankvane.policies.counters.table import Table

SHORTEST_BUCKETS = 1
LONGEST_BUCKETS = 45
# For a query that has had no searches since, or no clicks ever.
_LONGEST_IDLE_BUCKETS = 20
_UNCLICKED_LOOKS = 100
# These are log odds. Where the clicks say little, an operator is believed.
_SURE = 6.0
_SURE_AGAIN = 3.0
_UNCHANGED = 3.0
_UNCHANGED_AT_LAST = 1.0
_RETURNED = 0.5
_TRUST = {"operator": 2.0, "clicks": -3.0, "signal": -1.0}
# A phase has explored enough after this many looks for each candidate, in units of one click at the best rate.
_LOOKS = 1.5
_CANDIDATES_TRIED = 10, 50
# After this many times that, searches that bring under this share of the expected clicks are taken for robots'.
_EXPLORED_IN_VAIN, _UNANSWERED = 2, 0.6
_NEAR_BEST = 0.75
_FALLEN = 0.55
_NEW_LEADER_SIGMAS = 3.5
# As shares of the former best rate.
_LEAST_HOPE, _MOST_HOPE = 0.3, 0.8
_BUSY_CLICKS = 300


class Verdict(NamedTuple):
    """Whether a restarted query had changed, with the evidence."""

    changed: bool
    evidence: float
    conclusive: bool


def hoped_rate(prior: Prior, former: Table) -> float:
    """Return each document's prior mean in a test. It is high where a page shows few and clicks repay trying."""
    best, documents = best_rate(prior, former), former.documents
    on_a_page = documents["shown"].sum() / max(documents["shown"][:, 0].sum(), 1)
    unseen = 1 - min(on_a_page / max(former.queries["widest"][0], 1), 1)
    busy = min(documents["events"][:, 0].sum() / _BUSY_CLICKS, 1)
    return float(best * (_LEAST_HOPE + (_MOST_HOPE - _LEAST_HOPE) * unseen**2 * busy))


def judge(
    event: Event, prior: Prior, former: Table, fresh: Table, levels: tuple[float, float], buckets: float
) -> Verdict | None:
    """Return the verdict on a restart, or None while it is too early.

    `levels` bound how far all clicks may be scaled for other reasons than a change. `buckets` is the age of the
    phase, less a click window.
    """
    seen, best = compare(prior, former, fresh), best_rate(prior, former)
    cause = "operator" if event.announced else event.cause
    candidates = fresh.queries["widest"].clip(*_CANDIDATES_TRIED)[0]
    explored = float(seen.exposure.sum() * best / (_LOOKS * candidates))
    # A surge of searches without clicks lowers every rate alike, and is no change of meaning.
    people = float(least_share(fresh.queries)[0])
    lenient, strict = float(seen.evidence(levels[0] * people, levels[1])[0]), float(seen.evidence()[0])
    # Finding no change means little unless the former leaders have shown that they did not fall.
    leaders = seen.mean >= _NEAR_BEST * best
    holding = -np.log(_FALLEN) * seen.clicks[leaders].sum() - (1 - _FALLEN) * seen.expected[leaders].sum()
    # A document that was hardly shown before has no known rate to differ from, but it can take the lead.
    bar = np.maximum(best * (_FALLEN if holding < 0 else 1), 2 * seen.mean) * levels[1]
    if (seen.clicks > by_chance(seen.exposure * bar, _NEW_LEADER_SIGMAS)).any():
        lenient = max(lenient, _SURE, event.head_start + _SURE_AGAIN)
    if explored >= 1 and lenient >= max(_SURE, event.head_start + _SURE_AGAIN):
        return Verdict(True, lenient, True)
    unchanged = min(holding - max(lenient, strict) / 2, 2 * holding)
    if explored >= 1 and unchanged >= _UNCHANGED and max(lenient, strict) < 0:
        return Verdict(False, lenient, True)
    short = [seen.clicks[each].sum() < _UNANSWERED * seen.expected[each].sum() for each in (leaders, slice(None))]
    unanswered = all(short) and lenient < 0
    if unanswered and explored >= _EXPLORED_IN_VAIN and (people < 1 or not seen.clicks.any()) and cause != "operator":
        return Verdict(False, lenient, False)
    unclicked = not (seen.clicks.any() or former.documents["clicks"].any())
    if unclicked and buckets >= _LONGEST_IDLE_BUCKETS:
        return Verdict(cause == "operator", lenient, bool(seen.exposure.sum() >= _UNCLICKED_LOOKS))
    if buckets >= (LONGEST_BUCKETS if len(seen.exposure) else _LONGEST_IDLE_BUCKETS):
        return Verdict(lenient + _TRUST[cause] > 0, lenient, bool(lenient >= _SURE or unchanged >= _UNCHANGED_AT_LAST))
    return None


def has_returned(prior: Prior, earlier: Table, fresh: Table) -> bool:
    """Say whether the fresh clicks are those of an earlier meaning."""
    return bool(earlier.documents["clicks"].any() and compare(prior, earlier, fresh).evidence()[0] < -_RETURNED)
