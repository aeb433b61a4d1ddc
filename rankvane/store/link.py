"""One connection to Redis that never retries: a command that timed out may still have run."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files
from typing import Any, Self

import hiredis
import redis
from redis.backoff import NoBackoff
from redis.exceptions import AuthenticationError, OutOfMemoryError, RedisError
from redis.retry import Retry

from rankvane.errors import CommandError

Argument = bytes | str | int | float
Command = tuple[Argument, ...]

_pack: Callable[[Any], bytes] = hiredis.pack_command


class StoreUnavailable(Exception):
    """Redis is down, hung or refusing."""


class StoreFull(StoreUnavailable):
    """Redis is at its `maxmemory`."""


class StoreDenied(StoreUnavailable):
    """Redis does not accept the credentials."""


@cache
def _source(name: str) -> bytes:
    # Sent whole each time, which needs no care after a restart, so it goes without its comments.
    return re.sub(rb" *-- .*", b"", (files(__package__) / "scripts" / f"{name}.lua").read_bytes())


def script(name: str, keys: Sequence[str], *arguments: Argument) -> Command:
    return ("EVAL", _source(name), len(keys), *keys, *arguments)


def milliseconds(time_reply: list[bytes]) -> int:
    return int(time_reply[0]) * 1000 + int(time_reply[1]) // 1000


def now_ms(link: "Link") -> int:
    return milliseconds(link.one("TIME"))


class Link:
    def __init__(self, url: str, timeout_s: float) -> None:
        try:
            options = redis.connection.parse_url(url)  # type: ignore[no-untyped-call]
        except ValueError as error:
            raise CommandError(f"The Redis address is not valid: {error}") from None
        options.update(
            socket_timeout=timeout_s,
            socket_connect_timeout=timeout_s,
            retry=Retry(NoBackoff(), 0),
            protocol=2,
        )
        self._connection: Any = redis.ConnectionPool(**options).make_connection()
        self._timeout_s = timeout_s

    def call(self, *commands: Command) -> list[Any]:
        """Send the commands together and return their raw replies."""
        return self._exchange(commands, self._timeout_s)

    def one(self, *command: Argument) -> Any:
        return self.call(command)[0]

    def _exchange(self, commands: Sequence[Command], timeout_s: float) -> list[Any]:
        connection = self._connection
        replies, full = [], False
        # Changing the socket's time-out costs two system calls, so it is done only for a real difference.
        wait = {"timeout": timeout_s} if timeout_s < 0.9 * self._timeout_s else {}
        try:
            connection.send_packed_command([b"".join(map(_pack, commands))], check_health=False)
            for _ in commands:
                try:
                    replies.append(connection.read_response(**wait))
                except OutOfMemoryError:
                    full = True
        except (RedisError, OSError) as error:
            connection.disconnect()
            raise (StoreDenied if isinstance(error, AuthenticationError) else StoreUnavailable)(str(error)) from None
        if full:
            raise StoreFull("Redis has reached its maxmemory")
        return replies

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._connection.disconnect()
