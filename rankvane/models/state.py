"""Where models keep what they learn: named hashes of bytes, in Redis or in memory."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from random import Random
from typing import Any, Protocol, Self

Field = int | str | bytes

# The hashes that are not one model's alone. `store.keys` says what they hold.
PROGRESS, QUERIES, EVENTS, REWARDS = "books", "queries", "events", "rewards:"
PROFILES, POOLS, MEMBERS, EXAMPLES = "profiles", "pools", "members", "examples"
SOLE_SEARCHERS = "sole-searchers"
# Too large to copy. An A/B arm reads its surface's values in these until it has written its own.
INHERITED = QUERIES, PROFILES, POOLS, MEMBERS, SOLE_SEARCHERS, EXAMPLES


class State(Protocol):
    """One shard's learned state. A read sees all earlier writes, even before they are committed."""

    def get(self, key: str, fields: Sequence[Field]) -> list[bytes | None]: ...

    def get_together(self, wanted: Mapping[str, Sequence[Field]]) -> list[list[bytes | None]]:
        """Return `get` for each of several hashes, in one exchange if they are few enough."""

    def sample(self, key: str, count: int) -> list[bytes]:
        """Draw up to `count` values, from all of the surface's shards. Writes that are not yet stored may be missed."""

    def scan(self, key: str, cursor: int, count: int) -> tuple[int, list[bytes]]:
        """Return the next cursor, and about `count` values. A pass starts and ends at cursor zero.

        It finds all that is stored from its start to its end, and may find some twice.
        """

    def put(self, key: str, values: Mapping[Any, bytes | None], rare: Container[Field] = ()) -> None:
        """Write values, and delete those that are None. When memory is short, `rare` queries are the first to go."""

    def copy(self, key: str, origin: Self) -> None:
        """Replace a whole hash with another state's, if that has one."""


class MemoryState:
    """The simulator's `State`."""

    def __init__(self, random: Random) -> None:
        self._random = random
        self.hashes: defaultdict[str, dict[Field, bytes]] = defaultdict(dict)

    def get(self, key: str, fields: Sequence[Field]) -> list[bytes | None]:
        return list(map(self.hashes[key].get, fields))

    def get_together(self, wanted: Mapping[str, Sequence[Field]]) -> list[list[bytes | None]]:
        return [self.get(*each) for each in wanted.items()]

    def sample(self, key: str, count: int) -> list[bytes]:
        return self._random.sample(list(self.hashes[key].values()), min(count, len(self.hashes[key])))

    def scan(self, key: str, cursor: int, count: int) -> tuple[int, list[bytes]]:
        return 0, list(self.hashes[key].values())

    def put(self, key: str, values: Mapping[Any, bytes | None], rare: Container[Field] = ()) -> None:
        for name, value in values.items():
            if value is None:
                self.hashes[key].pop(name, None)
            else:
                self.hashes[key][name] = value

    def copy(self, key: str, origin: Self) -> None:
        self.hashes[key] = dict(origin.hashes[key] or self.hashes[key])
