"""Writes that are gathered first, then applied together or not at all."""

from collections.abc import Sequence

from rankvane.store.books import Books
from rankvane.store.entries import Logged, LogReader
from rankvane.store.link import script
from rankvane.store.node import Argument
from rankvane.store.records import Receipts, encode

# Lua's `unpack` fails near 8,000 values. The number is even, so pairs stay together.
_CHUNK = 2000


class Writes:
    def __init__(self, reader: LogReader, books: Books, learner: str, counter: tuple[str, int]) -> None:
        """`counter` is the field of the books that counts such commits, and its value when they were read."""
        self._link, self._keys = reader.link, reader.keys
        self._books = books
        self._fence = learner, *counter
        self._arguments: list[Argument] = []

    def __bool__(self) -> bool:
        return bool(self._arguments)

    def release(self, entries: Sequence[Logged], conversion_window_ms: int) -> None:
        """Let settled entries leave Redis, but for what late conversions need."""
        keys, last = self._keys, entries[-1].id
        if conversion_window_ms:
            receipts = Receipts(self._books.clicks + self._books.conversions, [entry.id for entry in entries])
            self._write("RPUSH", keys.receipts, encode(receipts))
        else:
            self._write_each(("DEL",), [f"{keys.rewards}{entry.id}" for entry in entries])
        self._write_each(("DEL",), [f"{keys.entry}{entry.id}" for entry in entries])
        self._write_each(("DEL",), [f"{keys.attachment}{entry.id}" for entry in entries if entry.attached])
        self._write("XTRIM", keys.log, "MINID", str(last.next()))
        self._write("HSET", keys.books, "released_to", str(last))

    def apply(self) -> bool:
        """False, with nothing written, if another learner has the lease or has committed meanwhile."""
        command = script("commit", (self._keys.lease, self._keys.books), *self._fence, *self._arguments)
        return bool(self._link.call(command)[0])

    def _write(self, *command: Argument) -> None:
        self._arguments += (len(command), *command)

    def _write_each(self, head: tuple[Argument, ...], items: Sequence[Argument]) -> None:
        for at in range(0, len(items), _CHUNK):
            self._write(*head, *items[at : at + _CHUNK])
