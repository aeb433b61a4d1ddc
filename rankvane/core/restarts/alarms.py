"""Turn the signals' alarms into events, each with the odds that the classifier gives it."""

from collections.abc import Iterable, Mapping

from rankvane.core.restarts.questions import SAME_CHANGE_BUCKETS, Questions
from rankvane.event_detector.classifier import DISMISSED_BELOW, Classifier
from rankvane.event_detector.events import Event
from rankvane.event_detector.hazard import AFTERMATH_BUCKETS, TESTING_ODDS
from rankvane.event_detector.signals import Alarm

# Whatever fools the signals, they cannot restart a whole surface at once.
_ALARMS_A_BUCKET = 100


def answer_alarms(alarms: Mapping[int, Alarm], questions: Questions, other_events: Iterable[Event]) -> None:
    """Ask about each alarm's query, most likely first. The alarms of other shards teach the classifier too."""
    batch, chances, room = questions.batch, [0.5] * len(alarms), _ALARMS_A_BUCKET
    if batch.surface.settings.events.mode == "classifier":
        classifier = Classifier([*questions.log.events.values(), *other_events])
        chances = classifier.chances([alarm.features for alarm in alarms.values()]).tolist()
    for chance, key in sorted(zip(chances, alarms, strict=True), reverse=True):
        event, likely = _event_for(key, alarms[key], questions), chance >= DISMISSED_BELOW
        if event and (likely or not event.since_ms):
            # An unlikely alarm gets less than its due, since trying is sure to cost.
            odds = max(2 * chance**2, TESTING_ODDS * likely)
            event.time_ms, event.judged_ms = batch.until_ms, 0
            questions.ask(event, alarms[key].began * batch.surface.bucket_ms, odds, restarting=likely)
            if not (room := room - 1):
                return


def _event_for(key: int, alarm: Alarm, questions: Questions) -> Event | None:
    """Return a new event for this alarm, or a dismissed one whose signals have grown, or None if it is nothing new."""
    log, batch = questions.log, questions.batch
    for latest in log.of_query(key)[-1:]:
        # News and reformulations trail a change.
        buckets = {"confirmed": AFTERMATH_BUCKETS, "testing": SAME_CHANGE_BUCKETS}.get(latest.state, 0)
        if latest.episode == alarm.began or batch.until_ms - latest.time_ms < buckets * batch.surface.bucket_ms:
            undecided = latest.state in ("testing", "dismissed") and not latest.label
            features = list(map(max, latest.features, alarm.features)) if undecided else latest.features
            if (features, alarm.began) == (latest.features, latest.episode):
                return None
            latest.features, latest.episode = features, alarm.began
            log.touch(latest)
            return latest if undecided and latest.state == "dismissed" else None
    event = log.open(key, alarm.query, batch.until_ms, "signal")
    event.features, event.episode = alarm.features, alarm.began
    return event
