"""Set aside records that cannot be decoded, so that one of them does not stop learning for good."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import numpy as np
from xxhash import xxh3_64_intdigest

from rankvane.store.books import Books, read_books
from rankvane.store.entries import SET_ASIDE, Logged, LogReader
from rankvane.store.features import unpack_pages
from rankvane.store.node import StoreUnavailable
from rankvane.store.orders import decode_order, packed_orders
from rankvane.store.rankers import unpack_plays
from rankvane.store.records import REWARD_ENTRY, Entry, EntryId, encode, unpack_entry, unpack_ids
from rankvane.store.writes import Writes

log = logging.getLogger(__name__)

_KEPT_MS = 7 * 86_400_000
_MOST_ENTRIES, _MOST_BYTES = 20_000, 64 << 20


class DamageCommit(Writes):
    """Moves damaged records to a hash of their own, and counts them."""

    def __init__(self, reader: LogReader, books: Books) -> None:
        super().__init__(reader, books, books.holder, ("turn", books.turn))

    def keep(self, name: str, packed: bytes, error: Exception) -> None:
        log.error("A record cannot be decoded, and is set aside as %s in %s: %r", name, self._keys.damaged, error)
        self._write("HSET", self._keys.damaged, name, packed)
        self._write("PEXPIRE", self._keys.damaged, _KEPT_MS)
        self._write("HINCRBY", self._keys.books, "damaged", 1)

    def drop_entry(self, entry: EntryId) -> None:
        """Its place stays in the stream, and settles with the rest."""
        keys = self._keys
        self._write("SET", f"{keys.entry}{entry}", SET_ASIDE)
        self._write("DEL", *(f"{prefix}{entry}" for prefix in (keys.attachment, keys.tickets, keys.rewards)))
        first, beyond = (REWARD_ENTRY.pack(*each) for each in (entry, entry.next()))
        self._write("ZREMRANGEBYLEX", keys.pending, b"[" + first, b"(" + beyond)

    def drop_order(self, packed: bytes) -> None:
        self._write("LREM", self._keys.orders, 1, packed)


@contextmanager
def setting_damage_aside(reader: LogReader) -> Iterator[None]:
    """Guard work on a log. If it fails and damaged records are found, they are the cause, and nothing is raised."""
    try:
        yield
    except (StoreUnavailable, OSError):
        raise
    except Exception:
        if not set_aside_damage(reader):
            raise


def set_aside_damage(reader: LogReader, *starts: EntryId) -> bool:
    """Decode in full whatever the learner and the archiver would read next, and the entries after `starts`."""
    books = read_books(reader.link, reader.name)
    commit, entries = DamageCommit(reader, books), dict[EntryId, Logged]()
    for cursor in books.archive.released_to, books.settled_to, books.counted_to, *starts:
        size = 0
        for logged in islice(reader.entries(cursor, "+"), _MOST_ENTRIES):
            entries[logged.id] = logged
            if (size := size + logged.size + logged.attached) > _MOST_BYTES:
                break
    for logged, packed, attachment in reader.read_packed(entries.values(), entries):
        try:
            if packed != SET_ASIDE:
                _check_entry(unpack_entry(packed or b"", attachment))
        except Exception as error:
            # One that is missing may just have been archived.
            if packed or reader.link.one("XRANGE", reader.keys.log, str(logged.id), str(logged.id)):
                commit.keep(f"entry {logged.id}", encode((packed, attachment)), error)
                commit.drop_entry(logged.id)
    for packed in packed_orders(reader.link, reader.name):
        try:
            decode_order(packed)
        except Exception as error:
            commit.keep(f"order {xxh3_64_intdigest(packed):x}", packed, error)
            commit.drop_order(packed)
    if commit:
        commit.apply()
    return bool(commit)


def _check_entry(entry: Entry) -> None:
    unpack_pages(entry.features), unpack_plays(entry.plays)
    sizes = [len(unpack_ids(each.listing[2])) for each in entry.decisions]
    shown = np.frombuffer(entry.shown, np.uint16)
    if (
        sizes != [each.size for each in entry.decisions]
        or (shown >= np.repeat(sizes, [each.shown_count for each in entry.decisions])).any()
        or not len(entry.location) == len(entry.spread) == 4 * sum(sizes)
        or len(entry.worth) not in (0, len(entry.location))
        or len(entry.experience) != 4 * len(sizes)
    ):
        raise ValueError("its parts differ in length")
