"""The event detector's routes, behind the operator token."""

from collections.abc import Callable

import msgspec
from flask import Blueprint, Response, request

from rankvane.admin.events import announce_event, label_event, list_events, review_list
from rankvane.contract.decoding import decode
from rankvane.contract.events import EventRequest, LabelRequest, News, NewsAnswer
from rankvane.news.poller import report_feeds
from rankvane.server.routes.endpoint import found_surface, json_response
from rankvane.store.config.news import add_stories
from rankvane.store.redis.client import RedisClient

_NEWS = msgspec.json.Decoder(News)
_EVENT = msgspec.json.Decoder(EventRequest)
_LABEL = msgspec.json.Decoder(LabelRequest)


def add_event_routes(api: Blueprint, connect: Callable[[], RedisClient]) -> None:
    @api.post("/news")
    def post_news() -> Response:
        stories = decode(_NEWS, request.get_data())
        with connect() as client:
            added = add_stories(client, stories)
        return json_response(NewsAnswer(added, len(stories) - added), 202)

    @api.get("/feeds")
    def get_feeds() -> Response:
        with connect() as client:
            return json_response(report_feeds(client))

    @api.post("/events")
    def post_event() -> Response:
        announced = decode(_EVENT, request.get_data())
        with connect() as client:
            return json_response(announce_event(client, announced), 202)

    @api.get("/events")
    def get_events() -> Response:
        with connect() as client:
            return json_response(list_events(client, found_surface(client)))

    @api.get("/events/review")
    def get_review() -> Response:
        with connect() as client:
            return json_response(review_list(client, found_surface(client)))

    @api.put("/events/<int:id>/label")
    def put_label(id: int) -> Response:
        label = decode(_LABEL, request.get_data())
        with connect() as client:
            return json_response(label_event(client, id, label), 202)
