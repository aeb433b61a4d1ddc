"""A query's latest looks and clicks, split into periods, so that a change can be placed in time.

Each period has the prior odds that the query changed at its start: in any way, to its documents' hints, and with no
signal. Those last are kept as a span of time, to be multiplied by the rate of such changes as it is known now. The
newest period is last. Periods are merged as they age. The first has no start, nor have any unused ones after it: they
hold all that came before, weighed by the position bias as it was then known.
"""

import numpy as np

from rankvane.arrays import Flags, Floats, Ints, Keys, Records, locate
from rankvane.policies.counters.posterior import exposure_of
from rankvane.policies.counters.prior import Prior
from rankvane.policies.counters.table import PERIODS, Table

LOOKS, CLICKS = range(2)
ANY_CHANGE, HINTED_CHANGE, FOLLOWED_MS = range(3)
# If every merge would add more than this share to a period and those after it, the oldest start is given up instead.
_LARGEST_MERGE = 0.6


def has_periods(queries: Records) -> Flags:
    followed: Flags = queries["starts_ms"][:, -1] > 0
    return followed


def since(by_period: Floats) -> Floats:
    """Return the sums from each period to the newest.

    >>> since(np.array([[1, 2, 4]])).tolist()
    [[7, 6, 4]]
    """
    return by_period[:, ::-1].cumsum(axis=1)[:, ::-1]


def whole_counts(prior: Prior, documents: Records) -> Floats:
    """Return all the looks and clicks of each document, as a period holds them."""
    return np.column_stack([exposure_of(prior, documents), documents["events"][:, 0]])


def record(table: Table, column: int, owners: Ints, keys: Keys, times_ms: Ints, amounts: Floats) -> None:
    """Add looks or clicks to the periods of their searches. Those of searches before a restart are set apart."""
    queries, documents = table.queries, table.documents
    wanted = np.flatnonzero(has_periods(queries)[owners])
    if not len(wanted):
        return
    rows = locate(documents["key"], keys[wanted])
    wanted, rows = wanted[rows >= 0], rows[rows >= 0]
    owners, times_ms, amounts = owners[wanted], times_ms[wanted], amounts[wanted]
    np.add.at(documents["before_restart"][:, column], rows[times_ms <= queries["restarted_ms"][owners]], np.uint32(1))

    periods = np.full(len(owners), PERIODS - 1)
    late = np.flatnonzero(times_ms < queries["starts_ms"][:, -1][owners])
    periods[late] = (queries["starts_ms"][owners[late]] <= times_ms[late, None]).sum(axis=1) - 1

    def by_period(indexes: Ints, count: int) -> Floats:
        return np.bincount(indexes * PERIODS + periods, amounts, count * PERIODS).reshape(count, PERIODS).astype(float)

    documents["recent"][..., column] += by_period(rows, len(documents))
    if column == CLICKS:
        # The clicks of a document that one person is pushing have been struck out.
        documents["recent"][documents["events"][:, 0] == 0, :, CLICKS] = 0
    elif (robots := queries["robots"][:, None].astype(float)).any():
        queries["robot_looks"] += by_period(owners, len(queries)) * robots / np.maximum(1 - robots, 1e-3)


def open_periods(prior: Prior, table: Table, opening: Flags, start_ms: int, likelihoods: Floats, spared: Flags) -> None:
    """Start a period for some queries. Room is made where the least is lost, and never at a `spared` start.

    `likelihoods` are logarithms, of a change at each start.
    """
    queries, owners, places = table.queries, table.owners(), np.arange(PERIODS)
    documents, looks = table.documents, np.zeros((len(queries), PERIODS))
    new = (opening & ~has_periods(queries))[owners]
    documents["recent"][new, 0] = whole_counts(prior, documents[new])
    np.add.at(looks, owners, documents["recent"][..., LOOKS])
    losses = np.column_stack([np.full(len(queries), _LARGEST_MERGE), (looks / (since(looks) + 1e-9))[:, 1:-1]])
    lost = 1 + np.where(queries["starts_ms"][:, 1:] > 0, losses + spared[:, 1:], -1).argmin(axis=1)
    # What has been ruled out at the oldest start stays ruled out, and the rest of its odds move on.
    passed_on = np.exp(np.minimum(likelihoods[:, 1] - likelihoods[:, 2], 0)) * (opening & (lost == 1))
    queries["odds"][:, 2] += queries["odds"][:, 1] * passed_on[:, None]

    # Each period goes to this place. The one that is lost joins the one before it.
    targets = places - (places >= np.where(opening, lost, PERIODS)[:, None])
    moves = (targets[:, None] == places[:, None]).astype(np.float32)
    documents["recent"] = moves[owners] @ documents["recent"]
    queries["odds"] = moves @ queries["odds"]
    queries["robot_looks"] = (moves @ queries["robot_looks"][..., None])[..., 0]
    later = np.column_stack([queries["starts_ms"][:, 1:], np.full(len(queries), start_ms)])
    queries["starts_ms"] = np.where(targets < places, later, queries["starts_ms"])
    queries["odds"][queries["starts_ms"] == 0] = 0


def period_from(prior: Prior, table: Table, since_ms: int, uncounted_ms: int) -> int:
    """Return the first period of one query that starts at or after a time. It opens one if there is none."""
    query = table.queries[0]
    if query["starts_ms"][-1] < since_ms:
        spared = table.queries["starts_ms"] == query["suspected_ms"]
        open_periods(prior, table, np.ones(1, bool), max(since_ms, uncounted_ms), np.zeros((1, PERIODS)), spared)
    return int(query["starts_ms"].searchsorted(since_ms))
