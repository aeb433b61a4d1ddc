"""The stories that all surfaces share, and how each feed last fared."""

from collections.abc import Iterable, Sequence
from itertools import chain

import msgspec
from xxhash import xxh3_64_digest

from rankvane.contract.events import FeedReport, NewsItem
from rankvane.records.commands import StoredStory
from rankvane.records.log import EntryId
from rankvane.store import keys
from rankvane.store.redis.client import RedisClient, script
from rankvane.store.redis.connection import Argument

KEPT_STORIES = 5000
KEPT_IDENTITIES = 100_000
KEPT_CHARACTERS = 2000
_PAGE_STORIES = 250


class StoredFeed(FeedReport):
    """How a feed last fared. `conditions` are the headers that make the next poll conditional."""

    conditions: dict[str, str] = msgspec.field(default_factory=dict)


def add_stories(client: RedisClient, stories: Sequence[NewsItem], back_numbers: bool = False) -> int:
    """Store the stories that are new both by `id` and by words, and return how many those were."""
    arguments: list[tuple[Argument, ...]] = []
    for story in stories:
        text = f"{story.title or ''} {story.text or ''}"[: 2 * KEPT_CHARACTERS]
        text = " ".join(text.split())[:KEPT_CHARACTERS]
        words = xxh3_64_digest(text.casefold().encode())
        arguments.append((words, xxh3_64_digest(str(story.id).encode(), 1) if story.id else words, text))
    added, news_keys = 0, (keys.NEWS, keys.NEWS_SEEN)
    for start in range(0, len(arguments), _PAGE_STORIES):
        page = chain.from_iterable(arguments[start : start + _PAGE_STORIES])
        added += client.one(*script("news", news_keys, KEPT_STORIES, KEPT_IDENTITIES, int(back_numbers), *page))
    return added


def read_stories(client: RedisClient, after: str) -> list[StoredStory]:
    page = client.one("XRANGE", keys.NEWS, f"({after}" if after else "-", "+", "COUNT", _PAGE_STORIES)
    return [
        StoredStory(name.decode(), 0 if int(old) else EntryId.parse(name).ms, text.decode())
        for name, (_, old, _, text) in page
    ]


def claim_feed(client: RedisClient, url: str, for_ms: int) -> bool:
    """Claim a feed's next poll. Return False if it is not due, or another learner has taken it."""
    key = keys.FEED_CLAIM + xxh3_64_digest(url.encode()).hex()
    # A claim made while Redis's clock was ahead would last until that time really came.
    claimed, _ = client.call(("SET", key, "", "NX", "PX", for_ms), ("PEXPIRE", key, for_ms, "LT"))
    return bool(claimed)


def read_feeds(client: RedisClient) -> dict[str, StoredFeed]:
    feeds = (msgspec.json.decode(each, type=StoredFeed) for each in client.one("HVALS", keys.FEEDS))
    return {feed.url: feed for feed in feeds}


def put_feed(client: RedisClient, feed: StoredFeed) -> None:
    client.one("HSET", keys.FEEDS, feed.url, msgspec.json.encode(feed))


def drop_feeds(client: RedisClient, urls: Iterable[str]) -> None:
    for url in urls:
        client.one("HDEL", keys.FEEDS, url)
