"""What is kept to show operators single queries: the busiest ones, and the detector's latest readings."""

import numpy as np

from rankvane.arrays import Records
from rankvane.event_detector.signals import READING
from rankvane.records.packing import codec
from rankvane.store.keys import ShardKeys
from rankvane.store.redis.client import RedisClient

KEPT_BUSIEST = 1000
KEPT_READINGS = 240


def read_busiest(client: RedisClient, surface: str, count: int) -> dict[str, float]:
    flat = client.one("ZRANGE", ShardKeys(surface).busiest, 0, count - 1, "REV", "WITHSCORES")
    return {query.decode(): float(searches) for query, searches in zip(flat[::2], flat[1::2], strict=True)}


def read_readings(client: RedisClient, surface: str) -> Records:
    """READING records, oldest first."""
    return np.frombuffer(
        b"".join(map(codec.decompress, client.one("LRANGE", ShardKeys(surface).readings, 0, -1))), READING
    )
