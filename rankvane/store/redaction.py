"""Take erased people out of what one shard has in Redis."""

from collections.abc import Collection, Sequence

import msgspec
import numpy as np
from msgspec.structs import replace

from rankvane.event_detector.events import Event
from rankvane.event_detector.signals import History
from rankvane.store.books import START, Books
from rankvane.store.entries import LogReader
from rankvane.store.events import pack_history
from rankvane.store.features import without_pages
from rankvane.store.link import script
from rankvane.store.rankers import pack_plays, unpack_plays
from rankvane.store.records import Entry, EntryId, Receipts, encode, pack_entry
from rankvane.store.writes import Writes

_PAGE_HASHES = 500


class RedactionCommit(Writes):
    """Rewrites records in place. The learner's turn in hand may have read them, so it then fails and is done again."""

    def __init__(self, reader: LogReader, books: Books) -> None:
        super().__init__(reader, books, books.holder, ("archive_turn", books.archive.turn))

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
        if self and self._books.turn:
            self._write("HINCRBY", self._keys.books, "turn", 1)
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
    entry.features, plays = without_pages(entry.features, places), unpack_plays(entry.plays)
    for play in plays:
        theirs = np.isin(play.rows, list(places))
        play.values[theirs] = play.firsts[theirs] = 0
    entry.plays = pack_plays(plays)


def erase_credit(reader: LogReader, books: Books, people: Collection[bytes]) -> None:
    """Blank their hashes beside the clicks that experiments keep for late conversions."""
    link, own = reader.link, reader.keys
    entries = [each.id for each in reader.entries(START, books.settled_to)]
    # From the newest back, since the learner trims the other end.
    end = -1
    while page := link.one("LRANGE", own.receipts, end - _PAGE_HASHES + 1, end):
        entries += [entry for each in page for entry in msgspec.msgpack.decode(each, type=Receipts).entries]
        end -= _PAGE_HASHES
    for at in range(0, len(entries), _PAGE_HASHES):
        names = [f"{own.rewards}{entry}" for entry in entries[at : at + _PAGE_HASHES]]
        link.one(*script("erase_credit", [own.books], b"".join(people), *names))
