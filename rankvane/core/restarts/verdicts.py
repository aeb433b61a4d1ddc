"""Answer the question whether a query has changed: by its clicks, or by an operator's label."""

from collections.abc import Mapping

import numpy as np

from rankvane.core.restarts.changes import is_as_hinted
from rankvane.core.restarts.odds import SURE, UNLIKELY, absorb_levels, advance, revise
from rankvane.core.restarts.questions import Questions
from rankvane.core.restarts.spreading import related_to, spreadings
from rankvane.event_detector.events import Event, Label, Spreading
from rankvane.event_detector.evidence import Evidence
from rankvane.event_detector.hazard import AFTERMATH_BUCKETS, TESTING_ODDS, accrue, trailing_odds
from rankvane.models.counters.codec import put_table, read_table
from rankvane.models.state import State
from rankvane.policies.counters.periods import ANY_CHANGE, period_from
from rankvane.policies.counters.table import PERIODS, Table

# The log Bayes factor at which the clicks have ruled a change out, and by how much it must move to be stored again.
_RULED_OUT, _NOTABLE = -3, 0.2
# A change is confirmed once some result has this chance of being part of it, or once the change is beyond all doubt.
_LOCATED, _BEYOND_DOUBT = 0.9, 1 - 1e-6
# The share of a surge that must seem to be robots for a dismissed alarm to be tested after all.
_UNANSWERED_SHARE = 0.5
# A change is spread again each time that its clicks have doubled, up to this many.
_MOST_SPREAD_CLICKS = 1000
# Any more are confirmed after their next search.
_CHANGES_AT_ONCE = 50


class Verdicts:
    """Judges a shard's queries in one step of the learner. `pools` is the first shard's state."""

    def __init__(self, questions: Questions, pools: State) -> None:
        self._questions, self._pools = questions, pools
        self._log, self._batch, self._state = questions.log, questions.batch, questions.state
        self.spreadings: list[tuple[int, Spreading]] = []
        """Each with the number of the shard that it is for."""

    def judge(self, table: Table, texts: Mapping[int, str]) -> None:
        """Weigh some queries' clicks, and give the verdicts that are due."""
        batch, keys = self._batch, table.queries["key"].tolist()
        hazard = batch.summary.hazard if batch.surface.detects_events else None
        accrue(table.queries, table.clicks(), hazard, batch.until_ms, batch.surface.bucket_ms)
        evidence, starts_ms = revise(table, batch), table.queries["starts_ms"].copy()
        absorb_levels(batch.prior, table, evidence)
        advance(batch.prior, table, evidence, self._questions.uncounted_ms)
        put_table(self._state, table)
        chances = evidence.chances.sum(axis=1)
        for row, key in enumerate(keys):
            for latest in self._log.of_query(key)[-1:] if chances[row] <= SURE else ():
                if latest.is_open:
                    period = min(int(starts_ms[row].searchsorted(latest.since_ms)), PERIODS - 1)
                    self._note(latest, float(evidence.likelihoods[row, period]), chances[row])
                    self._heed_robots(latest, table.queries["robots"][row])
                elif latest.related:
                    self._spread(latest, read_table(self._state, [key]))
        for row in np.flatnonzero(chances > SURE)[:_CHANGES_AT_ONCE].tolist():
            self._locate(keys[row], texts[keys[row]])

    def label(self, event: Event, label: Label) -> None:
        """Apply an operator's label. It moves counters only if no later restart stands."""
        event.label, questions = label, self._questions
        self._log.touch(event)
        if any(each.id > event.id and each.state in ("testing", "confirmed") for each in self._log.of_query(event.key)):
            if event.state == "testing":
                questions.close(event, real=label == "real")
        elif label == "false" and event.state == "confirmed":
            if event.has_snapshot:
                questions.snapshots.give_back(event)
                questions.withdraw(event.key)
                questions.rule_out([event])
                self.spreadings += spreadings(event, read_table(self._state, [event.key]), self._batch, self._pools)
        elif label == "false":
            questions.withdraw(event.key)
        elif event.state == "testing":
            with questions.editing(event.key) as table:
                period = period_from(self._batch.prior, table, event.since_ms, questions.uncounted_ms)
                table.queries["odds"][0, period, ANY_CHANGE] = 1e12
            self._confirm([event], table, revise(table, self._batch))

    def _note(self, event: Event, evidence: float, chance: float) -> None:
        """Record the evidence on a query's latest question. If it rules a change out, all its open ones close."""
        ruled_out = evidence < _RULED_OUT and chance < UNLIKELY
        if ruled_out or abs(evidence - (event.evidence or 0)) > _NOTABLE:
            event.evidence = evidence
            self._log.touch(event)
        if ruled_out:
            self._questions.rule_out([each for each in self._log.of_query(event.key) if each.is_open])

    def _heed_robots(self, event: Event, share: float) -> None:
        """Test a dismissed surge that brings no clicks. It is robots or a new meaning, and only trying can tell."""
        recent = self._batch.until_ms - event.time_ms < AFTERMATH_BUCKETS * self._batch.surface.bucket_ms
        if event.state == "dismissed" and event.is_open and recent and share > _UNANSWERED_SHARE:
            self._questions.ask(event, event.since_ms, TESTING_ODDS, restarting=True)

    def _locate(self, key: int, query: str) -> None:
        """Confirm the events that account for a query's change, or a new one, once it is known in which results."""
        table = read_table(self._state, [key])
        evidence = revise(table, self._batch)
        if evidence.doubts[:, 0].max(initial=0) > _LOCATED or evidence.chances.sum() > _BEYOND_DOUBT:
            earlier = [each for each in self._log.of_query(key) if each.label != "false"]
            # Its hints are its own former rates if it has changed before, and has not been told of another's since.
            standing = [each for each in earlier if each.state == "confirmed" or each.cause == "related"][-1:]
            returned = any(each.cause != "related" and not each.returned for each in standing)
            returned = returned and is_as_hinted(table, evidence)
            events = self._accounting_for(earlier, table, _start_ms(table, evidence), returned)
            events = events or [self._log.open(key, query, self._batch.until_ms, "clicks")]
            events[-1].returned |= returned
            self._confirm(events, table, evidence)

    def _accounting_for(self, events: list[Event], table: Table, start_ms: int, returned: bool) -> list[Event]:
        """Return the events that a change at this time belongs to: the last before it if near, and any since."""
        batch, bucket_ms = self._batch, self._batch.surface.bucket_ms
        later = [each for each in events if each.since_ms > start_ms and each.state != "confirmed"]
        if len(later) == len(events):
            return later
        last = [each for each in events if each not in later][-1]
        if later:
            near = last.state != "confirmed" and start_ms - last.since_ms < later[0].since_ms - start_ms
        elif last.is_open or not batch.surface.detects_events:
            near = True
        elif last.state == "confirmed":
            near = not returned and start_ms - last.judged_ms < AFTERMATH_BUCKETS * bucket_ms
        else:
            trailing = trailing_odds(table.queries, start_ms, start_ms + bucket_ms, bucket_ms)[0]
            near = trailing > batch.summary.hazard.rate(batch.until_ms, bucket_ms) * bucket_ms
        return [last, *later] if near else later

    def _confirm(self, events: list[Event], table: Table, evidence: Evidence) -> None:
        """Apply a change to the counters. The last of `events` keeps the snapshot."""
        event, questions = events[-1], self._questions
        if first := event.state != "confirmed":
            self._begin(event, table, evidence)
        # An earlier question that is still open is closed by what its own clicks said.
        for each in self._log.of_query(event.key):
            if each in events or each.is_open:
                questions.close(each, real=each in events or (each.state == "testing" and (each.evidence or 0) >= 0))
        questions.snapshots.set_aside(event, evidence, first)
        table, event.spread_clicks = read_table(self._state, [event.key]), 0
        questions.store(table)
        self._spread(event, table)
        questions.share(table)

    def _begin(self, event: Event, table: Table, evidence: Evidence) -> None:
        """Record when a change began, and which queries were like this one until then."""
        batch = self._batch
        event.since_ms = _start_ms(table, evidence)
        event.evidence = float(evidence.likelihoods[0, evidence.chances[0].argmax()])
        if event.cause != "related":
            # After an earlier change, the pools may no longer take the related queries to be alike.
            known = [each.related for each in self._log.of_query(event.key) if each.related]
            event.related = related_to(event, table, batch, self._pools) | (known[-1] if known else {})
            if not event.returned:
                batch.summary.hazard.add_change(signalled=event.cause != "clicks")
        if event.state != "testing":
            with self._questions.editing(event.key) as stored:
                self._questions.restart(event, stored)

    def _spread(self, event: Event, table: Table) -> None:
        """Tell the related queries of a confirmed change, and again as the new rates become better known."""
        changed = table.documents[table.documents["own_shape"] > 0]
        clicks = float(changed["events"][:, 0].sum()) + 1
        due = len(changed) and 2 * event.spread_clicks <= min(clicks, _MOST_SPREAD_CLICKS)
        if due and event.related and event.state == "confirmed":
            event.spread_clicks = clicks
            self._log.touch(event)
            self.spreadings += spreadings(event, table, self._batch, self._pools)


def _start_ms(table: Table, evidence: Evidence) -> int:
    """Return when one query most likely changed."""
    return int(table.queries["starts_ms"][0, evidence.chances[0].argmax()])
