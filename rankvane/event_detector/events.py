"""An alarm, and what came of it."""

from typing import Literal

import msgspec

from rankvane.arrays import text_key

Cause = Literal["signal", "clicks", "operator"]
EventState = Literal["testing", "confirmed", "false_alarm", "dismissed"]
Label = Literal["real", "false"]

# How long a false alarm teaches the classifier, and how long the counters from before a real event are kept.
MEMORY_BUCKETS = 10_080


class Event(msgspec.Struct):
    """An alarm about one query, from when it is raised until it is judged."""

    id: int
    key: int
    query: str
    time_ms: int
    cause: Cause
    features: list[float]
    state: EventState
    episode: int = 0
    """The first bucket of the latest alarm that it accounts for."""
    snapshot_span: tuple[int, int] | None = msgspec.field(default=None, name="aside")
    """While the former counters' snapshot is kept: it takes the decisions after the first time and up to the second."""
    head_start: float = 0
    """The evidence that caused it, which must not also confirm it."""
    evidence: float | None = None
    """For a change, as log odds, at the verdict."""
    conclusive: bool = False
    best_rate: float = 0
    """Of the fresh counters, when it was confirmed."""
    announced: bool = False
    returned: bool = False
    """Whether the query went back to the meaning that it had before an earlier event."""
    label: Label | None = None
    judged_ms: int = 0
    counted_as: EventState | None = None
    """The last state for which it is in the metrics."""

    @property
    def salt(self) -> int:
        """Return what the query's key is xor-ed with, to store the snapshot of its former counters."""
        return text_key(f"event {self.id}")


class Announcement(msgspec.Struct, tag="Announcement"):
    """An operator says that a query's meaning has just changed."""

    key: int
    query: str
    time_ms: int


class Labelling(msgspec.Struct, tag="Labelling"):
    """An operator says that an event was real or false."""

    id: int
    label: Label
