"""The queries that have had searches since they were last judged. The learner has time for only so many."""

from typing import NamedTuple

from rankvane.core.restarts.event_log import EventLog
from rankvane.models.batches import TrainingBatch
from rankvane.policies.counters.periods import has_periods
from rankvane.policies.counters.table import is_common

# With fewer clicks, a query's rates are still loose enough to follow a change by themselves.
_LEAST_CLICKS = 20
_TURNS_A_BUCKET = 4
_DOCUMENTS_A_SECOND, _DOCUMENTS_AT_ONCE, _MOST_WAITING = 3000, 10_000, 20_000


class _Waiting(NamedTuple):
    steps: int
    """How many of the learner's have counted it."""
    documents: int
    text: str


class WaitingQueries:
    """It is not stored. A query that a new learner does not know of is judged after its next search."""

    def __init__(self) -> None:
        self._queries: dict[int, _Waiting] = {}
        self._taken_ms = 0

    def add(self, batch: TrainingBatch, log: EventLog) -> None:
        """Add the batch's queries that are followed, or have clicks enough to be."""
        if not batch.counted or batch.surface.settings.events.mode == "off":
            return
        queries, waiting = batch.counted.queries, self._queries
        ripe = is_common(queries) & (batch.counted.clicks() >= _LEAST_CLICKS) & batch.surface.detects_events
        new = {}
        for key, documents in queries[["key", "documents"]][has_periods(queries) | ripe].tolist():
            if key in waiting:
                waiting[key] = _Waiting(waiting[key].steps + 1, documents, waiting[key].text)
            else:
                new[key] = documents
        # Segments and filtered lists have no text, and are left out.
        texts = {each.listing.query_key: each.query for each in batch.decisions if not each.erased} if new else {}
        for key, documents in new.items():
            if (key in texts or log.of_query(key)) and len(waiting) < _MOST_WAITING:
                waiting[key] = _Waiting(1, documents, texts[key] if key in texts else log.of_query(key)[-1].query)

    def take(self, now_ms: int, bucket_ms: int) -> dict[int, str]:
        """Take the busiest, if it is time. Return their texts by their keys."""
        texts: dict[int, str] = {}
        if self._queries and (elapsed_ms := now_ms - self._taken_ms) >= bucket_ms / _TURNS_A_BUCKET:
            self._taken_ms, room = now_ms, min(elapsed_ms / 1000 * _DOCUMENTS_A_SECOND, _DOCUMENTS_AT_ONCE)
            for key in sorted(self._queries, key=lambda each: -self._queries[each].steps):
                _, documents, texts[key] = self._queries.pop(key)
                if (room := room - documents) <= 0:
                    break
        return texts
