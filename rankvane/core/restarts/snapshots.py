"""Set aside the counts that a change has outdated, with those of the query's segments, and bring them back."""

from collections.abc import Sequence

import numpy as np

from rankvane.core.restarts.changes import apply_change
from rankvane.event_detector.events import Event
from rankvane.event_detector.evidence import Evidence
from rankvane.models.batches import TrainingBatch
from rankvane.models.counters.codec import put_table, read_table
from rankvane.models.state import QUERIES, State
from rankvane.policies.counters.arithmetic import rekeyed, together
from rankvane.policies.counters.periods import period_from, whole_counts
from rankvane.policies.counters.posterior import query_levels
from rankvane.policies.counters.table import Table


class Snapshots:
    """Moves counts between a query's own key and the salted key of an event."""

    def __init__(self, batch: TrainingBatch, state: State) -> None:
        self._prior, self._segments, self._state = batch.prior, [0, *batch.summary.segments], state

    def set_aside(self, event: Event, evidence: Evidence, first: bool) -> None:
        """Apply a confirmed change, and keep what it takes out. See `apply_change`."""
        keys = self._family(event)
        table = read_table(self._state, keys)
        outdated = apply_change(self._prior, table, evidence, first)
        if event.has_snapshot:
            outdated = together(self._read(keys, event.salt), outdated)
        put_table(self._state, table + rekeyed(outdated, outdated.queries["key"] ^ np.uint64(event.salt)))
        event.has_snapshot, event.changed_ms = True, int(table.queries["changed_ms"][0])

    def give_back(self, event: Event) -> Table:
        """Add what this event set aside to the counters in use, as counts from before all periods. Return it."""
        keys = self._family(event)
        former, fresh = self._read(keys, event.salt), read_table(self._state, keys)
        self.drop(event)
        if fresh.queries["changed_ms"][0] != event.changed_ms:
            return former
        joined = together(fresh, former)
        earlier, later = (each.rows(joined.documents["key"]) for each in (former, fresh))
        for column in "own_rate", "own_shape", "changed_ms", "hint", "before_change":
            joined.documents[column] = earlier[column]
        joined.documents["recent"] = later["recent"]
        joined.documents["recent"][:, 0] += whole_counts(self._prior, earlier)
        for column in "phase", "changed_ms":
            joined.queries[column] = former.queries[column]
        joined.queries["segment"] = joined.queries["key"] ^ np.uint64(event.key)
        joined.queries["level"][0] = query_levels(self._prior, joined)[0]
        put_table(self._state, joined)
        return former

    def resume(self, event: Event, uncounted_ms: int) -> None:
        """Take up a test that formats 1 and 2 began by setting all counts aside. The fresh ones become a period."""
        former, table = self.give_back(event), read_table(self._state, [event.key])
        documents, earlier = table.documents, former.rows(table.documents["key"])
        event.since_ms = min(event.time_ms, uncounted_ms)
        period = period_from(self._prior, table, event.since_ms, event.since_ms)
        documents["recent"][:, 0] = before = whole_counts(self._prior, earlier)
        documents["recent"][:, period] = np.maximum(whole_counts(self._prior, documents) - before, 0)
        documents["before_restart"] = np.column_stack([earlier["impressions"], earlier["clicks"]])
        table.queries["restarted_ms"] = event.time_ms
        put_table(self._state, table)

    def drop(self, event: Event) -> None:
        self._state.put(QUERIES, {key ^ event.salt: None for key in self._family(event)})
        event.has_snapshot = False

    def _family(self, event: Event) -> list[int]:
        """Return the query's key, then those of its segments that have counters."""
        keys = [event.key ^ segment for segment in self._segments]
        pairs = zip(*(self._state.get(QUERIES, [key ^ salt for key in keys]) for salt in (0, event.salt)), strict=True)
        return [key for key, pair in zip(keys, pairs, strict=True) if any(pair) or key == event.key]

    def _read(self, keys: Sequence[int], salt: int) -> Table:
        """Return counts that were set aside, under the keys that they had before."""
        return rekeyed(read_table(self._state, [key ^ salt for key in keys]), np.array(keys, np.uint64))
