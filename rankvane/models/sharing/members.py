"""The stored lists of each cluster's queries. They hold only those whose text may be shown."""

from collections.abc import Iterable, Sequence

import numpy as np

from rankvane.models.state import MEMBERS, State
from rankvane.records.profile import Profile

_MOST_MEMBERS = 32

Memberships = Iterable[tuple[Profile, list[int]]]
"""Profiles, each with the keys of its clusters."""


def read_members(state: State, clusters: Sequence[int]) -> list[list[int]]:
    """Return the keys of the queries that joined each cluster last."""
    return [np.frombuffer(each or b"", np.uint64).tolist() for each in state.get(MEMBERS, clusters)]


def move_members(state: State, former: Memberships, latest: Memberships) -> None:
    """Follow a replacement of profiles."""
    before, after = (
        {(cluster, profile.key) for profile, clusters in each if profile.text for cluster in clusters if cluster}
        for each in (former, latest)
    )
    clusters = sorted({cluster for cluster, _ in before ^ after})
    members = dict(zip(clusters, read_members(state, clusters), strict=True))
    for cluster, key in sorted(before ^ after):
        members[cluster] = [each for each in members[cluster] if each != key] + [key] * ((cluster, key) in after)
    state.put(
        MEMBERS, {key: np.array(each[-_MOST_MEMBERS:], np.uint64).tobytes() or None for key, each in members.items()}
    )
