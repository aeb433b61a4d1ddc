"""What workers do in a shard: read learned state, log decisions and accept rewards."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import astuple

from rankvane.policies.counters.prior import Prior
from rankvane.policies.glm.model import Glm
from rankvane.policies.rankers.model import Model
from rankvane.store import glm
from rankvane.store.counters import read_queries
from rankvane.store.link import Link, script
from rankvane.store.node import Argument, StoreUnavailable
from rankvane.store.packing import plain_size
from rankvane.store.rankers import read_models
from rankvane.store.records import (
    REWARD_SHOWING,
    REWARD_VALUE,
    Entry,
    EntryId,
    Showing,
    Tickets,
    decode_tickets,
    encode,
    pack_entry,
    pack_reward,
)
from rankvane.store.summary import Allocation
from rankvane.store.surface import Surface

_STAGED_MS = 5000
# What can become of a reward, unless it is a repeat.
CLOSED, ACCEPTED = range(2)


class Reward(msgspec.Struct, gc=False):
    entry: EntryId
    place: int
    document: int
    slot: int
    showing: Showing | None
    """None once the entry has settled."""
    value: float | None
    click_window_ms: int


def decode_prior(stored: bytes | None) -> Prior:
    return Prior() if stored is None else msgspec.msgpack.decode(stored, type=Prior)


def decode_allocation(stored: bytes | None) -> Allocation | None:
    return None if stored is None else msgspec.msgpack.decode(stored, type=Allocation)


@dataclass
class Published:
    """What the learner has to tell workers about a whole surface."""

    prior: Prior = field(default_factory=Prior)
    allocation: Allocation | None = None
    glm: Glm = field(default_factory=Glm)
    rankers: dict[str, Model] = field(default_factory=dict)


class Publisher:
    """Reads it from the first shard."""

    def __init__(self, link: Link, surface: Surface) -> None:
        self._link = link
        self._keys = surface.keys
        self._uses_glm = "glm" in surface.sources
        self._rankers = [key for key, ranker in surface.rankers.items() if ranker.learns]
        self.published = Published()
        self._stored_prior = self._glm_turn = None

    def read(self) -> Published:
        published = self.published
        prior, allocation, glm_turn = self._link.one("HMGET", self._keys.books, "prior", "allocation", "glm_turn")
        published.allocation = decode_allocation(allocation)
        if prior != self._stored_prior:
            self._stored_prior, published.prior = prior, decode_prior(prior)
        if self._uses_glm and glm_turn != self._glm_turn:
            published.glm, self._glm_turn = glm.unpack(self._link.one("HGET", self._keys.glm, "model"), Glm), glm_turn
        if self._rankers:
            published.rankers = read_models(self._link, self._keys, self._rankers)
        return published


class Log:
    def __init__(self, link: Link, surface: Surface, publisher: Publisher) -> None:
        self._link, self._keys, self._is_first = link, surface.keys, surface.is_first
        self._publisher = publisher

    def read_published(self) -> Published:
        try:
            return self._publisher.read()
        except StoreUnavailable:
            if self._is_first:
                raise
            # The other shards carry on without the first one's node.
            return self._publisher.published

    def read_queries(self, query_keys: Sequence[int]) -> list[bytes | None]:
        return read_queries(self._link, self._keys, query_keys)

    def append(self, entry: Entry, tickets: Tickets, give_up_ms: int) -> str:
        keys, (packed, attachment) = self._keys, pack_entry(entry)
        staged = keys.attachment + (secrets.token_hex(8) if attachment else "")
        sizes = plain_size(packed), sum(map(plain_size, filter(None, (entry.features, entry.plays))))
        arguments = packed, encode(tickets), len(entry.decisions), *sizes, tickets.window_ms, give_up_ms
        stage = [("SET", staged, attachment, "PX", _STAGED_MS)] if attachment else []
        prefixes = keys.entry, keys.tickets, keys.attachment
        append = script("append", (keys.log, keys.books, keys.clock, staged), *prefixes, *arguments)
        entry_id: bytes | None = self._link.call(*stage, append)[-1]
        if entry_id is None:
            raise StoreUnavailable("Redis got the entry too late")
        return entry_id.decode()

    def read_tickets(self, entries: Sequence[EntryId]) -> dict[EntryId, Tickets]:
        """Entries that have settled are left out."""
        stored = self._link.one("MGET", *[f"{self._keys.tickets}{entry}" for entry in entries])
        return {entry: decode_tickets(each) for entry, each in zip(entries, stored, strict=True) if each}

    def accept(self, rewards: Sequence[Reward], conversion_window_ms: int) -> list[int]:
        keys = self._keys
        arguments: list[Argument] = [keys.tickets, keys.rewards, conversion_window_ms, REWARD_SHOWING.size]
        for entry, place, document, slot, showing, value, window_ms in map(astuple, rewards):
            packed_value = b"" if value is None else REWARD_VALUE.pack(value)
            arguments += (str(entry), *pack_reward(entry, place, document, slot, showing), packed_value, window_ms)
        outcomes: list[int] = self._link.one(
            *script("reward", (keys.pending, keys.books, keys.late, keys.clock), *arguments)
        )
        return outcomes
