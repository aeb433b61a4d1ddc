"""The stored pools, and the profiles that they add up."""

from collections.abc import Sequence

import numpy as np

from rankvane.arrays import Keys, Records, locate
from rankvane.models.sharing.members import move_members
from rankvane.models.state import POOLS, PROFILES, SOLE_SEARCHERS, State
from rankvane.policies.sharing.evidence import Evidence
from rankvane.policies.sharing.pool_keys import CLUSTER_COUNT, CLUSTERS, POOL_COUNT, WORDS
from rankvane.policies.sharing.pools import (
    CLICKERS,
    FORMS,
    LOG_RANKS,
    LOOKS,
    PEOPLE,
    POOLED,
    SHARED,
    changes,
    contributions,
    look_up,
    pool_of,
    pooled_keys,
    summed,
)
from rankvane.records.log import encode
from rankvane.records.profile import Profile, decode_profile

NO_PROFILE, _BLANK = (Profile(0, bytes(size), bytes(4 * POOL_COUNT), 0) for size in (0, SHARED.itemsize))


def read_profiles(state: State, query_keys: Sequence[int]) -> list[Profile]:
    return _decoded(state.get(PROFILES, query_keys))


def read_sole_profiles(state: State, people: Sequence[int]) -> list[Profile]:
    """Return the profiles of the queries that only one of these people has searched. Each has at most one."""
    return read_profiles(state, [int(each) for each in state.get(SOLE_SEARCHERS, people) if each])


def pools_of(profiles: Sequence[Profile]) -> Keys:
    """Return a row of pool keys for each profile."""
    packed = b"".join([each.packed_pools for each in profiles])
    return np.frombuffer(packed, np.uint32).reshape(-1, POOL_COUNT).astype(np.uint64)


def joined_pools(profiles: Sequence[Profile]) -> Keys:
    """Return `pools_of`, with zero for the clusters that a query has left."""
    pools, left = pools_of(profiles), b"".join([each.left or bytes(CLUSTER_COUNT) for each in profiles])
    pools[:, CLUSTERS] *= ~np.frombuffer(left, bool).reshape(-1, CLUSTER_COUNT)
    return pools


def read_evidence(state: State, query_keys: Sequence[int], pools: Keys, documents: Keys) -> Evidence:
    """Read what these pools hold of these documents, less what the queries' own profiles added.

    The arrays have a row for each query, and a document of key zero is padding.
    """
    real, with_totals = documents != 0, np.zeros((len(documents), documents.shape[1] + 1), np.uint64)
    with_totals[:, 1:] = documents
    fields = sorted({*pools.ravel().tolist(), *pool_of(documents).ravel().tolist()})
    stored_profiles, stored_pools = state.get_together({PROFILES: query_keys, POOLS: fields})
    sums, profiles = look_up(_joined(stored_pools), pooled_keys(pools, with_totals)), _decoded(stored_profiles)
    shared, owners = _documents_of([*profiles, _BLANK])
    rows = np.arange(len(pools), dtype=np.uint64)[:, None]
    # The blank record comes last, where the -1 of a document that is not found points.
    own = shared.take(locate(shared["key"] + owners, with_totals + rows))
    if len(shared) > 1:
        joined = np.ones(sums.shape[:2], np.float32)
        joined[:, :-1] = (pools[..., None] == joined_pools(profiles)[:, None]).any(axis=2)
        sums = np.maximum(sums - contributions(own).swapaxes(1, 2).take(FORMS, axis=1) * joined[..., None, None], 0)
    log_ranks = sums[:, -1, 1:, LOG_RANKS] / np.maximum(sums[:, -1, 1:, PEOPLE], 1)
    # One query that only one person has searched moves nothing, neither by its clicks nor by its looks.
    sums = sums[..., : LOOKS + 1] * (sums.take([CLICKERS, PEOPLE], axis=-1) > 1)
    return Evidence(
        sums[:, :, 1:] * real[:, None, :, None],
        sums[:, CLUSTERS, 0],
        own["clicks"][:, 1:] * real,
        own["looks"][:, 1:] * real,
        own["rank"][:, 1:],
        (pools[:, WORDS] != 0).sum(axis=1, dtype=np.float32),
        real,
        own["people"][:, 0] > 1,
        log_ranks,
    )


def replace_profiles(state: State, former: Sequence[Profile], latest: Sequence[Profile]) -> None:
    """Take some stored profiles out of the pools and put others in, in one pass."""
    parts, joined = [], [joined_pools(former), joined_pools(latest)]
    for profiles, pools, sign in zip((former, latest), joined, (-1, 1), strict=True):
        shared, owners = _documents_of(profiles)
        parts.append(changes(pools[owners], shared, sign))
    touched = np.unique(pool_of(np.concatenate([each["key"] for each in parts])))
    pooled = summed(np.concatenate([_joined(state.get(POOLS, touched.tolist())), *parts]))
    ends, packed = POOLED.itemsize * pool_of(pooled["key"]).searchsorted(touched, "right"), pooled.tobytes()
    spans = zip(touched.tolist(), [0, *ends.tolist()], ends.tolist(), strict=False)
    state.put(POOLS, {pool: packed[start:end] or None for pool, start, end in spans})
    state.put(PROFILES, {each.key: None for each in former if each.key} | {each.key: encode(each) for each in latest})
    state.put(SOLE_SEARCHERS, {each.sole_person: None for each in former if each.sole_person})
    state.put(SOLE_SEARCHERS, {each.sole_person: b"%d" % each.key for each in latest if each.sole_person})
    clusters = [pools[:, CLUSTERS].tolist() for pools in joined]
    move_members(state, zip(former, clusters[0], strict=True), zip(latest, clusters[1], strict=True))


def _decoded(stored: Sequence[bytes | None]) -> list[Profile]:
    return [decode_profile(each) if each else NO_PROFILE for each in stored]


def _joined(stored: Sequence[bytes | None]) -> Records:
    """Return the POOLED records of some stored pools. They are sorted if the pools' keys were."""
    return np.frombuffer(b"".join(filter(None, stored)), POOLED)


def _documents_of(profiles: Sequence[Profile]) -> tuple[Records, Records]:
    """Return the profiles' SHARED records end to end, and the index of each one's profile."""
    sizes = [len(each.packed_documents) // SHARED.itemsize for each in profiles]
    shared = np.frombuffer(b"".join([each.packed_documents for each in profiles]), SHARED)
    return shared, np.arange(len(sizes), dtype=np.uint64).repeat(np.array(sizes, int))
