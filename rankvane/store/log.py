"""What workers do in a shard: read learned state, log decisions and accept rewards."""

import struct
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import msgspec

from rankvane.policies.counters.prior import Prior
from rankvane.store.keys import ShardKeys
from rankvane.store.link import Argument, Command, Link, StoreUnavailable, script
from rankvane.store.records import (
    REWARD_ENTRY,
    REWARD_IDENTITY,
    REWARD_SHOWING,
    Entry,
    EntryId,
    Tickets,
    decode_tickets,
    encode,
    pack_entry,
)

_VALUE = struct.Struct("<d")


class Reward(NamedTuple):
    entry: EntryId
    place: int
    document: int
    slot: int
    showing: tuple[int, int, int] | None
    """None once the click window has closed."""
    value: float | None


class Outcome(IntEnum):
    CLOSED = 0
    ACCEPTED = 1
    REPEAT = 2


def decode_prior(stored: bytes | None) -> Prior:
    return Prior() if stored is None else msgspec.msgpack.decode(stored, type=Prior)


class Log:
    def __init__(self, link: Link, surface: str) -> None:
        self._link = link
        self._keys = ShardKeys(surface)
        self._stored_prior: bytes | None = None
        self.prior = Prior()

    def read_queries(self, query_keys: Sequence[int], with_prior: bool = False) -> list[bytes | None]:
        """`with_prior` refreshes `self.prior` in the same round trip."""
        commands: list[Command] = [("HMGET", self._keys.queries, *query_keys)]
        if with_prior:
            commands.append(("HGET", self._keys.books, "prior"))
        replies = self._link.call(*commands)
        if with_prior and replies[1] != self._stored_prior:
            self._stored_prior, self.prior = replies[1], decode_prior(replies[1])
        stored: list[bytes | None] = replies[0]
        return stored

    def append(self, entry: Entry, tickets: Tickets, window_ms: int, give_up_ms: int) -> str:
        keys = self._keys
        arguments = (
            keys.tickets,
            pack_entry(entry),
            encode(tickets),
            len(entry.decisions),
            window_ms,
            give_up_ms,
        )
        entry_id: bytes | None = self._link.call(script("append", (keys.log, keys.books), *arguments))[0]
        if entry_id is None:
            raise StoreUnavailable("Redis got the entry too late")
        return entry_id.decode()

    def read_tickets(self, entries: Sequence[EntryId]) -> dict[EntryId, Tickets]:
        """Entries whose click window has closed are left out."""
        stored = self._link.one("MGET", *[f"{self._keys.tickets}{entry}" for entry in entries])
        return {entry: decode_tickets(each) for entry, each in zip(entries, stored, strict=True) if each}

    def accept(self, rewards: Sequence[Reward], conversion_window_ms: int) -> list[Outcome]:
        keys = self._keys
        arguments: list[Argument] = [keys.tickets, keys.rewards, conversion_window_ms, REWARD_SHOWING.size]
        for entry, place, document, slot, showing, value in rewards:
            arguments += (
                str(entry),
                REWARD_ENTRY.pack(*entry),
                REWARD_IDENTITY.pack(place, document, slot),
                REWARD_SHOWING.pack(*showing) if showing else b"",
                b"" if value is None else _VALUE.pack(value),
            )
        return list(map(Outcome, self._link.call(script("reward", (keys.pending, keys.books), *arguments))[0]))
