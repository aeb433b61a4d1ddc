"""Sharing as a model. It keeps the pools and fits the trust in them, and the counters read both."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from rankvane.arrays import Floats
from rankvane.models.base import Model
from rankvane.models.batches import TrainingBatch
from rankvane.models.counters.prior import store_prior
from rankvane.models.sharing.examples import read_sample, store_examples
from rankvane.models.sharing.pools import (
    NO_PROFILE,
    pools_of,
    read_evidence,
    read_profiles,
    read_sole_profiles,
    replace_profiles,
)
from rankvane.models.sharing.retention import drop_stale_profiles
from rankvane.models.state import EXAMPLES, MEMBERS, POOLS, PROFILES, SOLE_SEARCHERS, State
from rankvane.policies.counters.table import SETTLED
from rankvane.policies.sharing.evidence import Evidence, shared_prior
from rankvane.policies.sharing.fitting import fit_trust
from rankvane.policies.sharing.pool_keys import CLUSTERS
from rankvane.policies.sharing.pools import SHARED
from rankvane.records.profile import Profile, ProfileUpdate
from rankvane.records.surface import Surface

_UPDATES_AT_ONCE = 500
# The log Bayes factor below which a query leaves a cluster.
_PARTING_SUPPORT = -3
_REFIT_GROWTH, _REFIT_LEAST, _REFIT_EVERY_MS = 1.25, 10, 1_800_000


class SharingModel(Model[None]):
    """No policy names it: it serves them all through the counters' prior."""

    source, keys = "sharing", (PROFILES, POOLS, MEMBERS, SOLE_SEARCHERS, EXAMPLES)

    def serves(self, surface: Surface) -> bool:
        return True

    def learn(self, state: State, batch: TrainingBatch) -> None:
        updates = list({each.profile.key: each for each in batch.profile_updates}.values())
        # Of the queries that only one person has searched, their last stands for all. So making up more gains nothing.
        updates = list({each.profile.sole_person or (each.profile.key,): each for each in updates}.values())
        for at in range(0, len(updates), _UPDATES_AT_ONCE):
            _pool(state, batch, updates[at : at + _UPDATES_AT_ONCE])
        drop_stale_profiles(state, batch)
        _refit(state, batch)

    def copy(self, state: State, surface: Surface, origin_state: State, origin: Surface) -> None:
        """Take nothing. An arm reads its surface's pools, and a promoted one's queries are shared as they grow."""


SHARING = SharingModel()


def _pool(state: State, batch: TrainingBatch, updates: Sequence[ProfileUpdate]) -> None:
    """Put the queries in their pools, and in the sample with what the pools say of them."""
    former, progress = read_profiles(state, [each.profile.key for each in updates]), batch.summary.sharing
    latest = list(map(_updated, former, updates))
    people = [each.sole_person for each in latest if each.sole_person]
    replaced = {each.key: each for each in (*former, *read_sole_profiles(state, people)) if each is not NO_PROFILE}
    progress.profiles += len(latest) - len(replaced)
    progress.examples += len(latest)
    # Queries that are new together must see each other, so all go in before any is judged.
    replace_profiles(state, list(replaced.values()), latest)
    width = max(len(each.packed_documents) for each in latest)
    packed = b"".join([each.packed_documents.ljust(width, b"\0") for each in latest])
    documents, prior = np.frombuffer(packed, SHARED).reshape(len(latest), -1)[:, 1:], batch.prior
    evidence = read_evidence(state, [each.key for each in latest], pools_of(latest), documents["key"])
    means, strengths = prior.expect(documents["rank"], SETTLED)
    means = means * prior.for_value(documents["log_value"])
    support = shared_prior(evidence, prior.trust, means, strengths).support
    _part(state, latest, evidence, support)
    store_examples(state, updates, evidence.signals(means), support, evidence.kinds(means))


def _part(state: State, profiles: Sequence[Profile], evidence: Evidence, support: Floats) -> None:
    """Take queries out of the clusters that they disagree with, and put back those that no longer do."""
    # The side with fewer clicks leaves, or two that disagree would both leave, and then both come back.
    outweighed = evidence.others[:, CLUSTERS, :, 0].sum(axis=2) > evidence.own_clicks.sum(axis=1, keepdims=True)
    left = [row.tobytes() if row.any() else b"" for row in (support < _PARTING_SUPPORT) & outweighed]
    if moved := [at for at, each in enumerate(profiles) if each.left != left[at]]:
        replace_profiles(state, [profiles[at] for at in moved], [replace(profiles[at], left=left[at]) for at in moved])


def _updated(former: Profile, update: ProfileUpdate) -> Profile:
    pools = (update.profile if update.searched or former is NO_PROFILE else former).packed_pools
    return replace(update.profile, packed_pools=pools, text=update.profile.text or former.text, left=former.left)


def _refit(state: State, batch: TrainingBatch) -> None:
    """Fit the trust again if the examples have grown by a quarter, or at all in half an hour."""
    progress = batch.summary.sharing
    grown = progress.examples >= _REFIT_GROWTH * progress.fitted_examples + _REFIT_LEAST
    aged = progress.examples > progress.fitted_examples > 0 and batch.now_ms - progress.fitted_ms > _REFIT_EVERY_MS
    if grown or aged:
        progress.fitted_examples, progress.fitted_ms = progress.examples, batch.now_ms
        if (sample := read_sample(state, batch.prior)) and sample.clicks.any():
            store_prior(state, replace(batch.prior, trust=fit_trust(sample)))
