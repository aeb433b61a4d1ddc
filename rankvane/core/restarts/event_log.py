"""The life of a surface's events: a restart, a verdict, an operator's label, and old age."""

import math
from collections.abc import Iterable

from rankvane.core.restarts.cusum import Cusum
from rankvane.core.restarts.snapshots import Snapshots
from rankvane.event_detector.events import MEMORY_BUCKETS, Cause, Event, Label
from rankvane.event_detector.verdict import SHORTEST_BUCKETS, has_returned, judge
from rankvane.policies.counters.posterior import best_rate
from rankvane.records.surface import Surface

MAX_EVENTS = 1000
MAX_DISMISSED = 200
_MOST_SNAPSHOTS_OF_A_QUERY = 3


class EventLog:
    """A shard's events, and the changes of state that restart a query or end its test."""

    def __init__(self, events: Iterable[Event], shard: int = 0, shard_count: int = 1) -> None:
        self._first_id, self._id_step = shard + 1, shard_count
        self.events = {event.id: event for event in sorted(events, key=lambda event: event.id)}
        self.changed: dict[int, Event | None] = {}
        """By id, since the caller last emptied this. None for one that is gone."""

    def of_query(self, key: int) -> list[Event]:
        """Return a query's events, oldest first."""
        return sorted((event for event in self.events.values() if event.key == key), key=lambda event: event.time_ms)

    def testing(self) -> dict[int, Event]:
        return {event.key: event for event in self.events.values() if event.state == "testing"}

    def may_fade(self, since_ms: int) -> dict[int, Event]:
        """Return, by query, its latest restart if that is recent, confirmed, and no return to an earlier meaning."""
        latest = {event.key: event for event in self.events.values() if event.state != "dismissed"}
        return {
            key: event
            for key, event in latest.items()
            if event.state == "confirmed" and event.time_ms > since_ms and not event.returned
        }

    def open(self, key: int, query: str, time_ms: int, cause: Cause, features: list[float]) -> Event:
        """Record a new event. It stands as dismissed unless it is restarted."""
        event = Event(
            max(self.events) + self._id_step if self.events else self._first_id,
            key,
            query,
            time_ms,
            cause,
            features,
            "dismissed",
        )
        self.events[event.id] = self.changed[event.id] = event
        return event

    def restart(self, event: Event, snapshots: Snapshots, since_ms: int, mark: bytes | None = None) -> None:
        """Start an event's test. Decisions after `since_ms` belong to the fresh counters."""
        earlier = self._with_snapshots(event.key)
        after_ms = max((each.snapshot_span[1] for each in earlier if each.snapshot_span), default=0)
        for oldest in earlier[: 1 - _MOST_SNAPSHOTS_OF_A_QUERY]:
            snapshots.drop(oldest)
            self.changed[oldest.id] = oldest
        event.state, event.snapshot_span = "testing", (after_ms, max(since_ms, after_ms))
        snapshots.restart(event, mark)
        self.changed[event.id] = event

    def conclude(
        self, event: Event, snapshots: Snapshots, test: Cusum, surface: Surface, counted_ms: int, at_once: bool = False
    ) -> None:
        """End a testing phase if there is a verdict."""
        assert event.snapshot_span
        age_ms, window_ms = counted_ms - event.time_ms, surface.click_window_ms - surface.count_delay_ms
        if age_ms < SHORTEST_BUCKETS * surface.bucket_ms and not at_once:
            return
        former, fresh = snapshots.table([event.key], event.salt), snapshots.table([event.key])
        levels = test.levels(counted_ms - event.snapshot_span[1], window_ms)
        buckets = math.inf if at_once else (age_ms - window_ms) / surface.bucket_ms
        if verdict := judge(event, snapshots.prior, former, fresh, levels, buckets):
            event.evidence, event.conclusive, event.judged_ms = verdict.evidence, verdict.conclusive, counted_ms
            if verdict.changed:
                self._confirm(event, snapshots)
            else:
                self._undo(event, snapshots)

    def label(self, event: Event, label: Label, snapshots: Snapshots, now_ms: int) -> None:
        """Apply an operator's label. It moves counters only if no later restart has come since."""
        event.label, event.judged_ms = label, now_ms
        self.changed[event.id] = event
        if label == "real" and event.state == "testing":
            snapshots.confirm(event)
            event.state = "confirmed"
        elif label == "false" and self._with_snapshots(event.key)[-1:] == [event]:
            self._undo(event, snapshots)

    def tidy(self, snapshots: Snapshots, now_ms: int, bucket_ms: int) -> None:
        closed = [event for event in self.events.values() if event.state != "testing"]
        dismissed = [event for event in closed if event.state == "dismissed" and not event.label]
        others = [event for event in closed if event.state != "dismissed" or event.label]
        surplus = {event.id for event in dismissed[:-MAX_DISMISSED] + others[:-MAX_EVENTS]}
        for event in closed:
            if event.snapshot_span and (event.id in surplus or now_ms - event.time_ms > MEMORY_BUCKETS * bucket_ms):
                snapshots.drop(event)
                self.changed[event.id] = event
            if event.id in surplus:
                del self.events[event.id]
                self.changed[event.id] = None

    def _confirm(self, event: Event, snapshots: Snapshots) -> None:
        event.state, self.changed[event.id] = "confirmed", event
        snapshots.confirm(event)
        fresh = snapshots.table([event.key])
        event.best_rate = best_rate(snapshots.prior, fresh)
        for earlier in reversed(self._with_snapshots(event.key)[:-1]):
            if has_returned(snapshots.prior, snapshots.table([event.key], earlier.salt), fresh):
                snapshots.give_back(earlier)
                event.returned, self.changed[earlier.id] = True, earlier
                return

    def _undo(self, event: Event, snapshots: Snapshots) -> None:
        event.state, self.changed[event.id] = "false_alarm", event
        snapshots.give_back(event)

    def _with_snapshots(self, key: int) -> list[Event]:
        return [event for event in self.of_query(key) if event.snapshot_span]
