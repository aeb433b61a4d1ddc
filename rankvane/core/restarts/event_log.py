"""A shard's events, and which of them have to be stored."""

from collections import defaultdict
from collections.abc import Iterable

from rankvane.core.restarts.snapshots import Snapshots
from rankvane.event_detector.episodes import FEATURES
from rankvane.event_detector.events import Cause, Event

MAX_EVENTS = 1000
MAX_DISMISSED = 200
_SNAPSHOT_BUCKETS = 10_080
_MOST_SNAPSHOTS_OF_A_QUERY = 3


class EventLog:
    """Numbers new events, finds a query's, and drops the oldest."""

    def __init__(self, events: Iterable[Event], shard: int = 0, shard_count: int = 1) -> None:
        self._first_id, self._id_step = shard + 1, shard_count
        self.events = {event.id: event for event in sorted(events, key=lambda event: event.id)}
        self.changed: dict[int, Event | None] = {}
        """By id, since the caller last emptied this. None for one that is gone."""
        self._by_query: defaultdict[int, list[Event]] = defaultdict(list)
        for event in self.events.values():
            self._by_query[event.key].append(event)

    def of_query(self, key: int) -> list[Event]:
        """Return a query's events, oldest first."""
        return self._by_query.get(key, [])

    def open(self, key: int, query: str, time_ms: int, cause: Cause) -> Event:
        """Record a new event. It stands as dismissed unless it is restarted."""
        number = next(reversed(self.events)) + self._id_step if self.events else self._first_id
        event = Event(number, key, query, time_ms, cause, [0.0] * len(FEATURES), "dismissed")
        self.events[number] = self.changed[number] = event
        self._by_query[key].append(event)
        return event

    def touch(self, event: Event) -> None:
        self.changed[event.id] = event

    def tidy(self, snapshots: Snapshots, now_ms: int, bucket_ms: int) -> None:
        dismissed = [event for event in self.events.values() if event.state == "dismissed" and not event.label]
        others = [event for event in self.events.values() if event.state != "dismissed" or event.label]
        surplus = {event.id for event in dismissed[:-MAX_DISMISSED] + others[:-MAX_EVENTS]}
        for event in [each for each in self.events.values() if each.has_snapshot]:
            later = sum(bool(each.has_snapshot) and each.id > event.id for each in self.of_query(event.key))
            old = now_ms - (event.judged_ms or event.time_ms) > _SNAPSHOT_BUCKETS * bucket_ms
            if old or event.id in surplus or later >= _MOST_SNAPSHOTS_OF_A_QUERY:
                snapshots.drop(event)
                self.touch(event)
        for number in surplus:
            event, self.changed[number] = self.events.pop(number), None
            self._by_query[event.key].remove(event)
            if not self._by_query[event.key]:
                del self._by_query[event.key]
