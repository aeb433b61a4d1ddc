"""What the classifier makes of an alarm, given what came of earlier ones."""

from rankvane.event_detector.classifier import Classifier
from rankvane.event_detector.events import Event

SURGE, STORY = [3, 0, 0, 0], [0, 3, 0, 0]


def alarm(features, state="false_alarm", evidence=-3.2, **more):
    return Event(0, 0, "", 0, "signal", features, state, evidence=evidence, **more)


def dismissed(events, features):
    return Classifier(events).distances([features])[0] < 0


def test_only_what_several_false_alarms_vouch_for_is_dismissed():
    assert not any(dismissed([alarm(SURGE)] * count, SURGE) for count in range(3))
    taught = [alarm(SURGE), alarm(STORY)] * 4
    assert all(dismissed(taught, each) for each in (SURGE, [1, 0, 0, 0], [3.2, 0.1, 0, 0], STORY))
    assert not any(dismissed(taught, each) for each in ([9, 0, 0, 0], [3, 3, 0, 0], [1, 0, 1, 0]))


def test_an_open_alarm_teaches_as_much_as_its_clicks_have_said():
    assert not dismissed([alarm(SURGE, "testing", evidence=None)] * 20, SURGE)
    assert dismissed([alarm(SURGE, "testing", evidence=-1.5)] * 20, SURGE)


def test_a_dismissed_alarm_that_proves_real_lets_the_next_through():
    taught = [alarm(SURGE)] * 5
    assert dismissed([*taught, alarm(SURGE, "dismissed")], SURGE)
    assert not dismissed([*taught, alarm(SURGE, "confirmed", evidence=9)], SURGE)


def test_one_label_is_enough_either_way():
    assert dismissed([alarm(SURGE, "confirmed", label="false")], SURGE)
    taught = [alarm(SURGE)] * 90 + [alarm(SURGE, "dismissed", label="real")]
    assert not dismissed(taught, SURGE) and dismissed(taught, [1, 0, 0, 0])
