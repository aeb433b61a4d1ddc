"""Set aside records that cannot be decoded, so that one of them does not stop learning for good."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice

import numpy as np
from xxhash import xxh3_64_intdigest

from rankvane.records.features import unpack_pages, unpack_traces
from rankvane.records.log import REWARD_ENTRY, Entry, EntryId, encode, unpack_entry, unpack_ids
from rankvane.store.log.reader import SET_ASIDE, Logged, LogReader
from rankvane.store.redis.connection import StoreUnavailable
from rankvane.store.state.commands import decode_command, packed_commands
from rankvane.store.state.fenced import FencedTransaction
from rankvane.store.state.progress import ShardProgress, read_progress

log = logging.getLogger(__name__)

_KEPT_MS = 7 * 86_400_000
_MOST_ENTRIES, _MOST_BYTES = 20_000, 64 << 20


class DamageTransaction(FencedTransaction):
    """Moves damaged records to a hash of their own, and counts them."""

    def __init__(self, reader: LogReader, progress: ShardProgress) -> None:
        super().__init__(reader, progress, progress.holder, ("turn", progress.turn))

    def keep(self, name: str, packed: bytes, error: Exception) -> None:
        """Keep a damaged record's bytes for a week, for an operator to look at."""
        log.error("A record cannot be decoded, and is set aside as %s in %s: %r", name, self._keys.damaged, error)
        self._write("HSET", self._keys.damaged, name, packed)
        self._write("PEXPIRE", self._keys.damaged, _KEPT_MS)
        self._write("HINCRBY", self._keys.progress, "damaged", 1)

    def drop_entry(self, entry: EntryId) -> None:
        """Blank an entry and drop its rewards. Its place stays in the stream, and settles with the rest."""
        keys = self._keys
        self._write("SET", f"{keys.entry}{entry}", SET_ASIDE)
        self._write("DEL", *(f"{prefix}{entry}" for prefix in (keys.attachment, keys.impression_index, keys.rewards)))
        first, beyond = (REWARD_ENTRY.pack(*each) for each in (entry, entry.next()))
        self._write("ZREMRANGEBYLEX", keys.pending, b"[" + first, b"(" + beyond)

    def drop_command(self, packed: bytes) -> None:
        self._write("LREM", self._keys.commands, 1, packed)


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
    """Set aside what cannot be decoded among the next records, or after `starts`. Say if any was."""
    progress = read_progress(reader.client, reader.name)
    transaction, entries = DamageTransaction(reader, progress), dict[EntryId, Logged]()
    for cursor in progress.archive.released_to, progress.settled_to, progress.counted_to, *starts:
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
            if packed or reader.client.one("XRANGE", reader.keys.log, str(logged.id), str(logged.id)):
                transaction.keep(f"entry {logged.id}", encode((packed, attachment)), error)
                transaction.drop_entry(logged.id)
    for packed in packed_commands(reader.client, reader.name):
        try:
            decode_command(packed)
        except Exception as error:
            transaction.keep(f"order {xxh3_64_intdigest(packed):x}", packed, error)
            transaction.drop_command(packed)
    if transaction:
        transaction.apply()
    return bool(transaction)


def _check_entry(entry: Entry) -> None:
    unpack_pages(entry.features), unpack_traces(entry.traces)
    sizes = [len(unpack_ids(each.listing.packed_ids)) for each in entry.decisions]
    shown = np.frombuffer(entry.shown, np.uint16)
    if (
        sizes != [each.size for each in entry.decisions]
        or (shown >= np.repeat(sizes, [each.shown_count for each in entry.decisions])).any()
        or not len(entry.location) == len(entry.spread) == 4 * sum(sizes)
        or len(entry.multiplier) not in (0, len(entry.location))
        or len(entry.experience) != 4 * len(sizes)
    ):
        raise ValueError("its parts differ in length")
