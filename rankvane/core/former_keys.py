"""Add the counters that Rankvane 0.1.0 kept for a spelling to those of the query that it now belongs to.

Only a hash of the spelling was stored, so this waits until it is searched again. That decision has the former key.
The former counters may be another shard's, which only their own learner can delete. So the same commit that adds
them stores an empty query as a receipt. It is newer than they are, and outlasts them under retention.
"""

from collections.abc import Callable, Sequence

import numpy as np

from rankvane.arrays import Records
from rankvane.contract.settings import DAY_S
from rankvane.models.batches import TrainingBatch
from rankvane.models.counters.codec import put_table, read_table
from rankvane.models.state import QUERIES, State
from rankvane.policies.counters.arithmetic import rekeyed, together
from rankvane.policies.counters.table import COMMON_PEOPLE, Table
from rankvane.records.surface import Surface

_SUMMED = "searches", "randomised", "anonymous", "people", "repetition"
_INHERITED = "segment", "level", "usual_list", "usual_votes"


def merge_former_keys(batch: TrainingBatch, state: State, state_of: Callable[[Surface], State]) -> None:
    """Merge the former counters of this batch's spellings, once each. `state_of` opens a shard for reading.

    If a read fails, the spellings before it stay merged, and the others wait for their next search.
    """
    surface = batch.surface
    keys = {each.former_key: each.query_key for each in batch.decisions if each.former_key}
    for shard in sorted(set(map(surface.shard_of, keys))):
        origin = state if shard == surface.shard else state_of(surface.shards[shard])
        own = [former for former in keys if surface.shard_of(former) == shard]
        receipts = state.get(QUERIES, [former ^ keys[former] for former in own])
        waiting = [former for former, receipt in zip(own, receipts, strict=True) if not receipt]
        for former in _stored(origin, waiting):
            _merge(batch, origin, former, state, keys[former])


def _stored(state: State, keys: Sequence[int]) -> list[int]:
    return [key for key, packed in zip(keys, state.get(QUERIES, keys), strict=True) if packed]


def _merge(batch: TrainingBatch, origin: State, former: int, state: State, key: int) -> None:
    segments = {0, *batch.summary.segments, *(each.listing.segment for each in batch.decisions)}
    former_keys = _stored(origin, [former ^ segment for segment in sorted(segments)])
    earlier = read_table(origin, former_keys)
    # Counters this old may have been added already, by a merge whose receipt has expired.
    if (
        earlier.documents["seen_at"].max(initial=0)
        < batch.now_ms / 1000 - batch.surface.settings.retention_days * DAY_S
    ):
        return
    table, receipt = read_table(state, [each ^ former ^ key for each in former_keys]), read_table(state, [former ^ key])
    put_table(state, _joined(table, rekeyed(earlier, table.queries["key"])) + receipt)
    if origin is state:
        state.put(QUERIES, dict.fromkeys(former_keys))


def _joined(table: Table, earlier: Table) -> Table:
    """Return the sum of two tables with the same keys, whose searches were all different ones."""
    joined = together(table, earlier)
    queries, unseen = joined.queries, table.queries["documents"] == 0
    for column in _INHERITED:
        queries[column][unseen] = earlier.queries[column][unseen]
    for column in _SUMMED:
        queries[column] += earlier.queries[column]
    queries["widest"] = np.maximum(queries["widest"], earlier.queries["widest"])
    for row, marks in enumerate(earlier.queries["first_people"]):
        queries["people"][row] -= _add_people(queries["first_people"][row], marks)
    return joined


def _add_people(marks: Records, others: Records) -> int:
    """Add the marks of other people where there is room. Return how many were there already, who count only once."""
    known = ((others[:, None] == marks) & (marks != 0)).any(axis=(1, 2))
    people = np.concatenate([marks[marks.any(axis=1)], others[others.any(axis=1) & ~known]])[:COMMON_PEOPLE]
    marks[: len(people)] = people
    return int(known.sum())
