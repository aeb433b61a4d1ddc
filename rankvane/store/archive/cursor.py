"""The archive's place in a shard. A range is claimed, then written under its own name, then released."""

from collections.abc import Sequence

from rankvane.store.books import MOVE_ERROR, Books
from rankvane.store.entries import Logged, LogReader
from rankvane.store.records import EntryId
from rankvane.store.writes import Writes


class ArchiveCommit(Writes):
    def __init__(self, reader: LogReader, books: Books) -> None:
        super().__init__(reader, books, books.holder, ("archive_turn", books.archive.turn))

    def claim(self, until: EntryId, conversions: int) -> bool:
        self._write("HSET", self._keys.books, "claimed_to", str(until), "claimed_late", conversions)
        return self.apply()

    def finish(self, entries: Sequence[Logged], conversions: int, conversion_window_ms: int) -> bool:
        keys = self._keys
        if entries:
            self.release(entries, conversion_window_ms)
            self._write("HINCRBY", keys.books, "held", -sum(entry.decisions for entry in entries))
        self._write("LTRIM", keys.late, conversions, -1)
        self._write("HINCRBY", keys.books, "archived_late", conversions)
        self._write("HDEL", keys.books, "claimed_to", "claimed_late", MOVE_ERROR)
        return self.apply()

    def erased(self, until: EntryId, outbox: EntryId) -> bool:
        self._write("HSET", self._keys.books, "erased_to", str(until), "erased_outbox", str(outbox))
        self._write("HDEL", self._keys.books, MOVE_ERROR)
        return self.apply()

    def failed(self, error: str) -> bool:
        self._write("HSET", self._keys.books, MOVE_ERROR, error)
        return self.apply()
