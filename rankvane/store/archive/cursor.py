"""The archive's place in a shard. A range is claimed, then written under its own name, then released."""

from collections.abc import Sequence

from rankvane.records.log import EntryId
from rankvane.store.log.reader import Logged, LogReader
from rankvane.store.state.fenced import FencedTransaction
from rankvane.store.state.progress import MOVE_ERROR, ShardProgress


class ArchiveTransaction(FencedTransaction):
    """Moves the archive's cursor. Each method commits at once, and returns whether it could."""

    def __init__(self, reader: LogReader, progress: ShardProgress) -> None:
        super().__init__(reader, progress, progress.holder, ("archive_turn", progress.archive.turn))

    def claim(self, until: EntryId, conversions: int) -> bool:
        """Fix the contents of the next file, so that a retry writes the same one."""
        self._write("HSET", self._keys.progress, "claimed_to", str(until), "claimed_late", conversions)
        return self.apply()

    def finish(self, entries: Sequence[Logged], conversions: int, conversion_window_ms: int) -> bool:
        """Release what has been written from Redis, and clear the claim."""
        keys = self._keys
        if entries:
            self.release(entries, conversion_window_ms)
            self._write("HINCRBY", keys.progress, "held", -sum(entry.decisions for entry in entries))
        self._write("LTRIM", keys.late, conversions, -1)
        self._write("HINCRBY", keys.progress, "archived_late", conversions)
        self._write("HDEL", keys.progress, "claimed_to", "claimed_late", MOVE_ERROR)
        return self.apply()

    def erased(self, until: EntryId, outbox: EntryId) -> bool:
        self._write("HSET", self._keys.progress, "erased_to", str(until), "erased_outbox", str(outbox))
        self._write("HDEL", self._keys.progress, MOVE_ERROR)
        return self.apply()

    def failed(self, error: str) -> bool:
        self._write("HSET", self._keys.progress, MOVE_ERROR, error)
        return self.apply()
