"""Take erased people out of what one shard has in Redis."""

from collections.abc import Collection, Sequence

import msgspec
import numpy as np
from msgspec.structs import replace

from rankvane.event_detector.events import Event
from rankvane.event_detector.signals import History
from rankvane.records.features import pack_traces, unpack_traces, without_pages
from rankvane.records.log import ConversionIndex, Entry, EntryId, encode, pack_entry
from rankvane.store.log.reader import LogReader
from rankvane.store.redis.client import script
from rankvane.store.state.events import pack_history
from rankvane.store.state.fenced import FencedTransaction
from rankvane.store.state.progress import START, ShardProgress

_PAGE_HASHES = 500


class RedactionTransaction(FencedTransaction):
    """Rewrites records in place. A step in hand may have read them, so it fails and is done again."""

    def __init__(self, reader: LogReader, progress: ShardProgress) -> None:
        super().__init__(reader, progress, progress.holder, ("archive_turn", progress.archive.turn))

    def rewrite_entry(self, entry_id: EntryId, entry: Entry) -> None:
        for prefix, packed in zip((self._keys.entry, self._keys.attachment), pack_entry(entry), strict=True):
            self._write("SET", f"{prefix}{entry_id}", packed, "XX")

    def drop_busiest(self, queries: Sequence[str]) -> None:
        self._write_each(("ZREM", self._keys.busiest), queries)

    def rewrite_history(self, history: History) -> None:
        self._write("SET", self._keys.signals, pack_history(history))

    def rewrite_event(self, event: Event) -> None:
        self._write("HSET", self._keys.events, event.id, encode(event))

    def finish(self) -> bool:
        if self and self._progress.turn:
            self._write("HINCRBY", self._keys.progress, "turn", 1)
        # Nobody can tell whose these are.
        self._write("DEL", self._keys.damaged)
        return self.apply()


def redact(entry: Entry, places: Collection[int]) -> None:
    """Leave of these decisions only what the counters keep anyway: the query's key and the results."""
    for place in places:
        personal = dict.fromkeys(("request_id", "region", "context"))
        entry.decisions[place] = replace(
            entry.decisions[place], query="", user=b"", session=b"", seed=0, erased=True, **personal
        )
    entry.features, traces = without_pages(entry.features, places), unpack_traces(entry.traces)
    for trace in traces:
        theirs = np.isin(trace.rows, list(places))
        trace.values[theirs] = trace.firsts[theirs] = 0
    entry.traces = pack_traces(traces)


def erase_credit(reader: LogReader, progress: ShardProgress, people: Collection[bytes]) -> None:
    """Blank people's hashes beside the clicks that experiments keep for late conversions."""
    client, own = reader.client, reader.keys
    entries = [each.id for each in reader.entries(START, progress.settled_to)]
    # From the newest back, since the learner trims the other end.
    end = -1
    while page := client.one("LRANGE", own.conversion_index, end - _PAGE_HASHES + 1, end):
        entries += [entry for each in page for entry in msgspec.msgpack.decode(each, type=ConversionIndex).entries]
        end -= _PAGE_HASHES
    for at in range(0, len(entries), _PAGE_HASHES):
        names = [f"{own.rewards}{entry}" for entry in entries[at : at + _PAGE_HASHES]]
        client.one(*script("erase_credit", [own.progress], b"".join(people), *names))
