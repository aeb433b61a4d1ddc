"""The event detector of one shard: it follows the signals and the clicks, and decides when a query has changed."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby

from msgspec.structs import replace

from rankvane.core.restarts.alarms import answer_alarms
from rankvane.core.restarts.event_log import EventLog
from rankvane.core.restarts.questions import Questions
from rankvane.core.restarts.verdicts import Verdicts
from rankvane.core.restarts.waiting import WaitingQueries
from rankvane.event_detector.events import Announcement, Event, Labelling, Spreading
from rankvane.event_detector.news import Story
from rankvane.event_detector.signals import History, Signals
from rankvane.models.batches import TrainingBatch
from rankvane.models.counters.codec import are_common, unpack_table
from rankvane.models.counters.robots import match_rewards
from rankvane.models.sharing.pools import joined_pools, read_profiles
from rankvane.models.state import EVENTS, QUERIES, State
from rankvane.policies.sharing.pool_keys import CLUSTERS
from rankvane.records.log import encode
from rankvane.records.surface import Surface

_CHECKPOINT_BUCKETS, _CHECKPOINT_MS = 5, 2000
# Searches are followed once they are counted, so a story may be ahead of them. One further ahead had a wrong clock.
_STORY_LEAD_MS = 600_000


class Detector:
    """It lives in the learner's memory. Events are stored as they change, and the signals' history now and then."""

    def __init__(
        self,
        surface: Surface,
        events: Iterable[Event] = (),
        history: History | None = None,
        other_events: Callable[[], list[Event]] = list,
    ) -> None:
        """`other_events` reads those of the surface's other shards."""
        self._other_events, self._shard_count = other_events, surface.shard_count
        fits = history and history.bucket_ms == surface.bucket_ms
        self.signals = Signals(history if history and fits else History(surface.bucket_ms))
        self.event_log, self._waiting = EventLog(events, surface.shard, surface.shard_count), WaitingQueries()
        # Only formats 1 and 2 set counts aside during a test.
        self._unresumed = [
            each for each in self.event_log.events.values() if each.state == "testing" and each.has_snapshot
        ]
        self._reviewed = self._stored = 0
        self.history_to_store: History | None = None
        """Set by a step after which it is due to be stored."""
        self.spreadings: list[tuple[int, Spreading]] = []
        """Set by each step: commands to be left for shards, each with the shard's number."""

    def fits(self, surface: Surface) -> bool:
        return (self.signals.history.bucket_ms, self._shard_count) == (surface.bucket_ms, surface.shard_count)

    @contextmanager
    def step(self, batch: TrainingBatch, state: State, pools: State) -> Iterator[None]:
        """Surround the counting of a batch: ask questions before it, and judge after. `pools` is the first shard's."""
        questions = Questions(self.event_log, batch, state)
        verdicts = Verdicts(questions, pools)
        self._apply_commands(batch, questions, verdicts)
        self._follow_signals(batch, state, pools)
        self._review(batch, questions)
        batch.snapshots = [each.key ^ each.salt for each in self.event_log.events.values() if each.has_snapshot]
        yield
        questions.uncounted_ms = batch.until_ms + 1
        self._waiting.add(batch, self.event_log)
        texts = self._waiting.take(batch.until_ms, batch.surface.bucket_ms)
        if stored := list(filter(None, state.get(QUERIES, list(texts)))):
            verdicts.judge(unpack_table(stored), texts)
        self.spreadings = verdicts.spreadings
        self._store_events(batch, state)

    def _apply_commands(self, batch: TrainingBatch, questions: Questions, verdicts: Verdicts) -> None:
        while self._unresumed:
            questions.resume(self._unresumed.pop())
        for command in batch.commands:
            if isinstance(command, Announcement):
                questions.announce(command)
            elif isinstance(command, Spreading):
                questions.follow(command)
            elif isinstance(command, Labelling) and command.id in self.event_log.events:
                verdicts.label(self.event_log.events[command.id], command.label)

    def _follow_signals(self, batch: TrainingBatch, state: State, pools: State) -> None:
        signals, latest_ms, bucket_ms = self.signals, batch.until_ms + _STORY_LEAD_MS, batch.surface.bucket_ms
        self.history_to_store, signals.readings = None, []
        if not batch.surface.detects_events:
            if signals.history.watchlist.age:
                self.signals = Signals(History(bucket_ms))
                self.history_to_store = self.signals.history
            return
        stories = [
            Story(name, min(time_ms - batch.skew_ms, latest_ms) // bucket_ms, text)
            for name, time_ms, text in batch.stories
        ]
        signals.skew_ms, signals.may_watch = batch.skew_ms, lambda keys: are_common(state.get(QUERIES, keys))
        signals.clusters_of = lambda keys: joined_pools(read_profiles(pools, keys))[:, CLUSTERS]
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

    def _review(self, batch: TrainingBatch, questions: Questions) -> None:
        """Once a bucket, answer the alarms and tidy up."""
        bucket_ms, alarms = batch.surface.bucket_ms, self.signals.alarms
        if self._reviewed != (bucket := batch.until_ms // bucket_ms):
            self._reviewed = bucket
            # While clicks have stopped, a question could not be answered.
            if alarms and not (batch.summary.traffic.collapsed and batch.summary.clicks):
                answer_alarms(alarms, questions, self._other_events())
            alarms.clear()
            if batch.surface.settings.events.mode == "off":
                for key in {each.key for each in self.event_log.events.values() if each.state == "testing"}:
                    questions.withdraw(key)
            self.event_log.tidy(questions.snapshots, batch.until_ms, bucket_ms)
            self.history_to_store = self.history_to_store or self._checkpoint(bucket_ms)

    def _store_events(self, batch: TrainingBatch, state: State) -> None:
        changed, counts = self.event_log.changed, batch.summary.events
        for event in filter(None, changed.values()):
            if event.state != event.counted_as:
                event.counted_as, counts[event.state] = event.state, counts.get(event.state, 0) + 1
        state.put(EVENTS, {number: encode(event) if event else None for number, event in changed.items()})
        changed.clear()

    def _checkpoint(self, bucket_ms: int) -> History | None:
        history = self.signals.history
        self._stored = self._stored or history.followed
        if history.followed - self._stored < max(_CHECKPOINT_BUCKETS, _CHECKPOINT_MS / bucket_ms):
            return None
        self._stored = history.followed
        # The texts of rising queries may be one person's.
        return replace(history, watchlist=replace(history.watchlist, rising={}))
