"""The operator routes of the event detector."""

from rankvane.admin.events import announce_event, label_event, list_events, review_list
from rankvane.contract.events import (
    EventList,
    EventRequest,
    FeedList,
    LabelRequest,
    News,
    NewsAnswer,
    OrderAnswer,
    ReviewList,
)
from rankvane.news.poller import report_feeds
from rankvane.records.surface import Surface
from rankvane.server.routes.endpoint import Endpoint
from rankvane.store.config.news import add_stories
from rankvane.store.redis.client import RedisClient


@Endpoint("POST", "/news", "Add stories", [400], statuses=[202])
def post_news(client: RedisClient, body: News) -> NewsAnswer:
    added = add_stories(client, body)
    return NewsAnswer(added, len(body) - added)


@Endpoint("GET", "/feeds", "Read how each feed last fared")
def get_feeds(client: RedisClient) -> FeedList:
    return report_feeds(client)


@Endpoint("GET", "/events", "List a surface's events", [404])
def get_events(client: RedisClient, surface: Surface) -> EventList:
    return list_events(client, surface)


@Endpoint("POST", "/events", "Announce a new meaning", [400, 404], statuses=[202])
def post_event(client: RedisClient, body: EventRequest) -> OrderAnswer:
    return announce_event(client, body)


@Endpoint("GET", "/events/review", "List alarms to label", [404])
def get_review(client: RedisClient, surface: Surface) -> ReviewList:
    return review_list(client, surface)


@Endpoint("PUT", "/events/<int:id>/label", "Label an event", [400, 404], statuses=[202])
def put_label(client: RedisClient, id: int, body: LabelRequest) -> OrderAnswer:
    return label_event(client, id, body)
