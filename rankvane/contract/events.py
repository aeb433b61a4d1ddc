"""Requests and answers of the event routes."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from rankvane.contract.messages import DEFAULT_SURFACE, MAX_BATCH, Query, Text
from rankvane.event_detector.events import Cause, EventState, Label


class NewsItem(Struct, forbid_unknown_fields=True):
    """A story. With an `id`, such as its address, it still counts once after it has been edited."""

    title: str | None = None
    text: str | None = None
    id: str | int | None = None

    def __post_init__(self) -> None:
        if not (self.title or self.text):
            raise ValueError("a story needs a `title` or a `text`")


News = Annotated[list[NewsItem], Meta(max_length=MAX_BATCH)]


class NewsAnswer(Struct):
    accepted: int
    repeats: int


class EventRequest(Struct, forbid_unknown_fields=True):
    """This query's meaning has just changed."""

    query: Query
    surface: Text = DEFAULT_SURFACE


class LabelRequest(Struct, forbid_unknown_fields=True):
    label: Label
    surface: Text = DEFAULT_SURFACE


class OrderAnswer(Struct, omit_defaults=True):
    status: Literal["accepted", "ignored"]
    reason: str | None = None


class EventReport(Struct):
    """A feature sounds the alarm at 1. `distance` is from the classifier's boundary, and below zero inside it."""

    id: int
    query: str
    time: datetime
    features: dict[str, float]
    state: EventState
    cause: Cause
    evidence: float | None
    returned: bool
    label: Label | None
    distance: float | None
    arm: str | None = None
    """The A/B arm in whose own counters it happened."""


class EventList(Struct):
    """Newest first. `dismissed` has the alarms that restarted nothing."""

    events: list[EventReport]
    dismissed: list[EventReport]


class ReviewList(Struct):
    """Alarms that have no label yet, nearest to the classifier's boundary first."""

    events: list[EventReport]


class FeedReport(Struct):
    """`read` is the time of the last good poll, `stories` counts the new ones of all, and `error` is the latest's."""

    url: str
    read: datetime | None = None
    stories: int = 0
    error: str | None = None


class FeedList(Struct):
    feeds: list[FeedReport]
