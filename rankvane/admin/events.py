"""List, announce and label the events of the event detector."""

from collections.abc import Iterator

from msgspec.structs import replace

from rankvane.admin.surfaces import find_surface
from rankvane.contract.events import EventList, EventReport, EventRequest, LabelRequest, OrderAnswer, ReviewList
from rankvane.contract.times import moment
from rankvane.core.hashing import Keyring, normal_query
from rankvane.errors import ApiError
from rankvane.event_detector.classifier import Classifier
from rankvane.event_detector.episodes import FEATURES
from rankvane.event_detector.events import Announcement, Labelling
from rankvane.records.surface import Surface
from rankvane.store.config.deployment import load_deployment
from rankvane.store.keys import keys_of
from rankvane.store.log.clock import advance_clock, read_clock
from rankvane.store.redis.client import RedisClient
from rankvane.store.state.commands import leave_command
from rankvane.store.state.events import read_events

REVIEW_LENGTH = 50
# Each arm state numbers its own events. Among its surface's, they follow the experiment's number and the arm's.
_IDS_AN_ARM, _IDS_AN_EXPERIMENT = 10**9, 10**11


def list_events(client: RedisClient, surface: Surface) -> EventList:
    reports = report_events(client, surface)
    return EventList(*([each for each in reports if (each.state == "dismissed") == which] for which in (False, True)))


def review_list(client: RedisClient, surface: Surface) -> ReviewList:
    """Return the unlabelled alarms that the classifier is least sure of."""
    unlabelled = [each for each in report_events(client, surface) if each.distance is not None and not each.label]
    return ReviewList(sorted(unlabelled, key=lambda each: abs(each.distance or 0))[:REVIEW_LENGTH])


def announce_event(client: RedisClient, request: EventRequest) -> OrderAnswer:
    """Tell the learner that a query's meaning has changed, on the surface and in its arms."""
    deployment = load_deployment(client)
    surface = find_surface(deployment, request.surface)
    if surface.settings.events.mode == "off":
        return OrderAnswer("ignored", "this surface's `events.mode` is `off`")
    query = normal_query(request.query)
    key = Keyring(deployment.secret, surface.name).query_key(query)
    for each in surface.shards[surface.shard_of(key)].with_arms:
        leave_command(client, each.name, Announcement(key, query, advance_clock(client, keys_of(each))))
    return OrderAnswer("accepted")


def label_event(client: RedisClient, number: int, request: LabelRequest) -> OrderAnswer:
    surface = find_surface(load_deployment(client), request.surface)
    for state, _, offset in _with_arms(surface):
        shard = state.shards[(number - offset - 1) % surface.shard_count]
        if any(event.id == number - offset for event in read_events(client, [shard])):
            leave_command(client, shard.name, Labelling(number - offset, request.label))
            return OrderAnswer("accepted")
    raise ApiError("unknown_event", f"`id`: surface {surface.name!r} has no event {number}")


def report_events(client: RedisClient, surface: Surface) -> list[EventReport]:
    """Return the events of all shards and of all arms, newest first."""
    reports = [each for state in _with_arms(surface) for each in _report_state(client, *state)]
    return sorted(reports, key=lambda each: (each.time, each.id), reverse=True)


def _with_arms(surface: Surface) -> Iterator[tuple[Surface, str | None, int]]:
    """Yield the surface and its arm states, each with the arm's name and what is added to its events' ids."""
    yield surface, None, 0
    for experiment in [] if surface.is_arm_state else surface.experiments:
        for arm, name in enumerate(experiment.settings.arms if experiment.arm_states else ()):
            yield surface.arm_state(experiment, arm), name, experiment.number * _IDS_AN_EXPERIMENT + arm * _IDS_AN_ARM


def _report_state(client: RedisClient, state: Surface, arm: str | None, offset: int) -> list[EventReport]:
    events = []
    for shard in state.shards:
        wall = read_clock(client, keys_of(shard)).to_wall
        events += [replace(each, time_ms=wall(each.time_ms)) for each in read_events(client, [shard])]
    classifier = Classifier(events)
    distances = classifier.distances([event.features for event in events]).round(3).tolist()
    return [
        EventReport(
            id=event.id + offset,
            query=event.query,
            time=moment(event.time_ms),
            features=dict(zip(FEATURES, event.features, strict=True)),
            state=event.state,
            cause=event.cause,
            evidence=None if event.evidence is None else round(event.evidence, 2),
            returned=event.returned,
            label=event.label,
            distance=distance if event.cause == "signal" else None,
            arm=arm,
        )
        for event, distance in zip(events, distances, strict=True)
    ]
