"""What a query adds to its pools, and the sums that they hold."""

import numpy as np

from rankvane.arrays import Floats, Keys, Records, within_runs
from rankvane.policies.sharing.pool_keys import CLUSTERS, POOL_COUNT

# Both layouts are stored as they are. A query shares these of each document. `rate` is the prior's for its rank,
# and `people` is 1 if only one person has searched the query, and otherwise 2.
SHARED = np.dtype(
    [
        *[("key", "<u8"), ("clicks", "<f4"), ("looks", "<f4"), ("rate", "<f4")],
        *[("rank", "<u2"), ("log_value", "<f2"), ("people", "u1")],
    ]
)
# The key is the pool's above the low half of the document's, so pools in the order of their keys are sorted.
# The sums are whole numbers of `_UNIT`, so that a query can be taken out again exactly.
CLICKS, LOOKS, PEOPLE, CLICKERS, LOG_RANKS = range(_SUM_COUNT := 5)
POOLED = np.dtype([("key", "<u8"), ("sums", "<i4", _SUM_COUNT)])
_UNIT = 1 / 256

# In place of a document's key: the row that has a query's searches for clicks, and all its documents' looks.
TOTALS = np.uint64(0)
MOST_POOLED = 512
# However busy a query is, it is one witness of how a document does elsewhere, worth this many expected clicks.
_WITNESS_CLICKS = 3.0
# In a cluster it counts in full, up to about this many.
_CLUSTER_CLICKS = 2000.0
_HALF, _LOW = np.uint64(32), np.uint64(0xFFFFFFFF)
_MOST_CLICKS = np.array([_WITNESS_CLICKS, _CLUSTER_CLICKS], np.float32)
# Which of its `contributions` a query makes to each of its pools, and then to the surface's.
FORMS = np.isin(np.arange(POOL_COUNT + 1), np.arange(POOL_COUNT)[CLUSTERS]).astype(int)


def pooled_keys(pools: Keys, documents: Keys) -> Keys:
    """Return the key of each document in each pool, by query, pool and document. The surface's pool comes last.

    That one is too large to be stored whole, so there each document is a pool of its own.
    """
    keys: Keys = np.concatenate([pools[..., None] << _HALF | documents[:, None] & _LOW, documents[:, None]], axis=1)
    return keys


def pool_of(keys: Keys) -> Keys:
    return keys >> _HALF


def contributions(shared: Records) -> Floats:
    """Return the sums that SHARED records add: by record, then to a plain pool and to a cluster."""
    say = _MOST_CLICKS / (_MOST_CLICKS + (shared["rate"] * shared["looks"])[..., None])
    say[..., 0] *= shared["key"] != TOTALS
    sums = np.empty((*say.shape, _SUM_COUNT), np.float32)
    sums[..., CLICKS], sums[..., LOOKS] = say * shared["clicks"][..., None], say * shared["looks"][..., None]
    sums[..., PEOPLE] = people = shared["people"][..., None] * (sums[..., LOOKS] > _UNIT / 2)
    sums[..., CLICKERS] = people * (shared["clicks"] > 0)[..., None]
    sums[..., LOG_RANKS] = people * np.log1p(shared["rank"])[..., None]
    return np.rint(sums / _UNIT) * _UNIT


def look_up(pooled: Records, keys: Keys) -> Floats:
    """Return the sums under each key, from sorted POOLED records."""
    if not len(pooled):
        return np.zeros((*keys.shape, _SUM_COUNT), np.float32)
    found = pooled.take(pooled["key"].searchsorted(keys), mode="clip")
    sums: Floats = found["sums"].astype(np.float32) * ((found["key"] == keys) * np.float32(_UNIT))[..., None]
    return sums


def changes(pools: Keys, shared: Records, sign: int) -> Records:
    """Return POOLED records that add or take out SHARED ones. `pools` has a row for each."""
    keys = pooled_keys(pools, shared["key"][:, None])[..., 0]
    sums = contributions(shared)[:, FORMS]
    wanted = (pool_of(keys) != 0) & (sums[..., LOOKS] > 0)
    records = np.empty(np.count_nonzero(wanted), POOLED)
    records["key"], records["sums"] = keys[wanted], sign * (sums[wanted] / _UNIT).clip(max=1 << 30)
    return records


def summed(pooled: Records) -> Records:
    """Add up POOLED records by key. A pool that grows too large keeps the documents with most evidence.

    One that it dropped starts from nothing if it comes back, so the sums of a full pool can be too low.
    """
    if not len(pooled):
        return pooled
    pooled = pooled[pooled["key"].argsort()]
    firsts = np.flatnonzero(np.append(True, pooled["key"][1:] != pooled["key"][:-1]))
    sums = np.add.reduceat(pooled["sums"], firsts, dtype=np.int64).clip(0, np.iinfo(np.int32).max)
    pooled = pooled[firsts]
    pooled["sums"] = sums
    pooled = pooled[sums[:, LOOKS] > 0]
    pools = pool_of(pooled["key"])
    sizes = np.unique(pools, return_counts=True)[1]
    if sizes.max(initial=0) <= MOST_POOLED:
        return pooled
    strongest_first = np.lexsort((-10.0 * pooled["sums"][:, CLICKS] - pooled["sums"][:, LOOKS], pools))
    return pooled[np.sort(strongest_first[within_runs(sizes) < MOST_POOLED])]
