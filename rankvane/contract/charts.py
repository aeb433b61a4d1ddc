"""Answers of the routes that the dashboard draws from."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from rankvane.contract.events import EventReport
from rankvane.contract.messages import RelatedQuery
from rankvane.experiments.intervals import Interval

Span = Annotated[int, Meta(ge=1, le=10**9)]


class Timeline(Struct):
    """Each list has an item for the step that ends at each of `times`. Latency is that of all surfaces' searches."""

    step_s: int
    times: list[datetime] = []
    searches_per_s: list[float | None] = []
    clicks_per_search: list[float | None] = []
    lift: list[float | None] = []
    lift_low: list[float | None] = []
    lift_high: list[float | None] = []
    lag_s: list[float] = []
    median_ms: list[float | None] = []
    p99_ms: list[float | None] = []


class TracePoint(Struct):
    """`arms` has each one's lift or preference against the control."""

    time: datetime
    impressions: int
    arms: dict[str, Interval]


class ExperimentTrace(Struct):
    looks: list[TracePoint]


class QueryRow(Struct):
    """`searches` halve every day. `gain` is the counters' estimate of the learned order's clicks over the caller's."""

    query: str
    searches: float
    gain: float
    restarts: int


class TopQueries(Struct):
    busiest: list[QueryRow]
    improved: list[QueryRow]


class ResultReport(Struct):
    """`rate` is the chance of a click at the first position, with a 95% interval. Positions count from 1."""

    id: str
    incoming_position: int
    learned_position: int
    rate: Interval
    impressions: int
    clicks: int
    sources: dict[str, float]
    """What other queries' clicks multiply its prior by: see `Explanation`."""


class SignalSeries(Struct):
    """An item for each bucket in which the detector had a reading of the query."""

    times: list[datetime]
    searches: list[int]
    features: dict[str, list[float]]


class QueryDetail(Struct):
    """`results` are in the learned order."""

    query: str
    gain: float
    restarts: int
    results: list[ResultReport]
    signals: SignalSeries
    events: list[EventReport]
    related: list[RelatedQuery]


class RankerName(Struct):
    """The `surface` and `ranker` to ask for its weights with."""

    surface: str
    ranker: str
    learns: bool


class RankerList(Struct):
    rankers: list[RankerName]
