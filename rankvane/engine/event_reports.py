"""What operators ask and tell the event detector."""

from msgspec.structs import replace

from rankvane.contract.events import EventList, EventReport, EventRequest, LabelRequest, OrderAnswer, ReviewList
from rankvane.contract.times import moment
from rankvane.engine.keyring import Keyring, normal_query
from rankvane.engine.reports import find_surface
from rankvane.errors import Refusal
from rankvane.event_detector.classifier import Classifier
from rankvane.event_detector.episodes import FEATURES
from rankvane.event_detector.events import Announcement, Labelling
from rankvane.store.clock import advance_clock, read_clock
from rankvane.store.deployment import load_deployment
from rankvane.store.events import read_events
from rankvane.store.link import Link, now_ms
from rankvane.store.orders import leave_order
from rankvane.store.surface import Surface

REVIEW_LENGTH = 50


def list_events(link: Link, surface: Surface) -> EventList:
    reports = report_events(link, surface)
    return EventList(*([each for each in reports if (each.state == "dismissed") == which] for which in (False, True)))


def review_list(link: Link, surface: Surface) -> ReviewList:
    unlabelled = [each for each in report_events(link, surface) if each.distance is not None and not each.label]
    return ReviewList(sorted(unlabelled, key=lambda each: abs(each.distance or 0))[:REVIEW_LENGTH])


def announce_event(link: Link, request: EventRequest) -> OrderAnswer:
    deployment = load_deployment(link)
    surface = find_surface(deployment, request.surface)
    if surface.settings.events.mode == "off":
        return OrderAnswer("ignored", "this surface's `events.mode` is `off`")
    query = normal_query(request.query)
    key = Keyring(deployment.secret, surface.name).query_key(query)
    for each in surface.shards[surface.shard_of(key)].family:
        leave_order(link, each.name, Announcement(key, query, advance_clock(link, each.keys)))
    return OrderAnswer("accepted")


def label_event(link: Link, number: int, request: LabelRequest) -> OrderAnswer:
    surface = find_surface(load_deployment(link), request.surface)
    shard = surface.shards[(number - 1) % surface.shard_count]
    if all(event.id != number for event in read_events(link, [shard])):
        raise Refusal(404, "unknown_event", f"`id`: surface {surface.name!r} has no event {number}")
    leave_order(link, shard.name, Labelling(number, request.label))
    return OrderAnswer("accepted")


def report_events(link: Link, surface: Surface) -> list[EventReport]:
    events = []
    for shard in surface.shards:
        wall = read_clock(link, shard.keys).to_wall
        events += [replace(e, time_ms=wall(e.time_ms), judged_ms=wall(e.judged_ms)) for e in read_events(link, [shard])]
    events.sort(key=lambda each: (each.time_ms, each.id), reverse=True)
    classifier = Classifier(events, now_ms(link), surface.bucket_ms)
    distances = classifier.distances([event.features for event in events]).round(3).tolist()
    return [
        EventReport(
            id=event.id,
            query=event.query,
            time=moment(event.time_ms),
            features=dict(zip(FEATURES, event.features, strict=True)),
            state=event.state,
            cause=event.cause,
            evidence=None if event.evidence is None else round(event.evidence, 2),
            returned=event.returned,
            label=event.label,
            distance=distance if event.cause == "signal" else None,
        )
        for event, distance in zip(events, distances, strict=True)
    ]
