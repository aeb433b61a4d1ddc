"""What the supervisor hands to gunicorn."""

import hmac

import msgspec

ENVIRONMENT_VARIABLE = "RANKVANE_WORKER_CONFIG"


class WorkerConfig(msgspec.Struct):
    """Travels in the environment, since a command line would show the secrets to other users."""

    socket_fd: int
    workers: int
    redis_url: str
    operator_token: str
    api_key: str
    select_needs_key: bool
    """False with a key that `serve` made itself, which guards only the rewards other than the click."""


def bears(authorization: bytes, secret: bytes) -> bool:
    """Whether an Authorization header carries the secret."""
    return authorization[:7].lower() == b"bearer " and hmac.compare_digest(authorization[7:].strip(), secret)
