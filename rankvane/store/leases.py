"""Which learners are alive, and which of them has each shard."""

from rankvane.store import keys
from rankvane.store.link import Link, script

LEASE_MS = 3000


def answer_roll_call(link: Link, learner: str, staying: bool = True) -> int:
    """Returns how many learners are alive."""
    return int(link.one(*script("roll_call", [keys.LEARNERS], learner, LEASE_MS * staying)))


def hold_lease(link: Link, shard: str, learner: str) -> bool:
    return bool(link.one(*script("lease", [keys.ShardKeys(shard).lease], learner, LEASE_MS)))


def hold_erasing_lease(link: Link, learner: str, lease_ms: int) -> bool:
    """Zero milliseconds give it up."""
    return bool(link.one(*script("lease", [keys.ERASING], learner, lease_ms)))


def release_lease(link: Link, shard: str, learner: str) -> None:
    link.one(*script("lease", [keys.ShardKeys(shard).lease], learner, 0))
