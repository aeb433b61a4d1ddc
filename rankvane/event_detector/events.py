"""An alarm, and what came of it."""

from typing import Literal

import msgspec

from rankvane.arrays import text_key

Cause = Literal["signal", "clicks", "operator", "related"]
EventState = Literal["testing", "confirmed", "false_alarm", "dismissed"]
Label = Literal["real", "false"]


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
    since_ms: int = 0
    """The start of the period at which it asks whether the query changed, or at which it did."""
    has_snapshot: bool | tuple[int, int] | None = msgspec.field(default=False, name="aside")
    """Whether the counts from before the change are kept. Formats 1 and 2 have their span of time, or None."""
    changed_ms: int = 0
    """Its query's `changed_ms` as it left it. Counters with another value are not those of the snapshot."""
    evidence: float | None = None
    """For a change, as a log Bayes factor: at the verdict, or so far."""
    announced: bool = False
    related: dict[int, float] = {}
    """The keys of the queries that a confirmed change spreads to, each with its likeness."""
    spread_clicks: float = 0
    """How many clicks its new rates rested on when they were last spread."""
    returned: bool = False
    """Whether the query went back to the meaning that it had before an earlier event."""
    label: Label | None = None
    judged_ms: int = 0
    counted_as: EventState | None = None
    """The last state for which it is in the metrics."""

    @property
    def is_open(self) -> bool:
        """Say whether its question awaits an answer. That of a dismissed alarm is still followed."""
        return self.state == "testing" or (self.state == "dismissed" and self.since_ms > 0 and not self.judged_ms)

    @property
    def salt(self) -> int:
        """Return what the query's key is xor-ed with, to store the snapshot of its former counts."""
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


class Spreading(msgspec.Struct, tag="Spreading"):
    """A learner says that a query has changed, to the shard that has some of those related to it."""

    followers: list[tuple[int, str, float]]
    """The key, the text and the likeness of each."""
    documents: list[tuple[str, int, float]]
    """The id, the incoming rank and the new click rate of each that has changed. With none, the change is retracted."""
    age_ms: int
    """Of the change. Shards have clocks of their own."""
