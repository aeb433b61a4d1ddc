"""One connection to one Redis process. It never retries: a command that timed out may still have run."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import hiredis
import redis
from redis import exceptions
from redis.backoff import NoBackoff
from redis.retry import Retry

Argument = bytes | str | int | float
RedisCommand = tuple[Argument, ...]
# A host and a port. A Unix socket has neither.
NodeAddress = tuple[str, int]

_pack: Callable[[Any], bytes] = hiredis.pack_command
_REFUSED = (
    exceptions.OutOfMemoryError,
    exceptions.AskError,
    exceptions.TryAgainError,
    exceptions.ClusterDownError,
    exceptions.NoPermissionError,
)


class StoreUnavailable(Exception):
    """Redis is down, hung or refusing."""


class StoreRefusing(StoreUnavailable):
    """Redis is well, and will not do this. The cluster may be down, or the slot on its way to another node."""


class StoreFull(StoreRefusing):
    """Redis is at its `maxmemory`."""


class StoreDenied(StoreRefusing):
    """Redis does not accept the credentials, or they do not allow a command."""


class StoreMoved(StoreUnavailable):
    """Another node has these keys, and none of the commands ran."""


class Connection:
    def __init__(self, options: Mapping[str, Any], address: NodeAddress, timeout_s: float) -> None:
        settings: dict[str, Any] = {
            **options,
            **({"host": address[0], "port": address[1]} if address[0] else {}),
            "socket_timeout": timeout_s,
            "socket_connect_timeout": timeout_s,
            "retry": Retry(NoBackoff(), 0),
            "protocol": 2,
            # Without it, each new connection looks up the library's version on disk.
            "driver_info": None,
        }
        self._connection: Any = redis.ConnectionPool(**settings).make_connection()
        self._timeout_s = timeout_s

    def exchange(self, commands: Sequence[RedisCommand], timeout_s: float | None = None) -> list[Any]:
        """Send the commands together and return their raw replies."""
        connection = self._connection
        replies, errors = [], []
        # Changing the socket's time-out costs two system calls, so it is done only for a real difference.
        wait = {"timeout": timeout_s} if timeout_s and timeout_s < 0.9 * self._timeout_s else {}
        try:
            connection.send_packed_command([b"".join(map(_pack, commands))], check_health=False)
            for _ in commands:
                try:
                    replies.append(connection.read_response(**wait))
                except _REFUSED as error:
                    errors.append(error)
        except (exceptions.RedisError, OSError) as error:
            self.close()
            denied = isinstance(error, exceptions.AuthenticationError)
            raise (StoreDenied if denied else StoreUnavailable)(str(error)) from None
        if errors:
            # Only TIME, which needs no key, can have run where the keys are not.
            raise _explained(errors[0], len(replies) <= sum(len(each) == 1 for each in commands))
        return replies

    def close(self) -> None:
        self._connection.disconnect()


def _explained(error: Exception, nothing_ran: bool) -> StoreUnavailable:
    if isinstance(error, exceptions.OutOfMemoryError):
        return StoreFull("Redis has reached its maxmemory")
    if isinstance(error, exceptions.NoPermissionError):
        return StoreDenied(str(error))
    if isinstance(error, exceptions.MovedError):
        return (StoreMoved if nothing_ran else StoreUnavailable)(f"a slot has moved: {error}")
    down = isinstance(error, exceptions.ClusterDownError)
    return StoreRefusing(f"the cluster is down: {error}" if down else "a slot is moving to another node")
