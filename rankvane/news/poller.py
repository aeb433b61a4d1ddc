"""Poll the feeds that surfaces list. Each is read by a process of its own, so no feed can slow the learner."""

import logging
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

import msgspec

from rankvane.contract.events import FeedList, FeedReport
from rankvane.news.messages import Poll, Reading
from rankvane.store.config.deployment import Deployment, DeploymentView, load_deployment
from rankvane.store.config.news import StoredFeed, add_stories, claim_feed, drop_feeds, put_feed, read_feeds
from rankvane.store.redis.client import RedisClient
from rankvane.store.redis.connection import StoreUnavailable

log = logging.getLogger(__name__)

POLL_BUCKETS = 5
_LEAST_PAUSE_MS = 1000
_DEADLINE_S = 20
_READERS = 4
_REDIS_TIMEOUT_S = 5
_RESULT = msgspec.json.Decoder(Reading | str)


def listed_feeds(deployment: Deployment) -> dict[str, int]:
    """Return each feed that a surface lists, with the milliseconds between its polls."""
    surfaces = sorted(deployment.surfaces.values(), key=lambda surface: -surface.bucket_ms)
    return {
        url: max(POLL_BUCKETS * surface.bucket_ms, _LEAST_PAUSE_MS)
        for surface in surfaces
        if surface.detects_events
        for url in surface.settings.events.feeds or ()
    }


def report_feeds(client: RedisClient) -> FeedList:
    stored = read_feeds(client)
    feeds = (stored.get(url) or StoredFeed(url) for url in sorted(listed_feeds(load_deployment(client))))
    return FeedList([FeedReport(each.url, each.read, each.stories, each.error) for each in feeds])


class FeedPoller:
    """Polls each feed when it is due, unless another learner has, and stores its new stories."""

    def __init__(self, redis_url: str, stop: threading.Event) -> None:
        self._redis_url = redis_url
        self._stop = stop
        self._busy: set[str] = set()

    def run(self) -> None:
        known, feeds = None, dict[str, int]()
        with RedisClient(self._redis_url, _REDIS_TIMEOUT_S) as client, ThreadPoolExecutor(_READERS) as readers:
            view = DeploymentView(client)
            while not self._stop.wait(_LEAST_PAUSE_MS / 2000):
                with suppress(StoreUnavailable):  # The learner says so.
                    if (latest := view.latest()) is not known:
                        feeds, known = listed_feeds(latest), latest
                        drop_feeds(client, read_feeds(client).keys() - feeds.keys())
                    for url, pause_ms in feeds.items():
                        if url not in self._busy and claim_feed(client, url, pause_ms):
                            self._busy.add(url)
                            readers.submit(self._poll, url)
            readers.shutdown(cancel_futures=True)

    def _poll(self, url: str) -> None:
        try:
            with suppress(StoreUnavailable), RedisClient(self._redis_url, _REDIS_TIMEOUT_S) as client:
                result = self._read(Poll(url, _stored(client, url).conditions))
                if not self._stop.is_set():
                    # Read again, since another learner may have polled it meanwhile.
                    _record(client, _stored(client, url), result)
        except Exception:
            log.exception("Polling a feed failed")
        finally:
            self._busy.discard(url)

    def _read(self, poll: Poll) -> Reading | str:
        """Run a reader process, and return the stories or what went wrong."""
        command = [sys.executable, "-P", "-m", "rankvane.news.fetch"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as reader:
            for waited in range(4 * _DEADLINE_S):
                with suppress(subprocess.TimeoutExpired):
                    output, _ = reader.communicate(None if waited else msgspec.json.encode(poll), timeout=0.25)
                    return "it could not be parsed" if reader.returncode else _RESULT.decode(output)
                if self._stop.is_set():
                    break
            reader.kill()
        return f"it took more than {_DEADLINE_S} s"


def _stored(client: RedisClient, url: str) -> StoredFeed:
    return read_feeds(client).get(url) or StoredFeed(url)


def _record(client: RedisClient, feed: StoredFeed, result: Reading | str) -> None:
    if isinstance(result, str):
        if result != feed.error:
            # Without the query and the credentials, which may be secret.
            log.warning("The feed %s is failing: %s", feed.url.partition("?")[0].rpartition("@")[2], result)
        feed.error = result
    else:
        feed.stories += add_stories(client, result.stories, back_numbers=feed.read is None)
        feed.read, feed.error, feed.conditions = datetime.now(UTC), None, result.conditions
    put_feed(client, feed)
