"""What workers do in a shard: log decisions and accept rewards."""

import secrets
from collections.abc import Sequence

import msgspec
from msgspec.structs import astuple

from rankvane.records.log import (
    REWARD_IMPRESSION,
    REWARD_VALUE,
    Entry,
    EntryId,
    Impression,
    ImpressionIndex,
    decode_impression_index,
    encode,
    pack_entry,
    pack_reward,
)
from rankvane.records.packing import plain_size
from rankvane.records.surface import Surface
from rankvane.store.keys import keys_of
from rankvane.store.redis.client import RedisClient, script
from rankvane.store.redis.connection import Argument, StoreUnavailable

_STAGED_MS = 5000
# What can become of a reward, unless it is a repeat.
CLOSED, ACCEPTED = range(2)


class Reward(msgspec.Struct, gc=False):
    """A click or a conversion that a worker asks Redis to accept."""

    entry: EntryId
    place: int
    document: int
    slot: int
    impression: Impression | None
    """None once the entry has settled."""
    value: float | None
    click_window_ms: int


class LogWriter:
    """Appends decisions and rewards to one shard's log."""

    def __init__(self, client: RedisClient, surface: Surface) -> None:
        self._client, self._keys = client, keys_of(surface)

    def append(self, entry: Entry, impression_index: ImpressionIndex, give_up_ms: int) -> str:
        """Log an entry and return its id. Redis refuses it after `give_up_ms`, when the worker no longer waits."""
        keys, (packed, attachment) = self._keys, pack_entry(entry)
        staged = keys.attachment + (secrets.token_hex(8) if attachment else "")
        sizes = plain_size(packed), sum(map(plain_size, filter(None, (entry.features, entry.traces))))
        index, count = encode(impression_index), len(entry.decisions)
        arguments = packed, index, count, *sizes, impression_index.window_ms, give_up_ms
        stage = [("SET", staged, attachment, "PX", _STAGED_MS)] if attachment else []
        prefixes = keys.entry, keys.impression_index, keys.attachment
        append = script("append", (keys.log, keys.progress, keys.clock, staged), *prefixes, *arguments)
        entry_id: bytes | None = self._client.call(*stage, append)[-1]
        if entry_id is None:
            raise StoreUnavailable("Redis got the entry too late")
        return entry_id.decode()

    def read_impression_indexes(self, entries: Sequence[EntryId]) -> dict[EntryId, ImpressionIndex]:
        """Return the impression index of each entry that has not settled yet."""
        stored = self._client.one("MGET", *[f"{self._keys.impression_index}{entry}" for entry in entries])
        return {entry: decode_impression_index(each) for entry, each in zip(entries, stored, strict=True) if each}

    def accept(self, rewards: Sequence[Reward], conversion_window_ms: int) -> list[int]:
        """Store each reward once, and return for each CLOSED, ACCEPTED, or 2 for a repeat."""
        keys = self._keys
        arguments: list[Argument] = [keys.impression_index, keys.rewards, conversion_window_ms, REWARD_IMPRESSION.size]
        for entry, place, document, slot, impression, value, window_ms in map(astuple, rewards):
            packed_value = b"" if value is None else REWARD_VALUE.pack(value)
            arguments += (str(entry), *pack_reward(entry, place, document, slot, impression), packed_value, window_ms)
        names = keys.pending, keys.progress, keys.late, keys.clock
        return list(self._client.one(*script("reward", names, *arguments)))
