"""The event detector of one surface: it follows the signals and the clicks, and decides when to restart a query."""

from collections.abc import Callable, Iterable
from itertools import groupby, islice

import numpy as np
from msgspec.structs import replace

from rankvane.core.restarts.cusum import ALARM, ALARM_WHEN_SUSPECTED, Cusum
from rankvane.core.restarts.event_log import EventLog
from rankvane.core.restarts.snapshots import Snapshots
from rankvane.event_detector.classifier import Classifier
from rankvane.event_detector.episodes import FEATURES
from rankvane.event_detector.events import Announcement, Event, Labelling
from rankvane.event_detector.news import Story
from rankvane.event_detector.signals import Admission, Alarm, History, Signals
from rankvane.models.batches import TrainingBatch
from rankvane.models.counters.codec import are_common
from rankvane.models.counters.robots import match_rewards
from rankvane.models.state import EVENTS, State
from rankvane.policies.counters.posterior import best_rate
from rankvane.records.log import encode
from rankvane.records.surface import Surface

# Whatever fools the detector, it cannot restart a whole surface at once.
MAX_TESTING = 100
# News and reformulations trail a shift. For this long after it, they are that shift's.
_AFTERMATH_BUCKETS = 60
# An announcement this soon after a restart is of the same shift.
_SAME_SHIFT_BUCKETS = 10
_CHECKPOINT_BUCKETS, _CHECKPOINT_MS = 5, 2000
_VERDICTS_A_BUCKET = 4
# Searches are followed once they are counted, so a story may be ahead of them. One further ahead had a wrong clock.
_STORY_LEAD_MS = 600_000
_FADING_BUCKETS, _FADED = 240, 0.45
_UNANSWERED_SHARE = 0.4
_NO_FEATURES = [0.0] * len(FEATURES)


class Detector:
    """It lives in the learner's memory. Events are stored as they change, and the signals' history now and then."""

    def __init__(
        self,
        surface: Surface,
        events: Iterable[Event] = (),
        history: History | None = None,
        other_events: Callable[[], list[Event]] = list,
    ) -> None:
        """The false alarms of other shards teach its classifier too."""
        self._other_events, self._shard_count = other_events, surface.shard_count
        fits = history and history.bucket_ms == surface.bucket_ms
        self.signals = Signals(history if history and fits else History(surface.bucket_ms))
        self.event_log = EventLog(events, surface.shard, surface.shard_count)
        self._cusum = Cusum(surface.click_window_ms - surface.count_delay_ms)
        self._reviewed = self._stored = self._counted_ms = self._judged_ms = 0
        self.history_to_store: History | None = None
        """Set by a step after which it is due to be stored."""

    def fits(self, surface: Surface) -> bool:
        return (self.signals.history.bucket_ms, self._shard_count) == (surface.bucket_ms, surface.shard_count)

    def step(self, batch: TrainingBatch, state: State) -> None:
        """Follow a batch, before it is counted. Its restarts and events go into the state."""
        surface, summary = batch.surface, batch.summary
        snapshots = Snapshots(batch.prior, summary.segments, state)
        self.history_to_store, self.signals.readings = None, []
        event_log, bucket = self.event_log, batch.until_ms // surface.bucket_ms
        self._note_lateness(batch)
        for command in batch.commands:
            if isinstance(command, Announcement | Labelling):
                self._apply_command(command, surface, snapshots, batch.until_ms + surface.count_delay_ms)
        if surface.detects_events:
            self._follow(batch, surface.bucket_ms, lambda keys: are_common(snapshots.read_queries(keys)))
        elif self.signals.history.watchlist.age:
            self.signals = Signals(History(surface.bucket_ms))
            self.history_to_store = self.signals.history
        # Exploring costs clicks, so a verdict does not wait for the end of a bucket.
        if self._counted_ms - self._judged_ms >= surface.bucket_ms / _VERDICTS_A_BUCKET:
            self._judged_ms = self._counted_ms
            # The oldest, since announcements have no limit.
            for event in islice(event_log.testing().values(), 2 * MAX_TESTING):
                event_log.conclude(event, snapshots, self._cusum, surface, self._counted_ms)
        if bucket != self._reviewed:
            self._reviewed = bucket
            self._answer_alarms(surface, snapshots, batch)
            self._drop_stale_marks(snapshots)
            self._test_clicks(snapshots, batch)
            self.signals.alarms.clear()
            event_log.tidy(snapshots, batch.until_ms, surface.bucket_ms)
            self.history_to_store = self.history_to_store or self._checkpoint(surface.bucket_ms)
        self._counted_ms = batch.until_ms
        self._drop_stale_marks(snapshots)
        for event in filter(None, event_log.changed.values()):
            if event.state != event.counted_as:
                event.counted_as, summary.events[event.state] = event.state, summary.events.get(event.state, 0) + 1
        state.put(EVENTS, {number: encode(event) if event else None for number, event in event_log.changed.items()})
        event_log.changed = {}

    def _drop_stale_marks(self, snapshots: Snapshots) -> None:
        for key in snapshots.rewritten:
            self._cusum.forget(key)

    def _note_lateness(self, batch: TrainingBatch) -> None:
        decided_ms = batch.rewards["ms"][batch.rewards["slot"] == 0].astype(float)
        self._cusum.note_lateness(np.where(decided_ms < batch.after_ms, batch.until_ms - decided_ms, 0))

    def _apply_command(
        self, command: Announcement | Labelling, surface: Surface, snapshots: Snapshots, now_ms: int
    ) -> None:
        event_log = self.event_log
        if not isinstance(command, Announcement):
            if event := event_log.events.get(command.id):
                event_log.label(event, command.label, snapshots, now_ms)
            return
        for latest in [each for each in event_log.of_query(command.key) if each.snapshot_span][-1:]:
            if command.time_ms - latest.time_ms < _SAME_SHIFT_BUCKETS * surface.bucket_ms:
                latest.announced, event_log.changed[latest.id] = True, latest
                return
            if latest.state == "testing":
                event_log.conclude(latest, snapshots, self._cusum, surface, self._counted_ms, at_once=True)
        event = event_log.open(command.key, command.query, command.time_ms, "operator", _NO_FEATURES)
        event_log.restart(event, snapshots, command.time_ms)

    def _follow(self, batch: TrainingBatch, bucket_ms: int, common: Admission) -> None:
        signals, latest_ms = self.signals, batch.until_ms + _STORY_LEAD_MS
        stories = [
            Story(name, min(time_ms - batch.skew_ms, latest_ms) // bucket_ms, text)
            for name, time_ms, text in batch.stories
        ]
        signals.skew_ms, signals.may_watch = batch.skew_ms, common
        signals.recent_stories.add(stories, batch.until_ms // bucket_ms)
        credible, by_crawler = (
            batch.summary.traffic.anonymous_are_credible,
            iter(match_rewards(batch).crawled_searches.tolist()),
        )
        for bucket, entries in groupby(batch.entries, lambda each: each[0].ms // bucket_ms):
            signals.advance(bucket)
            signals.add(
                [
                    (each.listing.query_key, each.query, each.user, each.session, each.region)
                    for _, entry in entries
                    for each in entry.decisions
                    if not (next(by_crawler) or each.listing.offset or each.erased)
                    and (credible or each.user or each.session)
                ]
            )
        signals.advance(batch.until_ms // bucket_ms)

    def _answer_alarms(self, surface: Surface, snapshots: Snapshots, batch: TrainingBatch) -> None:
        event_log, alarms = self.event_log, self.signals.alarms
        # Without clicks, a restart could only explore and never learn.
        if not alarms or (batch.summary.traffic.collapsed and batch.summary.clicks):
            return
        classifier = Classifier([*event_log.events.values(), *self._other_events()], batch.until_ms, surface.bucket_ms)
        distances = classifier.distances([alarm.features for alarm in alarms.values()])
        room = MAX_TESTING - len(event_log.testing())
        for distance, key in sorted(zip(distances.tolist(), alarms, strict=True), reverse=True)[: 2 * MAX_TESTING]:
            event = self._event_for(key, alarms[key], batch.until_ms, surface.bucket_ms)
            likely = distance >= 0 or surface.settings.events.mode == "signal"
            # A surge that brings no clicks is robots or a new meaning, and only trying other results can tell.
            if event and room > 0 and (likely or snapshots.table([key]).queries["robots"][0] > _UNANSWERED_SHARE):
                event.time_ms, room = batch.until_ms, room - 1
                event_log.restart(event, snapshots, max(batch.after_ms, alarms[key].began * surface.bucket_ms))

    def _event_for(self, key: int, alarm: Alarm, now_ms: int, bucket_ms: int) -> Event | None:
        """The event to restart for this alarm, or None if a restart already accounts for it."""
        event_log = self.event_log
        for latest in event_log.of_query(key)[-1:]:
            aftermath = latest.state == "confirmed" and now_ms - latest.time_ms < _AFTERMATH_BUCKETS * bucket_ms
            if latest.episode == alarm.began or latest.state == "testing" or aftermath:
                undecided = latest.state in ("testing", "dismissed") and not latest.label
                features = list(map(max, latest.features, alarm.features)) if undecided else latest.features
                if (features, alarm.began) != (latest.features, latest.episode):
                    latest.features, latest.episode, event_log.changed[latest.id] = features, alarm.began, latest
                return latest if latest.state == "dismissed" and latest.label != "false" else None
        event = event_log.open(key, alarm.query, now_ms, "signal", alarm.features)
        event.episode = alarm.began
        return event

    def _test_clicks(self, snapshots: Snapshots, batch: TrainingBatch) -> None:
        event_log, test, signals = self.event_log, self._cusum, self.signals
        if not signals.searched:
            return
        watchlist, testing = signals.history.watchlist, event_log.testing()
        queries = dict(zip(watchlist.rows["key"].tolist(), watchlist.queries, strict=True))
        test.keep_only(queries)
        keys = [key for key in queries if key in signals.searched and key not in testing]
        signals.searched.clear()
        room = MAX_TESTING - len(testing)
        fading = event_log.may_fade(batch.until_ms - _FADING_BUCKETS * signals.history.bucket_ms)
        suspects = test.run(snapshots.prior, keys, batch.after_ms, snapshots.read_queries)
        for key in fading.keys() & test.marks.keys() & set(keys):
            # A brief event leaves too few clicks for the test to see their end.
            if best_rate(snapshots.prior, snapshots.table([key])) < _FADED * fading[key].best_rate:
                suspects[key] = max(suspects.get(key, 0), ALARM)
        for key, evidence in suspects.items():
            alarm = signals.alarms.get(key)
            if room > 0 and evidence >= (ALARM_WHEN_SUSPECTED if alarm or key in fading else ALARM):
                features = alarm.features if alarm else _NO_FEATURES
                event = event_log.open(key, queries[key], batch.until_ms, "clicks", features)
                event.head_start, event.episode, room = evidence, alarm.began if alarm else 0, room - 1
                event_log.restart(event, snapshots, test.marks[key].time_ms, test.marks[key].counters)

    def _checkpoint(self, bucket_ms: int) -> History | None:
        history = self.signals.history
        self._stored = self._stored or history.followed
        if history.followed - self._stored < max(_CHECKPOINT_BUCKETS, _CHECKPOINT_MS / bucket_ms):
            return None
        self._stored = history.followed
        # The texts of rising queries may be one person's.
        return replace(history, watchlist=replace(history.watchlist, rising={}))
