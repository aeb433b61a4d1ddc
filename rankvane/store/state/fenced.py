"""Writes that are gathered first, then applied together or not at all."""

from collections.abc import Sequence

from rankvane.records.log import ConversionIndex, encode
from rankvane.store.log.reader import Logged, LogReader
from rankvane.store.redis.client import script
from rankvane.store.redis.connection import Argument
from rankvane.store.state.progress import ShardProgress

# Lua's `unpack` fails near 8,000 values. The number is even, so pairs stay together.
_CHUNK = 2000


class FencedTransaction:
    """Gathers writes, which apply only if no other learner has the lease or has committed since."""

    def __init__(self, reader: LogReader, progress: ShardProgress, learner: str, counter: tuple[str, int]) -> None:
        """`counter` is the field of the progress that counts such commits, and its value when they were read."""
        self._client, self._keys = reader.client, reader.keys
        self._progress = progress
        self._fence = learner, *counter
        self._arguments: list[Argument] = []

    def __bool__(self) -> bool:
        return bool(self._arguments)

    def release(self, entries: Sequence[Logged], conversion_window_ms: int) -> None:
        """Let settled entries leave Redis, but for what late conversions need."""
        keys, last = self._keys, entries[-1].id
        if conversion_window_ms:
            index = ConversionIndex(self._progress.clicks + self._progress.conversions, [entry.id for entry in entries])
            self._write("RPUSH", keys.conversion_index, encode(index))
        else:
            self._write_each(("DEL",), [f"{keys.rewards}{entry.id}" for entry in entries])
        self._write_each(("DEL",), [f"{keys.entry}{entry.id}" for entry in entries])
        self._write_each(("DEL",), [f"{keys.attachment}{entry.id}" for entry in entries if entry.attached])
        self._write("XTRIM", keys.log, "MINID", str(last.next()))
        self._write("HSET", keys.progress, "released_to", str(last))

    def apply(self) -> bool:
        """Commit the writes. Return False, with nothing written, if the lease or the counter has changed."""
        command = script("commit", (self._keys.lease, self._keys.progress), *self._fence, *self._arguments)
        return bool(self._client.call(command)[0])

    def _write(self, *command: Argument) -> None:
        self._arguments += (len(command), *command)

    def _write_each(self, head: tuple[Argument, ...], items: Sequence[Argument]) -> None:
        for at in range(0, len(items), _CHUNK):
            self._write(*head, *items[at : at + _CHUNK])
