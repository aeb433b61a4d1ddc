"""Requests to erase a person. They are kept once they are done, so that an archive that turns up later catches up."""

from collections.abc import Collection, Iterable
from hashlib import blake2b
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from rankvane.records.log import EntryId, encode
from rankvane.records.surface import Surface
from rankvane.store import keys
from rankvane.store.config.deployment import load_deployment
from rankvane.store.keys import keys_of
from rankvane.store.redis.client import RedisClient, even_when_full, script
from rankvane.store.state.progress import START

_KEPT = 100_000


class Erasure(msgspec.Struct, array_like=True):
    """One request to erase what a person did up to `time_ms`, a time of day."""

    field: str
    """`user` or `session`."""
    time_ms: int
    hashes: list[bytes]
    """The person's, under each secret that the deployment had had by then. `secrets` has their fingerprints."""
    secrets: list[bytes]
    id: EntryId = START


class Purged(NamedTuple):
    """The last erasure that is complete in Redis, and why Redis's own files may still have its data."""

    until: EntryId
    note: str | None


def add_erasure(client: RedisClient, erasure: Erasure) -> EntryId:
    return EntryId.parse(client.one(*script("erasure", [keys.ERASURES], encode(erasure), _KEPT)))


def read_erasures(client: RedisClient, after: EntryId, until: EntryId) -> list[Erasure]:
    erasures = []
    for name, (field, stored) in client.one("XRANGE", keys.ERASURES, f"({after}", str(until)):
        entry = EntryId.parse(name)
        if field == b"request":
            erasures.append(replace(msgspec.msgpack.decode(stored, type=Erasure), id=entry))
        else:  # As formats 1 and 2 have it.
            erasures.append(Erasure(field.decode(), entry.ms, [stored], [], entry))
    return erasures


def latest_erasure(client: RedisClient) -> EntryId:
    latest = client.one("XREVRANGE", keys.ERASURES, "+", "-", "COUNT", 1)
    return EntryId.parse(latest[0][0]) if latest else START


def is_erasure(client: RedisClient, entry: EntryId) -> bool:
    return bool(client.one("XRANGE", keys.ERASURES, str(entry), str(entry)))


def read_purged(client: RedisClient) -> Purged:
    until, note = client.one("HMGET", keys.PURGED, "until", "note")
    return Purged(EntryId.parse(until) if until else START, note.decode() if note else None)


def mark_purged(client: RedisClient, purged: Purged) -> None:
    client.one(*even_when_full("HSET", keys.PURGED, "until", str(purged.until), "note", purged.note or ""))


def erase_from_experiments(client: RedisClient, surface: Surface, erasures: Iterable[Erasure]) -> None:
    """Delete the people's rows. What they added to the totals names nobody, and stays."""
    people = [int.from_bytes(person, "little") for each in erasures for person in each.hashes]
    for experiment in surface.experiments if people else ():
        client.one("HDEL", f"{keys_of(surface).people}{experiment.number}", *people)


def read_secrets(client: RedisClient) -> set[bytes]:
    """Return the deployment's secret, and any earlier one that a learner has kept."""
    return {load_deployment(client).secret, *client.one("SMEMBERS", keys.SECRETS)}


def add_secrets(client: RedisClient, secrets: Collection[bytes]) -> None:
    if missing := set(secrets) - read_secrets(client):
        client.one(*even_when_full("SADD", keys.SECRETS, *missing))


def fingerprint(secret: bytes) -> bytes:
    return blake2b(secret, digest_size=8).digest()
