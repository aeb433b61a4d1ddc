"""Times as answers show them."""

from datetime import UTC, datetime


def moment(time_ms: float) -> datetime:
    return datetime.fromtimestamp(time_ms / 1000, UTC)
