"""What operators ask and tell the event detector."""

from datetime import UTC, datetime

from rankvane.contract.events import EventList, EventReport, EventRequest, LabelRequest, OrderAnswer, ReviewList
from rankvane.engine.keyring import Keyring, normal_query
from rankvane.engine.reports import find_surface
from rankvane.errors import Refusal
from rankvane.event_detector.classifier import Classifier
from rankvane.event_detector.episodes import FEATURES
from rankvane.event_detector.events import Announcement, Labelling
from rankvane.store.books import Books, read_books
from rankvane.store.deployment import load_deployment
from rankvane.store.events import leave_order, read_events
from rankvane.store.link import Link

REVIEW_LENGTH = 50
MAX_WAITING_ORDERS = 1000


def list_events(link: Link, surface_name: str) -> EventList:
    reports = _reports(link, surface_name)
    return EventList(*([each for each in reports if (each.state == "dismissed") == which] for which in (False, True)))


def review_list(link: Link, surface_name: str) -> ReviewList:
    unlabelled = [each for each in _reports(link, surface_name) if each.distance is not None and not each.label]
    return ReviewList(sorted(unlabelled, key=lambda each: abs(each.distance or 0))[:REVIEW_LENGTH])


def announce_event(link: Link, request: EventRequest) -> OrderAnswer:
    deployment = load_deployment(link)
    surface = find_surface(deployment, request.surface)
    if surface.settings.events.mode == "off":
        return OrderAnswer("ignored", "this surface's `events.mode` is `off`")
    query, books = normal_query(request.query), _books_with_room(link, surface.name)
    key = Keyring(deployment.secret, surface.name).query_key(query)
    for each in surface.family:
        leave_order(link, each.name, Announcement(key, query, books.now_ms))
    return OrderAnswer("accepted")


def label_event(link: Link, number: int, request: LabelRequest) -> OrderAnswer:
    surface = find_surface(load_deployment(link), request.surface)
    if all(event.id != number for event in read_events(link, surface.name)):
        raise Refusal(404, "unknown_event", f"`id`: surface {surface.name!r} has no event {number}")
    _books_with_room(link, surface.name)
    leave_order(link, surface.name, Labelling(number, request.label))
    return OrderAnswer("accepted")


def _books_with_room(link: Link, surface_name: str) -> Books:
    books = read_books(link, surface_name)
    if books.orders >= MAX_WAITING_ORDERS:
        raise Refusal(503, "busy", f"{books.orders:,} events and labels are waiting; check that a learner is running")
    return books


def _reports(link: Link, surface_name: str) -> list[EventReport]:
    surface = find_surface(load_deployment(link), surface_name)
    events = sorted(read_events(link, surface.name), key=lambda each: (each.time_ms, each.id), reverse=True)
    classifier = Classifier(events, read_books(link, surface.name).now_ms, surface.bucket_ms)
    distances = classifier.distances([event.features for event in events]).round(3).tolist()
    return [
        EventReport(
            id=event.id,
            query=event.query,
            time=datetime.fromtimestamp(event.time_ms / 1000, UTC),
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
