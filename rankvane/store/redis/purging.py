"""Have Redis write its files afresh, so that they lose what has been deleted from it."""

from collections.abc import Callable

from rankvane.store.redis.client import RedisClient
from rankvane.store.redis.connection import NodeAddress, StoreUnavailable
from rankvane.store.redis.health import info_field

_POLL_S = 0.05
_REFUSED = "unknown command", "not allowed", "no permissions"
_KEPT_FILES = "Redis may not be asked to rewrite its files, so they keep their copy until it does so by itself"


def purge_files(client: RedisClient, waiting: Callable[[float], object]) -> str | None:
    """Have each primary rewrite its files, with `waiting` to pause. Return a note if one may not be asked."""
    note = None
    for address in client.addresses():
        try:
            appending = info_field(_idle(client, address, waiting), "aof_enabled") == "1"
            if appending:
                _rewrite(client, address, "BGREWRITEAOF", "aof_last_bgrewrite_status", waiting)
            if client.call_at(address, ("CONFIG", "GET", "save"))[0][-1]:
                _rewrite(client, address, "BGSAVE", "rdb_last_bgsave_status", waiting)
        except StoreUnavailable as error:
            if not any(words in str(error).lower() for words in _REFUSED):
                raise
            note = _KEPT_FILES
    return note


def _rewrite(
    client: RedisClient, address: NodeAddress, command: str, status: str, waiting: Callable[[float], object]
) -> None:
    client.call_at(address, (command,))
    if info_field(_idle(client, address, waiting), status) != "ok":
        raise StoreUnavailable(f"{command} failed; see Redis's log")


def _idle(client: RedisClient, address: NodeAddress, waiting: Callable[[float], object]) -> bytes:
    """Return INFO once no file is being written. One that was begun earlier has the data from before."""
    busy = "aof_rewrite_in_progress", "aof_rewrite_scheduled", "rdb_bgsave_in_progress"
    while True:
        info: bytes = client.call_at(address, ("INFO", "persistence"))[0]
        if all(info_field(info, name) != "1" for name in busy):
            return info
        waiting(_POLL_S)
