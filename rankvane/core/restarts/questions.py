"""Open and close the question whether a query has changed. An alarm, an operator or a related query can ask it."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from rankvane.core.restarts.event_log import EventLog
from rankvane.core.restarts.odds import revise, suspect
from rankvane.core.restarts.snapshots import Snapshots
from rankvane.core.restarts.spreading import take_hints
from rankvane.event_detector.events import Announcement, Event, Spreading
from rankvane.event_detector.hazard import ANNOUNCED_ODDS, FOLLOWING_ODDS
from rankvane.models.batches import TrainingBatch
from rankvane.models.counters.codec import put_table, read_table
from rankvane.models.sharing.updates import make_updates
from rankvane.models.state import State
from rankvane.policies.counters.periods import HINTED_CHANGE
from rankvane.policies.counters.table import Table

# An announcement or an alarm this soon after a restart is of the same change.
SAME_CHANGE_BUCKETS = 10
_MOST_RESTARTS = 255


class Questions:
    """Restarts a shard's queries in one step of the learner. A restart raises the odds, and removes no count."""

    def __init__(self, log: EventLog, batch: TrainingBatch, state: State) -> None:
        self.log, self.batch, self.state, self.snapshots = log, batch, state, Snapshots(batch, state)
        self.uncounted_ms = batch.after_ms + 1
        """The time from which no search has been counted yet."""

    @contextmanager
    def editing(self, key: int) -> Iterator[Table]:
        """Read one query's counters, and `store` them afterwards."""
        table = read_table(self.state, [key])
        yield table
        self.store(table)

    def store(self, table: Table) -> None:
        """Store counters with their doubts revised."""
        revise(table, self.batch)
        put_table(self.state, table)

    def ask(self, event: Event, since_ms: int, odds: float, restarting: bool) -> None:
        """Raise the odds that the event's query has changed since this time, in any way or back to what it was."""
        with self.editing(event.key) as table:
            event.since_ms = suspect(self.batch.prior, table, since_ms, (odds, odds), self.uncounted_ms)
            if restarting:
                self.restart(event, table, since_ms)
        self.log.touch(event)

    def restart(self, event: Event, table: Table, since_ms: int = 0) -> None:
        """Have the reports count the query's impressions and clicks afresh, and put the event to the test."""
        query, documents = table.queries[0], table.documents
        documents["before_restart"] = np.column_stack([documents["impressions"], documents["clicks"]])
        query["restarted_ms"] = max(since_ms, self.uncounted_ms - 1)
        query["restarts"] = min(int(query["restarts"]) + (event.state == "dismissed"), _MOST_RESTARTS)
        event.state, event.judged_ms = "testing", 0

    def announce(self, command: Announcement) -> None:
        standing = [each for each in self.log.of_query(command.key) if each.state in ("testing", "confirmed")]
        if not standing or command.time_ms - standing[-1].time_ms >= SAME_CHANGE_BUCKETS * self.batch.surface.bucket_ms:
            event = self.log.open(command.key, command.query, command.time_ms, "operator")
            self.ask(event, command.time_ms, ANNOUNCED_ODDS, restarting=True)
        elif (event := standing[-1]).state == "testing" and not event.announced:
            self.ask(event, event.since_ms, ANNOUNCED_ODDS, restarting=False)
        event.announced = True

    def resume(self, event: Event) -> None:
        """Go on with a test that was stored in format 1 or 2."""
        self.snapshots.resume(event, self.uncounted_ms)
        self.ask(event, event.since_ms, ANNOUNCED_ODDS, restarting=False)

    def follow(self, spreading: Spreading) -> None:
        """Ask whether each of some queries has changed as a related one has, or withdraw that question."""
        since_ms = max(self.batch.until_ms - spreading.age_ms, 1)
        for key, query, likeness in spreading.followers:
            events = self.log.of_query(key)
            # One that has found the change by itself knows best.
            found = any(
                each.state == "confirmed" and each.cause != "related" and each.judged_ms > since_ms for each in events
            )
            if not spreading.documents:
                if events and (events[-1].cause, events[-1].state) == ("related", "testing"):
                    self.withdraw(key)
            elif not found and len(read_table(self.state, [key]).documents):
                self._hint(key, query, spreading, since_ms, FOLLOWING_ODDS * likeness)

    def _hint(self, key: int, query: str, spreading: Spreading, since_ms: int, odds: float) -> None:
        with self.editing(key) as table:
            take_hints(table, spreading)
            table.queries["odds"][..., HINTED_CHANGE] = 0
            start_ms = suspect(self.batch.prior, table, since_ms, (0, odds), self.uncounted_ms)
            if not any(each.state == "testing" or each.judged_ms > since_ms for each in self.log.of_query(key)[-1:]):
                event = self.log.open(key, query, self.batch.until_ms, "related")
                event.since_ms = start_ms
                self.restart(event, table)
        self.share(table)

    def withdraw(self, key: int) -> None:
        """Take away all of a query's odds of a change, and close its open questions."""
        with self.editing(key) as table:
            table.queries["odds"] = table.queries["suspicion"] = table.queries["suspected_ms"] = 0
        self.share(table)
        self.rule_out([each for each in self.log.of_query(key) if each.is_open])

    def rule_out(self, events: list[Event]) -> None:
        """Close some of one query's events as false. If any was a restart, the reports count from before it again."""
        for event in events:
            if event.state != "dismissed":
                with self.editing(event.key) as table:
                    table.documents["before_restart"] = table.documents["before_change"]
                    table.queries["restarted_ms"] = 0
            self.close(event, real=False)

    def close(self, event: Event, real: bool) -> None:
        event.state = "confirmed" if real else "dismissed" if event.state == "dismissed" else "false_alarm"
        event.judged_ms = self.batch.until_ms
        self.log.touch(event)

    def share(self, table: Table) -> None:
        """Take a query's outdated and doubted counts out of the pools, without waiting for its next search."""
        self.batch.profile_updates += make_updates(self.batch, table, np.zeros(1, int), [None])
