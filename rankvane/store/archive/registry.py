"""The archives that a deployment has written. An erasure is done only once each of them has carried it out."""

import socket

import msgspec
from xxhash import xxh3_64_hexdigest

from rankvane.records.log import EntryId
from rankvane.store import keys
from rankvane.store.archive.files import Archive
from rankvane.store.config.erasures import is_erasure
from rankvane.store.redis.client import RedisClient, even_when_full, milliseconds
from rankvane.store.state.progress import START

# Parquet tools pass over such names.
_MARKER = "_erasures.json"
_USAGE_FRESH_MS = 3_600_000


class ArchiveRecord(msgspec.Struct):
    """An archive's place and its erasures. It is kept in Redis and, for these very files, in the archive."""

    id: str
    host: str
    location: str
    erased_to: EntryId = START
    error: str | None = None
    """Why it could not carry out the erasures up to `begun_to`, which is the last that a learner has begun on."""
    begun_to: EntryId = START


class Usage(msgspec.Struct):
    """An archive's size, and the days until it fills its disk, if it ever will."""

    time_ms: int
    size: int
    days_until_full: float | None


def register(client: RedisClient, archive: Archive) -> ArchiveRecord | None:
    """Make an archive known, unless it is empty."""
    if not (record := read_marker(archive)):
        if not (paths := archive.paths("decisions")):
            return None
        # Learners that share the archive come to the same id.
        record = ArchiveRecord(xxh3_64_hexdigest(paths[0].encode())[:10], "", "")
        archive.write_bytes(_MARKER, msgspec.json.encode(record))
    record.host, record.location = socket.gethostname(), archive.root
    if not is_erasure(client, record.erased_to):
        record.erased_to = START  # It is from a Redis that has been lost.
    known = read_archives(client).get(record.id)
    if not known or (known.erased_to, known.location) != (record.erased_to, record.location):
        put_archive(client, record)
    return record


def read_marker(archive: Archive) -> ArchiveRecord | None:
    """Return the record that an archive keeps of itself, if it has one."""
    try:
        return msgspec.json.decode(archive.read_bytes(_MARKER), type=ArchiveRecord)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        return None


def mark_erased(client: RedisClient, archive: Archive, record: ArchiveRecord) -> None:
    archive.write_bytes(_MARKER, msgspec.json.encode(record))
    put_archive(client, record)


def put_archive(client: RedisClient, record: ArchiveRecord) -> None:
    client.one(*even_when_full("HSET", keys.ARCHIVES, record.id, msgspec.json.encode(record)))


def read_archives(client: RedisClient) -> dict[str, ArchiveRecord]:
    records = (msgspec.json.decode(each, type=ArchiveRecord) for each in client.one("HVALS", keys.ARCHIVES))
    return {record.id: record for record in records}


def drop_archive(client: RedisClient, name: str) -> bool:
    return bool(client.call(("HDEL", keys.ARCHIVES, name), ("HDEL", keys.ARCHIVE_USAGE, name))[0])


def put_usage(client: RedisClient, name: str, usage: Usage) -> None:
    client.one(*even_when_full("HSET", keys.ARCHIVE_USAGE, name, msgspec.json.encode(usage)))


def read_usages(client: RedisClient) -> list[Usage]:
    """Return the usage of each archive that a learner has measured lately."""
    time, stored = client.call(("TIME",), ("HVALS", keys.ARCHIVE_USAGE))
    usages = (msgspec.json.decode(each, type=Usage) for each in stored)
    return [each for each in usages if each.time_ms > milliseconds(time) - _USAGE_FRESH_MS]
