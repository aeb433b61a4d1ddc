"""Which learners are alive, and which of them has each shard."""

from rankvane.store import keys
from rankvane.store.redis.client import RedisClient, script

LEASE_MS = 3000


def send_heartbeat(client: RedisClient, learner: str, staying: bool = True) -> int:
    """Mark a learner as alive, or as gone, and return how many are alive."""
    return int(client.one(*script("heartbeat", [keys.LEARNERS], learner, LEASE_MS * staying)))


def hold_lease(client: RedisClient, shard: str, learner: str) -> bool:
    return bool(client.one(*script("lease", [keys.ShardKeys(shard).lease], learner, LEASE_MS)))


def hold_erasing_lease(client: RedisClient, learner: str, lease_ms: int) -> bool:
    """Take or renew the lease on erasing, and say whether it is held. Zero milliseconds give it up."""
    return bool(client.one(*script("lease", [keys.ERASING], learner, lease_ms)))


def release_lease(client: RedisClient, shard: str, learner: str) -> None:
    client.one(*script("lease", [keys.ShardKeys(shard).lease], learner, 0))


def is_erasing(client: RedisClient) -> bool:
    return bool(client.one("EXISTS", keys.ERASING))
