"""Notice a query whose searches have multiplied without its clicks, as under a crawler or a monitoring probe.

Fewer clicks alone prove nothing, since its best result may have gone bad. So only as much of a shortfall is put down
to robots as the rise in the query's share of the traffic can explain.
"""

import numpy as np

from rankvane.arrays import Flags, Floats, Records

# In searches of the query: how long its recent and its usual share are remembered, and how many make it known.
_RECENT, _USUAL, _KNOWN = 8, 500, 20
# A busy query's usual share must outlast other queries' surges, so it is also remembered for this much traffic.
_USUAL_TRAFFIC = 100_000
_LEAST_SURGE = 2
# A shortfall runs for as long as clicks stay below this share of the expected, and counts from this much evidence.
_SHORT, _SURE = 0.7, 2.5
_SHORTFALL_CLICKS = 10
_DOMINANT_SHARE, _LARGEST_SAY = 0.6, 0.05
_FIRST_GAP = 20


def surge(queries: Records) -> Floats:
    """Return each query's recent share of the traffic over its usual one, or 1 if it is too new to have one."""
    usual_gap = queries["usual_traffic"] / np.maximum(queries["usual_searches"], 1e-9)
    ratio: Floats = np.where(queries["usual_searches"] >= _KNOWN, usual_gap / np.maximum(queries["gap"], 1e-9), 1)
    return ratio


def _least_share(queries: Records) -> Floats:
    """Return the smallest share of each query's searches that can be its usual visitors'."""
    surges = surge(queries)
    share: Floats = np.where(surges > _LEAST_SURGE, 1 / np.maximum(surges, 1), 1)
    return share


def say_in_level(queries: Records) -> Floats:
    """Return each query's weight in its surface's click level. No one query is to move that level by itself."""
    weights: Floats = np.clip(_LARGEST_SAY * queries["gap"], _LARGEST_SAY, 1).astype(float)
    return weights


def is_dominant(queries: Records) -> Flags:
    """Say which query has most of the traffic. A change in its clicks cannot be told from one in everybody's."""
    dominant: Flags = queries["usual_searches"] > _DOMINANT_SHARE * queries["usual_traffic"]
    return dominant


def follow(
    queries: Records, traffic: float, searches: Floats, expected: Floats, clicks: Floats, prompt: bool
) -> Floats:
    """Add a batch to each query's record, and return the share of its searches that people made.

    `traffic` counts the shard's searches by people so far. `prompt` says that the batch's clicks have come with it.
    """
    seen = searches > 0
    new = seen & (queries["traffic_at"] == 0)
    since = np.maximum(traffic - queries["traffic_at"], 0)
    span = np.where(new, np.minimum(traffic, _FIRST_GAP * searches), since) * seen
    newest = np.maximum(-np.expm1(-searches / _RECENT), new)
    queries["gap"] += (span / np.maximum(searches, 1e-9) - queries["gap"]) * newest
    queries["traffic_at"][seen] = traffic

    fading = np.exp(-clicks / _SHORTFALL_CLICKS / 2)
    got, due = queries["short_clicks"] + clicks, queries["short_expected"] + expected * prompt
    short = got < _SHORT * due
    ratio = (got + 0.5) / (due + 0.5)
    sure = short & (got * np.log(ratio) + due - got > _SURE)
    shares: Floats = np.where(sure, np.maximum(ratio, _least_share(queries)), 1)
    queries["short_clicks"] = got * short * fading
    queries["short_expected"] = due * short * fading + expected * (not prompt)
    queries["robots"] = 1 - shares

    usual = searches * shares
    kept = np.exp(-np.minimum(usual / _USUAL, span / _USUAL_TRAFFIC))
    queries["usual_searches"] = queries["usual_searches"] * kept + usual
    queries["usual_traffic"] = queries["usual_traffic"] * kept + span
    return shares
