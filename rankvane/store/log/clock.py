"""A shard's clock, which orders its log and measures every window and every age.

It runs with Redis's clock, but skips each step back and each gap of over a minute in which nothing read it. So a wrong
clock ages nothing and stalls nothing. It keeps its steps, so that any of its times can be told as a time of day.
"""

import math
from bisect import bisect
from typing import Any, NamedTuple

import numpy as np

from rankvane.store.keys import ShardKeys
from rankvane.store.redis.client import RedisClient, script
from rankvane.store.redis.connection import RedisCommand


class Clock(NamedTuple):
    """One reading of a shard's clock."""

    now_ms: int
    wall_ms: int
    """The time of day, as Redis has it."""
    starts: list[int]
    """The shard's times from which each of `skews` holds."""
    skews: list[int]
    """The time of day less the shard's time."""

    @classmethod
    def parse(cls, reply: list[Any]) -> "Clock":
        steps = np.frombuffer(reply[2] or b"").reshape(-1, 2).astype(int)
        return cls(reply[0], reply[1], [0, *steps[:, 0].tolist()], [0, *steps[:, 1].tolist()])

    @property
    def skew_ms(self) -> int:
        return self.wall_ms - self.now_ms

    def to_wall(self, time_ms: int) -> int:
        """Return the time of day at one of the shard's times."""
        return time_ms + self.skews[bisect(self.starts, time_ms) - 1]

    def last_at(self, wall_ms: int) -> int:
        """Return the shard's latest time at which the time of day was no later than this.

        >>> Clock(9000, 9000, [0, 2000, 3000], [0, 500_000, 0]).last_at(2500)
        2000
        """
        ends = [*self.starts[1:], math.inf]
        spans = zip(self.starts, ends, self.skews, strict=True)
        return int(max((min(wall_ms - skew, end) for start, end, skew in spans if start + skew <= wall_ms), default=0))

    def earliest_wall_since(self, time_ms: int) -> int:
        """Return the lowest time of day that has been seen from one of the shard's times on."""
        later = (start + skew for start, skew in zip(self.starts, self.skews, strict=True) if start > time_ms)
        return min([self.to_wall(time_ms), self.wall_ms, *later])


def clock_command(keys: ShardKeys) -> RedisCommand:
    return script("read_clock", [keys.clock])


def read_clock(client: RedisClient, keys: ShardKeys) -> Clock:
    return Clock.parse(client.one(*clock_command(keys)))


def advance_clock(client: RedisClient, keys: ShardKeys) -> int:
    """Keep the clock going, and return its time."""
    return int(client.one(*script("advance_clock", [keys.clock])))
