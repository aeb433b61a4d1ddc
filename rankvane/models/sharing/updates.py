"""Turn a shard's counters into updates for the pools, when they have grown enough to be worth one."""

from collections.abc import Sequence

import numpy as np

from rankvane.arrays import Flags, Ints, Keys, Records, within_runs
from rankvane.models.batches import TrainingBatch
from rankvane.models.counters.codec import unpack_table
from rankvane.models.counters.lists import LatestSearch
from rankvane.models.sharing.features import sampled_features
from rankvane.models.state import QUERIES, State
from rankvane.policies.clickers import has_one_clicker
from rankvane.policies.counters.posterior import exposure_of
from rankvane.policies.counters.prior import Prior
from rankvane.policies.counters.table import SETTLED, Table, is_common, is_witnessed, sole_people
from rankvane.policies.sharing.pool_keys import COMPARED_RESULTS, pool_keys
from rankvane.policies.sharing.pools import SHARED
from rankvane.records.profile import Profile, ProfileUpdate

_GROWTH, _MOST_SEARCHES_APART = 1.1, 200
_MOST_DOCUMENTS, _LEAST_LOOKS = 64, 0.01
# Traffic that needs more updates than this has evidence to spare. A query that is passed over stays due.
_UPDATES_A_SECOND, _UPDATES_IN_A_BURST = 100, 2000
# The first shard's commit rewrites about 15 pools for each, and Redis answers no search meanwhile.
_STEP_UPDATES = 300


def take_due(batch: TrainingBatch, queries: Records, eligible: Flags, live: bool) -> Ints:
    """Return the `eligible` queries that are due for an update, and mark them as shared.

    Of `live` traffic only so many are taken, in a step and in a second. Those with most news come first.
    """
    shared, searches = queries["shared_searches"], queries["searches"]
    grown = searches > np.minimum(shared * _GROWTH, shared + _MOST_SEARCHES_APART)
    due = eligible & grown & (queries["segment"] == 0) & (queries["documents"] > 0)
    progress = batch.summary.sharing
    recent = max(progress.updates_made - (batch.now_ms - progress.updates_ms) / 1000 * _UPDATES_A_SECOND, 0)
    most = min(max(int(_UPDATES_IN_A_BURST - recent), 0), _STEP_UPDATES) if live else None
    taken: Ints = np.flatnonzero(due)[(shared - searches)[due].argsort(kind="stable")[:most]]
    if live and len(taken):
        progress.updates_made, progress.updates_ms = recent + len(taken), batch.now_ms
    shared[taken] = searches[taken]
    return taken


def make_updates(
    batch: TrainingBatch, table: Table, due: Ints, searches: Sequence[LatestSearch | None]
) -> list[ProfileUpdate]:
    """Return the updates of some of a table's queries, given the latest search of each if the batch has one."""
    queries, documents = table.queries[due], _shared_documents(batch.prior, table, due)
    texts = [batch.decisions[each.decision].query if each else "" for each in searches]
    results = _first_results(searches, documents)
    pools = pool_keys(texts, batch.hash_text, results, results != 0).astype(np.uint32)
    features = sampled_features(batch, searches, [each["key"][1:] for each in documents])
    common, witnessed = is_common(queries).tolist(), is_witnessed(queries).tolist()
    headers = queries[["key", "phase", "restarted_ms"]].tolist()
    people, now_s = sole_people(queries).tolist(), batch.now_ms // 1000
    return [
        ProfileUpdate(
            Profile(
                key,
                documents[at].tobytes(),
                pools[at].tobytes(),
                now_s,
                None if witnessed[at] else people[at],
                texts[at] if common[at] else "",
            ),
            bool(search and len(search.documents)),
            phase != SETTLED or restarted_ms > 0,
            features[at],
        )
        for at, ((key, phase, restarted_ms), search) in enumerate(zip(headers, searches, strict=True))
        if len(documents[at]) > 1
    ]


def share_stored_counters(state: State, batch: TrainingBatch) -> None:
    """Make updates of the next page of the counters that were stored before there were pools, if any are left."""
    progress = batch.summary.sharing
    if progress.warm_cursor is not None:
        cursor, page = state.scan(QUERIES, progress.warm_cursor, _STEP_UPDATES)
        progress.warm_cursor, table = cursor or None, unpack_table(page)
        in_use = ~np.isin(table.queries["key"], np.array(batch.snapshots, np.uint64))
        # The marks are not stored, so each query is due again at its next search, which tells its words.
        if len(due := take_due(batch, table.queries, in_use & (table.queries["shared_searches"] == 0), live=False)):
            batch.profile_updates += make_updates(batch, table, due, [None] * len(due))


def _shared_documents(prior: Prior, table: Table, due: Ints) -> list[Records]:
    """Return each query's SHARED records: its totals, then its documents by how often they were looked at."""
    counts = table.queries["documents"].astype(int)
    owners, places = np.arange(len(due)).repeat(counts[due]), within_runs(counts[due])
    documents = table.documents[(counts.cumsum() - counts)[due][owners] + places]
    shared = np.zeros(len(documents), SHARED)
    shared["key"], shared["looks"] = documents["key"] ^ table.queries["key"][due][owners], exposure_of(prior, documents)
    shared["clicks"] = documents["events"][:, 0] * ~(documents["repeated"] & has_one_clicker(documents))
    # Counts that may be of a former meaning fade for other queries at once.
    for column in "clicks", "looks":
        shared[column] *= 1 - documents["doubt"].astype(np.float32)
    shared["rank"], shared["log_value"] = np.minimum(documents["rank"], 0xFFFF), documents["log_value"]
    shared["rate"] = prior.expect(documents["rank"], SETTLED)[0] * prior.for_value(documents["log_value"])
    order = np.lexsort((-shared["looks"], owners))
    order = order[(places < _MOST_DOCUMENTS) & (shared["looks"][order] > _LEAST_LOOKS)]
    shared, owners, totals = shared[order], owners[order], np.zeros(len(due), SHARED)
    totals["clicks"], totals["looks"] = table.queries["searches"][due], np.bincount(owners, shared["looks"], len(due))
    # At this rate, the totals are discounted about as much as the documents are.
    expected = np.bincount(owners, shared["rate"] * shared["looks"] ** 2, len(due))
    totals["rate"] = expected / np.maximum(totals["looks"], _LEAST_LOOKS) ** 2
    totals["people"] = 1 + is_witnessed(table.queries[due])
    shared["people"] = totals["people"][owners]
    starts = owners.searchsorted(np.arange(len(due)))
    return np.split(np.insert(shared, starts, totals), (starts + np.arange(len(due)))[1:])


def _first_results(searches: Sequence[LatestSearch | None], documents: Sequence[Records]) -> Keys:
    """Return each query's first results, then zeros. With no first page to go by, they are those that were shown."""
    results = np.zeros((len(searches), COMPARED_RESULTS), np.uint64)
    for row, search, shared in zip(results, searches, documents, strict=True):
        keys = search.documents if search and len(search.documents) else shared["key"][1:][shared["rank"][1:].argsort()]
        row[: len(keys)] = keys[:COMPARED_RESULTS]
    return results
