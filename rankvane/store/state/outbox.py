"""What a shard hands to its surface's first shard, which alone writes what spans them all.

A handover is written in its shard's commit, and the first shard commits its place in each outbox. So each counts once.
"""

import logging
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec
from zstandard import ZstdError

from rankvane.records.log import Entry, EntryId, Outcomes
from rankvane.records.packing import plain_size
from rankvane.records.profile import ProfileUpdate
from rankvane.records.summary import Evidence
from rankvane.records.surface import Surface
from rankvane.store.keys import ShardKeys
from rankvane.store.redis.client import RedisClient
from rankvane.store.redis.connection import StoreUnavailable
from rankvane.store.state.progress import START, ShardProgress

log = logging.getLogger(__name__)

_STEP_HANDOVERS, _STEP_BYTES = 50, 8 << 20
# About what the first shard reads and writes of the pools for one.
_PROFILE_UPDATE_BYTES = 32 << 10


class Gathered(msgspec.Struct, array_like=True):
    """The searches of one experiment. A late conversion enters its search twice: as it is, and minus as it was."""

    people: list[bytes] = []
    arms: list[int] = []
    new: list[int] = []
    signs: list[int] = []
    rewards: list[tuple[int, int, int, float, float]] = []
    """Each a row of the lists above, a slot, a position, a value and an owner."""
    missing_ranking: int = 0
    uncontested: int = 0

    def extend(self, other: "Gathered") -> None:
        first = len(self.people)
        self.rewards += [(first + each[0], *each[1:]) for each in other.rewards]
        self.people += other.people
        self.arms += other.arms
        self.new += other.new
        self.signs += other.signs
        self.missing_ranking += other.missing_ranking
        self.uncontested += other.uncontested


class Credit(msgspec.Struct, array_like=True):
    """What a step has for experiments, each known by its number."""

    settled: list[tuple[EntryId, int, Gathered]] = []
    late: dict[int, Gathered] = {}


class Handover(msgspec.Struct, array_like=True):
    """What one step of a shard leaves for the first shard."""

    shard: int
    evidence_before: Evidence
    evidence: Evidence
    imported: int
    settled: list[tuple[Entry, Outcomes]]
    """For the glm, rankers and a portfolio."""
    credit: Credit
    profile_updates: list[ProfileUpdate] = []
    """Each replaces its query's profile whole, so one that is sent twice counts once."""


class Taken(NamedTuple):
    """The handovers that the first shard has read in one step."""

    handovers: list[Handover]
    cursors: dict[int, EntryId]
    """By shard."""
    more: bool
    damaged: int = 0
    """How many were passed over because they could not be decoded."""


_HANDOVER = msgspec.msgpack.Decoder(Handover)


def take_handovers(client: RedisClient, surface: Surface, progress: ShardProgress) -> Taken:
    """Read each other shard's handovers after the committed cursor, and delete the ones before it."""
    handovers, cursors, more, damaged, others = [], {}, False, 0, surface.shards[1:]
    for shard in others:
        size = 0
        with suppress(StoreUnavailable):  # What a node that is away has can wait.
            for count, (entry, packed) in enumerate(_after(client, shard.name, progress.taken_to.get(shard.shard)), 1):
                cursors[shard.shard] = entry
                try:
                    handover = _HANDOVER.decode(packed)
                    # The first shard holds a step's traces unpacked, and mostly zeros swell a hundredfold.
                    unpacked = sum(plain_size(each.traces) for each, _ in handover.settled if each.traces)
                    size += max(len(packed), unpacked, len(handover.profile_updates) * _PROFILE_UPDATE_BYTES)
                    handovers.append(handover)
                except (msgspec.DecodeError, UnicodeDecodeError, ZstdError) as error:
                    log.error("Handover %s of %s cannot be decoded, and is passed over: %r", entry, shard.name, error)
                    damaged += 1
                if count == _STEP_HANDOVERS or size * len(others) > _STEP_BYTES:
                    more = True
                    break
    return Taken(handovers, cursors, more, damaged)


def _after(client: RedisClient, name: str, cursor: EntryId | None) -> Iterator[tuple[EntryId, bytes]]:
    outbox, start = ShardKeys(name).outbox, str((cursor or EntryId(0, 0)).next())
    _, page = client.call(("XTRIM", outbox, "MINID", start), ("XRANGE", outbox, start, "+", "COUNT", 1))
    while page:
        [(entry, (_, _, _, packed))] = page
        yield EntryId.parse(entry), packed
        page = client.one("XRANGE", outbox, b"(" + entry, "+", "COUNT", 1)


def has_decisions_from(client: RedisClient, name: str, until_ms: int) -> bool:
    """Say whether the log or the outbox may still hold a decision from that time or before."""
    keys = ShardKeys(name)
    logged, handed = client.call(
        ("XRANGE", keys.log, "-", until_ms, "COUNT", 1), ("XRANGE", keys.outbox, "-", "+", "COUNT", 1)
    )
    return bool(logged) or any(int(after_ms) <= until_ms for _, (_, after_ms, _, _) in handed)


def last_handover(client: RedisClient, name: str) -> EntryId:
    latest = client.one("XREVRANGE", ShardKeys(name).outbox, "+", "-", "COUNT", 1)
    return EntryId.parse(latest[0][0]) if latest else START


def has_handovers_until(client: RedisClient, name: str, until: EntryId) -> bool:
    return bool(client.one("XRANGE", ShardKeys(name).outbox, "-", str(until), "COUNT", 1))
