"""Read a Redis URL: any that redis-py takes, or `redis+sentinel://HOST,HOST/NAME` with `rediss+` for TLS."""

from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

from redis.connection import parse_url
from redis.exceptions import RedisError

from rankvane.errors import CommandError
from rankvane.store.redis.connection import Connection, NodeAddress

_REDIS_PORT, _SENTINEL_PORT = 6379, 26379


class RedisUrl(NamedTuple):
    """A parsed Redis URL."""

    options: dict[str, Any]
    """For a connection to any node that has data."""
    seeds: list[NodeAddress]
    """Whom to ask where those are."""
    seed_options: dict[str, Any]
    service: str = ""
    """The primary's name, if the seeds are sentinels."""


def parse_redis_url(url: str) -> RedisUrl:
    """
    >>> parse_redis_url("redis+sentinel://app:secret@one,[::1]:5000/main/2?sentinel_password=other")
    RedisUrl(options={'username': 'app', 'password': 'secret', 'db': 2}, seeds=[('one', 26379), ('::1', 5000)], \
seed_options={'username': None, 'password': 'other', 'db': 0}, service='main')
    """
    try:
        parsed = _sentinels(url) if url.partition(":")[0].lower().endswith("+sentinel") else _plain(url)
        Connection(parsed.options, parsed.seeds[0], 1)  # It checks the options, and connects to nothing yet.
    except (ValueError, TypeError, RedisError) as error:
        raise CommandError(f"The Redis address is not valid: {error}") from None
    return parsed


def _plain(url: str) -> RedisUrl:
    options = parse_url(url)  # type: ignore[no-untyped-call]
    address = ("", 0) if "path" in options else (options.pop("host", "localhost"), options.pop("port", _REDIS_PORT))
    return RedisUrl(options, [address], options)


def _sentinels(url: str) -> RedisUrl:
    parts = urlsplit(url.replace("[", "%5B").replace("]", "%5D"))
    credentials, at, hosts = parts.netloc.rpartition("@")
    service, _, database = parts.path.strip("/").partition("/")
    if not service:
        raise ValueError("name the primary, as in redis+sentinel://host:26379/mymaster")
    options = _plain(f"{parts.scheme.partition('+')[0]}://{credentials}{at}/{database}?{parts.query}").options
    own = {name: options.pop(f"sentinel_{name}", None) for name in ("username", "password")}
    sentinels = [urlsplit(f"//{unquote(host)}") for host in hosts.split(",")]
    seeds = [(each.hostname or "localhost", each.port or _SENTINEL_PORT) for each in sentinels]
    return RedisUrl(options, seeds, options | own | {"db": 0}, unquote(service))
