"""Learned state in Redis. Writes are gathered here, and go out in the learner's one transaction."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from contextlib import nullcontext, suppress
from itertools import chain, zip_longest
from typing import Any, Self

from rankvane.models.state import INHERITED, QUERIES, Field
from rankvane.records.surface import Surface
from rankvane.store.keys import keys_of
from rankvane.store.redis.client import RedisClient, read_fields
from rankvane.store.redis.connection import StoreUnavailable

_PAGE_FIELDS = 500


class RedisState:
    """The server's `State`, for one shard of a surface or of an arm."""

    def __init__(self, client: RedisClient, surface: Surface) -> None:
        self._client, self._surface, self._prefix = client, surface, keys_of(surface).prefix
        self.writes: defaultdict[str, dict[Field, bytes | None]] = defaultdict(dict)
        self.rare: set[Field] = set()
        self.copies: dict[str, str] = {}
        """From a whole key's name to that of its origin."""

    def get(self, key: str, fields: Sequence[Field]) -> list[bytes | None]:
        written = self.writes.get(key, {})
        known = {each: written[each] for each in fields if each in written}
        missing = [each for each in fields if each not in known]
        for name in self._sources(key):
            stored = read_fields(self._client, name, missing, _PAGE_FIELDS)
            known.update(zip(missing, stored, strict=True))
            missing = [each for each in missing if known[each] is None]
        return [known[each] for each in fields]

    def get_together(self, wanted: Mapping[str, Sequence[Field]]) -> list[list[bytes | None]]:
        plain = not (self.writes or self.copies or self._surface.is_arm_state)
        if plain and all(0 < len(fields) <= 2 * _PAGE_FIELDS for fields in wanted.values()):
            return self._client.call(*[("HMGET", self._prefix + key, *fields) for key, fields in wanted.items()])
        return [self.get(*each) for each in wanted.items()]

    def sample(self, key: str, count: int) -> list[bytes]:
        """Take from each shard that answers in turn, so that any first part of the sample is a fair one too."""
        samples: list[list[bytes | None]] = []
        for shard in self._surface.shards:
            with suppress(StoreUnavailable) if samples else nullcontext():
                samples.append(RedisState(self._client, shard)._sample_own(key, count // shard.shard_count))
        return list(filter(None, chain.from_iterable(zip_longest(*samples))))

    def scan(self, key: str, cursor: int, count: int) -> tuple[int, list[bytes]]:
        after, flat = self._client.one("HSCAN", self._sources(key)[0], cursor, "COUNT", count)
        # Queries' keys come back as text.
        stored = {
            int(name) if name.isdigit() else name: value for name, value in zip(flat[::2], flat[1::2], strict=True)
        }
        written = self.writes.get(key, {})
        return int(after), list(filter(None, [written.get(name, value) for name, value in stored.items()]))

    def put(self, key: str, values: Mapping[Any, bytes | None], rare: Container[Field] = ()) -> None:
        if values:
            self.writes[key].update(values)
        if key == QUERIES:
            self.rare = self.rare.difference(values).union(each for each in values if each in rare)

    def copy(self, key: str, origin: Self) -> None:
        if self._client.one("EXISTS", origin._prefix + key):
            self.copies[self._prefix + key] = origin._prefix + key
            self.writes.pop(key, None)

    def _sources(self, key: str) -> list[str]:
        keys = keys_of(self._surface)
        own = self.copies.get(keys.prefix + key, keys.prefix + key)
        return [own, keys.shared + key] if key in INHERITED and self._surface.is_arm_state else [own]

    def _sample_own(self, key: str, count: int) -> list[bytes | None]:
        fields: set[bytes] = set()
        for name in self._sources(key):
            fields.update(self._client.one("HRANDFIELD", name, count - len(fields)))
        return self.get(key, list(fields))


class ExpendableState(RedisState):
    """Another shard's state, which reads as empty while its node is away."""

    def get(self, key: str, fields: Sequence[Field]) -> list[bytes | None]:
        try:
            return super().get(key, fields)
        except StoreUnavailable:
            return [None] * len(fields)

    def get_together(self, wanted: Mapping[str, Sequence[Field]]) -> list[list[bytes | None]]:
        try:
            return super().get_together(wanted)
        except StoreUnavailable:
            return [[None] * len(fields) for fields in wanted.values()]
