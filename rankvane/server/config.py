"""What the supervisor hands to gunicorn."""

import hmac

import msgspec

ENVIRONMENT_VARIABLE = "RANKVANE_WORKER_CONFIG"


class WorkerConfig(msgspec.Struct):
    """A worker's settings. They travel in the environment, since a command line would show the secrets."""

    socket_fd: int
    workers: int
    redis_url: str
    operator_token: str
    api_key: str
    select_needs_key: bool
    """False with a key that `serve` made itself, which guards only the rewards other than the click."""


def bears(authorization: bytes, secret: bytes) -> bool:
    """Return whether an Authorization header carries the secret."""
    return authorization[:7].lower() == b"bearer " and hmac.compare_digest(authorization[7:].strip(), secret)
