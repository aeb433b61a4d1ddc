"""Related queries' searches added up, for a surge that is too thin to show in any one of them."""

from collections.abc import Callable

import numpy as np

from rankvane.arrays import Flags, Floats, Ints, Keys, Records
from rankvane.event_detector.crowd import SOLID, pooled_rise
from rankvane.event_detector.episodes import CALM
from rankvane.event_detector.rise import WARM_UP_BUCKETS
from rankvane.event_detector.runs import PACE, RUN, are_over, doubt, extend, score_runs
from rankvane.event_detector.rushes import daily_rush, note_rush

CLUSTERS_A_QUERY = 4
# A query's part in the run of one of its clusters. A cluster has no state but its members', so they can come and go.
_PART = np.dtype(
    [
        ("cluster", "<u8"),  # zero for none
        ("run", RUN),
        ("sums", "<f4", 4),  # its searches and those expected, and then the same for the whole site
        ("leads", "?"),  # the cluster's alarm is on this query
        ("explains", "?"),  # it has had a surge of its own, or another cluster's
    ]
)
MEMBERSHIP = np.dtype([("asked", "<i8"), ("parts", _PART, CLUSTERS_A_QUERY)])
ASKED_A_BUCKET = 100

# Gives a row of cluster keys for each query's key.
ClusterLookup = Callable[[list[int]], Keys]


def no_clusters(keys: list[int]) -> Keys:
    return np.zeros((len(keys), CLUSTERS_A_QUERY), np.uint64)


def refresh_clusters(rows: Records, keys: Keys, clusters_of: ClusterLookup, bucket: int) -> None:
    """Look up the queries that have waited longest, which puts new ones first."""
    page = rows["asked"].argsort(kind="stable")[:ASKED_A_BUCKET]
    if len(page):
        clusters, parts = clusters_of(keys[page].tolist()), rows["parts"][page]
        parts[parts["cluster"] != clusters] = 0
        parts["cluster"] = clusters
        rows["parts"][page], rows["asked"][page] = parts, bucket


def score_clusters(
    rows: Records, volume: Records, counts: Floats, site_count: float, bucket: int, span: float
) -> tuple[Floats, Ints]:
    """Score one bucket. Return a score and the start of its run for each query, of which only leaders have any."""
    scores, onsets = np.zeros(len(rows)), np.full(len(rows), bucket)
    owners, slots = np.nonzero(rows["parts"]["cluster"] * (volume["age"] > WARM_UP_BUCKETS)[:, None])
    if not len(owners):
        return scores, onsets
    # Records are copied much faster as plain bytes.
    stored = rows["parts"].view((np.void, _PART.itemsize))
    parts, level = stored[owners, slots].view(_PART), volume["usual"][owners, 0]
    clusters = np.unique(parts["cluster"], return_inverse=True)[1]

    def total(values: Floats | Flags) -> Floats:
        return np.asarray(np.bincount(clusters, values), float)

    extend(parts["run"], bucket, span)
    site_expected = volume["usual"].sum(axis=1)[owners] * span
    parts["sums"] += np.column_stack([counts[owners], level * span, np.full(len(owners), site_count), site_expected])
    own, own_expected, site, site_expected = parts["sums"].T
    count, expected = total(own), total(own_expected) + 1e-6
    # Members remember the site over different lengths of time, so each has its say by its weight.
    weights = own_expected / expected[clusters]
    rest, rest_expected = total(weights * site) - count, np.maximum(total(weights * site_expected) - expected, 0)
    searches = total(level * volume["known"][owners])
    factor = pooled_rise(rest, rest_expected) * doubt(searches)
    expected *= factor
    latest, latest_expected = total(counts[owners]), total(level * span) * factor
    over = are_over(parts["run"], *(each[clusters] for each in (count, expected, latest, latest_expected)))
    going, leading = total(over) == 0, np.isin(owners, owners[parts["leads"]])
    parts["explains"] |= volume["surging"][owners] | (leading & ~parts["leads"])

    # A cluster that is all of the site has nothing to rise against.
    site_level, possible = total(weights * volume["usual"].sum(axis=1)[owners]), going & (rest_expected >= SOLID)
    strength = score_runs(count, expected, searches, site_level) * possible
    if len(up := np.flatnonzero(strength[clusters] >= 1)):
        rush = np.bincount(
            clusters[up], daily_rush(volume["rushes"], owners[up]) * parts["run"]["span"][up], len(count)
        )
        shared = up[total(parts["explains"])[clusters[up]] == 0]
        note_rush(volume["rushes"], owners[shared], (level * (count / expected * factor)[clusters])[shared])
        strength = score_runs(count, np.maximum(rush, expected), searches, site_level) * possible
    unanswered = (strength >= 1) & (total(parts["leads"] | parts["explains"]) == 0)
    for cluster in sorted(np.flatnonzero(unanswered).tolist(), key=lambda each: -strength[each]):
        members = np.flatnonzero(clusters == cluster)
        _choose_leader(parts, owners, members, factor[cluster])

    parts["leads"] &= going[clusters]
    leaders = np.flatnonzero(parts["leads"])
    np.maximum.at(scores, owners[leaders], np.maximum(strength[clusters[leaders]], CALM))
    np.minimum.at(onsets, owners[leaders], parts["run"]["began"][leaders])
    ended = ~going[clusters]
    parts["run"]["span"][ended] = parts["sums"][ended] = parts["explains"][ended] = 0
    stored[owners, slots] = parts.view(stored.dtype)
    return scores, onsets


def _choose_leader(parts: Records, owners: Ints, members: Ints, factor: float) -> None:
    """Put the alarm on the member with the largest excess, if the others are up too and no member has one yet."""
    counts, expected = parts["sums"][members, 0], parts["sums"][members, 1] * factor
    first = int((counts - expected).argmax())
    others_are_up = np.delete(counts, first).sum() > PACE * np.delete(expected, first).sum()
    if others_are_up and not np.isin(owners[members], owners[parts["leads"]]).any():
        parts["leads"][members[first]] = True
