"""Read a shard's log."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from rankvane.records.log import (
    CREDITED_FIELD,
    REWARD_IDENTITY,
    VIEWS_FIELD,
    WEIGHTS_FIELD,
    Entry,
    EntryId,
    Outcomes,
    unpack_entry,
)
from rankvane.store.keys import ShardKeys
from rankvane.store.log.clock import Clock
from rankvane.store.redis.client import RedisClient

# Replies stay near this size, so that Redis is never kept from the workers for long.
PAGE_BYTES = 1 << 19
_PAGE_ENTRIES = 1000
# In place of an entry that could not be decoded.
SET_ASIDE = b""


class Logged(NamedTuple):
    """What the stream says of an entry, whose bytes are stored apart."""

    id: EntryId
    decisions: int
    window_ms: int
    size: int
    """The bytes of the entry once it is unpacked. `attached` has those of its attachment."""
    attached: int


# An entry's place, its bytes and those of its attachment.
Packed = tuple[Logged, bytes | None, bytes | None]


def pages_of(entries: Iterable[Logged], size_of: Callable[[Logged], int]) -> Iterator[list[Logged]]:
    page, size = list[Logged](), 0
    for each in entries:
        page.append(each)
        size += size_of(each)
        if size >= PAGE_BYTES or len(page) == _PAGE_ENTRIES:
            yield page
            page, size = [], 0
    if page:
        yield page


class LogReader:
    """Reads one shard's entries and rewards, a page at a time."""

    def __init__(self, client: RedisClient, surface: str) -> None:
        self.client, self.name = client, surface
        self.keys = ShardKeys(surface)

    def entries(self, after: EntryId, until: EntryId | int | str) -> Iterator[Logged]:
        """Yield the entries after one, in growing pages. `until` is an entry or a time, and is included."""
        count = 1
        while True:
            page = self.client.one("XRANGE", self.keys.log, f"({after}", str(until), "COUNT", count)
            for entry_id, flat in page:
                fields, after = dict(zip(flat[::2], flat[1::2], strict=True)), EntryId.parse(entry_id)
                numbers = (fields.get(name, b"") for name in (b"count", b"window", b"size", b"attached"))
                yield Logged(after, *(int(each) if each.isdigit() else 0 for each in numbers))
            if len(page) < count:
                return
            count = min(16 * count, _PAGE_ENTRIES)

    def open_entries(self, most: int) -> Iterator[Logged]:
        return islice(self.entries(EntryId(0, 0), "+"), most)

    def read_packed(self, entries: Iterable[Logged], attached: Container[EntryId] = ()) -> Iterator[Packed]:
        """Yield the stored bytes of each entry, with the attachments of those in `attached`."""
        for page in pages_of(entries, lambda each: each.size + each.attached * (each.id in attached)):
            wanted = [each.id for each in page if each.attached and each.id in attached]
            names = [f"{self.keys.entry}{each.id}" for each in page]
            stored = self.client.one("MGET", *names, *[f"{self.keys.attachment}{each}" for each in wanted])
            attachments = dict(zip(wanted, stored[len(page) :], strict=True))
            for logged, packed in zip(page, stored, strict=False):
                yield logged, packed, attachments.get(logged.id)

    def read_entries(
        self, entries: Iterable[Logged], attached: Container[EntryId] = ()
    ) -> Iterator[tuple[EntryId, Entry]]:
        """Yield the entries decoded, but for those that were set aside as damaged."""
        for logged, packed, attachment in self.read_packed(entries, attached):
            if packed != SET_ASIDE:
                yield logged.id, unpack_entry(packed or b"", attachment)

    def read_outcomes(self, entries: Sequence[EntryId], clock: Clock) -> list[Outcomes]:
        outcomes = []
        stored = self.client.call(*[("HGETALL", f"{self.keys.rewards}{entry}") for entry in entries])
        for entry, flat in zip(entries, stored, strict=True):
            fields = dict(zip(flat[::2], flat[1::2], strict=True))
            weights, credited = fields.pop(WEIGHTS_FIELD, b""), fields.pop(CREDITED_FIELD, b"")
            fields.pop(VIEWS_FIELD, None)
            events = list(REWARD_IDENTITY.iter_unpack(b"".join(fields)))
            skew_ms = clock.to_wall(entry.ms) - entry.ms
            outcomes.append(Outcomes(entry, events, weights, list(fields.values()), credited, skew_ms))
        return outcomes

    def late_conversions(self, count: int) -> list[bytes]:
        return self.client.one("LRANGE", self.keys.late, 0, count - 1) if count else []
