"""Read a shard's log."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from rankvane.store.keys import ShardKeys
from rankvane.store.link import Link
from rankvane.store.records import CREDITED_FIELD, REWARD_IDENTITY, WEIGHTS_FIELD, EntryId, Outcomes

# Replies stay near this size, so that Redis is never kept from the workers for long.
PAGE_BYTES = 1 << 19
_PAGE_ENTRIES = 1000


class Logged(NamedTuple):
    id: EntryId
    decisions: int
    window_ms: int
    packed: bytes
    attached: int
    """The bytes of its attachment."""


class LogReader:
    def __init__(self, link: Link, surface: str) -> None:
        self.link = link
        self.keys = ShardKeys(surface)

    def entries(self, after: EntryId, until: EntryId | int | str) -> Iterator[Logged]:
        """Read lazily, in growing pages. `until` is an entry or a time, and is included."""
        count = 1
        while True:
            page = self.link.one("XRANGE", self.keys.log, f"({after}", str(until), "COUNT", count)
            largest = 1
            for entry_id, flat in page:
                fields = dict(zip(flat[::2], flat[1::2], strict=True))
                after, largest = EntryId.parse(entry_id), max(largest, len(fields[b"entry"]))
                decisions, window_ms, attached = (
                    int(fields.get(name, 0)) for name in (b"count", b"window", b"attached")
                )
                yield Logged(after, decisions, window_ms, fields[b"entry"], attached)
            if len(page) < count:
                return
            count = max(min(16 * count, _PAGE_ENTRIES, PAGE_BYTES // largest), 1)

    def open_entries(self, most: int) -> Iterator[Logged]:
        return islice(self.entries(EntryId(0, 0), "+"), most)

    def read_attachments(self, entries: Sequence[Logged]) -> dict[EntryId, bytes | None]:
        attached = [each for each in entries if each.attached]
        page = max(PAGE_BYTES // max((each.attached for each in attached), default=1), 1)
        pages = [[each.id for each in attached[at : at + page]] for at in range(0, len(attached), page)]
        stored = (self.link.one("MGET", *[f"{self.keys.attachment}{each}" for each in ids]) for ids in pages)
        return dict(zip(chain.from_iterable(pages), chain.from_iterable(stored), strict=True))

    def read_outcomes(self, entries: Sequence[EntryId]) -> list[Outcomes]:
        outcomes = []
        stored = self.link.call(*[("HGETALL", f"{self.keys.rewards}{entry}") for entry in entries])
        for entry, flat in zip(entries, stored, strict=True):
            fields = dict(zip(flat[::2], flat[1::2], strict=True))
            weights, credited = fields.pop(WEIGHTS_FIELD, b""), fields.pop(CREDITED_FIELD, b"")
            events = list(REWARD_IDENTITY.iter_unpack(b"".join(fields)))
            outcomes.append(Outcomes(entry, events, weights, list(fields.values()), credited))
        return outcomes

    def late_conversions(self, count: int) -> list[bytes]:
        oldest: list[bytes] = self.link.one("LRANGE", self.keys.late, 0, count - 1) if count else []
        return oldest
