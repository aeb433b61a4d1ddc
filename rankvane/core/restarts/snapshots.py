"""Set a query's counters aside at a restart, with those of its segments, and bring them back."""

from collections.abc import Iterable, Sequence

import numpy as np

from rankvane.arrays import Ints, Keys
from rankvane.event_detector.events import Event
from rankvane.event_detector.evidence import compare
from rankvane.event_detector.verdict import hoped_rate
from rankvane.models.counters.codec import put_table, read_table, unpack_table
from rankvane.models.state import QUERIES, State
from rankvane.policies.counters.arithmetic import emptied, rekeyed, since, together
from rankvane.policies.counters.posterior import query_levels
from rankvane.policies.counters.prior import Prior
from rankvane.policies.counters.table import SHIFTED, TESTING, Table

_MOST_RESTARTS = 255
_DILUTED = 0.6


def counter_keys(events: Iterable[Event], query_keys: Keys, decided_ms: Ints) -> Keys:
    """Return the key of the counters that were in use when each decision was made."""
    salts = np.zeros(len(query_keys), np.uint64)
    earliest_ms = decided_ms.min(initial=np.iinfo(int).max)
    for event in events:
        if event.snapshot_span and event.snapshot_span[1] >= earliest_ms:
            after_ms, until_ms = event.snapshot_span
            salts[(query_keys == event.key) & (decided_ms > after_ms) & (decided_ms <= until_ms)] = event.salt
    return query_keys ^ salts


class Snapshots:
    """Moves counters between a query's own key and the salted keys under which restarts keep them."""

    def __init__(self, prior: Prior, segments: Iterable[int], state: State) -> None:
        self.prior, self._segments, self._state = prior, [0, *segments], state
        self.rewritten: set[int] = set()

    def read_queries(self, keys: Sequence[int]) -> list[bytes | None]:
        return self._state.get(QUERIES, keys)

    def table(self, keys: Sequence[int], salt: int = 0) -> Table:
        """Counters that were set aside come under the keys that they had before."""
        return rekeyed(read_table(self._state, [key ^ salt for key in keys]), np.array(keys, np.uint64))

    def restart(self, event: Event, mark: bytes | None) -> None:
        """Set a query's counters aside. What came after `mark`, its counters at an earlier time, stays in use."""
        keys = self._family(event)
        whole = self.table(keys)
        former = unpack_table([mark, *self.read_queries(keys[1:])]) if mark else whole
        fresh = since(self.table(keys[:1]), former) if mark else emptied(self.table(keys[:1]))
        self.write(former, event.salt)
        self.write(emptied(whole))
        header = fresh.queries
        header["level"] = hoped_rate(self.prior, self.table(keys[:1], event.salt))
        header["phase"], header["restarts"] = TESTING, min(int(header["restarts"][0]) + 1, _MOST_RESTARTS)
        self.write(fresh)

    def confirm(self, event: Event) -> None:
        self._end_testing(event, SHIFTED)

    def give_back(self, event: Event) -> None:
        """Add what this event set aside to the counters in use."""
        keys = self._family(event)
        former = self.table(keys, event.salt)
        fresh = self.table(keys)
        # If the fresh impressions were mostly robots', their clicks say how many were people's.
        seen = compare(self.prior, former, fresh)
        level = float((seen.clicks.sum() + 1) / (seen.expected.sum() + 1))
        fresh.documents["shown"] *= level if level < _DILUTED else 1
        joined = together(fresh, former)
        joined.queries["segment"] = joined.queries["key"] ^ np.uint64(event.key)
        self.write(joined)
        self._end_testing(event, int(former.queries["phase"][0]))
        self.drop(event)

    def drop(self, event: Event) -> None:
        self._state.put(QUERIES, {key ^ event.salt: None for key in self._family(event)})
        event.snapshot_span = None

    def _end_testing(self, event: Event, phase: int) -> None:
        table = self.table([event.key])
        table.queries["phase"] = phase
        table.queries["level"] = query_levels(self.prior, table)
        self.write(table)

    def _family(self, event: Event) -> list[int]:
        """The query's key, then those of its segments that have counters."""
        keys = [event.key ^ segment for segment in self._segments]
        pairs = zip(self.read_queries(keys), self.read_queries([key ^ event.salt for key in keys]), strict=True)
        return [key for key, pair in zip(keys, pairs, strict=True) if any(pair) or key == event.key]

    def write(self, table: Table, salt: int = 0) -> None:
        table = rekeyed(table, table.queries["key"] ^ np.uint64(salt))
        self.rewritten.update(table.queries["key"].tolist())
        put_table(self._state, table)
