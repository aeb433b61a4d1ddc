"""Fetch one RSS or Atom feed. As a program it takes the URL on standard input, and prints the result as JSON."""

import html
import re
import sys
from io import BytesIO
from typing import Any

import feedparser
import httpx
import msgspec

from rankvane import __version__
from rankvane.contract.events import NewsItem

MAX_FEED_BYTES = 4 << 20
MAX_FEED_STORIES = 500
_TIMEOUT_S = 10
_MOST_REDIRECTS = 3
_TAG = re.compile(r"<[^<>]*>")


class FeedError(Exception):
    pass


def fetch(url: str) -> bytes:
    with httpx.Client(timeout=_TIMEOUT_S, headers={"User-Agent": f"Rankvane/{__version__}"}) as http:
        request = http.build_request("GET", url)
        for _ in range(_MOST_REDIRECTS + 1):
            response = http.send(request, stream=True)
            if not response.next_request:
                return _body(response)
            response.close()
            # The operator chose this host. Its owner may not point the learner at another.
            if response.next_request.url.host != request.url.host:
                raise FeedError(f"it redirects to {response.next_request.url}; list that address instead")
            request = response.next_request
    raise FeedError(f"it redirects more than {_MOST_REDIRECTS} times")


def _body(response: httpx.Response) -> bytes:
    if not response.is_success:
        raise FeedError(f"it answered {response.status_code} {response.reason_phrase}")
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > MAX_FEED_BYTES:
            raise FeedError(f"it is larger than {MAX_FEED_BYTES >> 20} MiB")
    return bytes(body)


def parse(body: bytes) -> list[NewsItem]:
    # As a stream, since feedparser would take plain bytes for the name of a file.
    feed = feedparser.parse(BytesIO(body), sanitize_html=False, resolve_relative_uris=False)
    if not (feed.get("version") or feed.entries):
        raise FeedError("it is not RSS or Atom")
    stories = [(_plain(each, "title"), _plain(each, "summary"), each) for each in feed.entries[:MAX_FEED_STORIES]]
    # An id may be a mere serial number, and a link the site's front page. Together they name one story.
    return [
        NewsItem(title, text, f"{each.get('link')} {each.get('id') or title}")
        for title, text, each in stories
        if title or text
    ]


def _plain(entry: Any, field: str) -> str:
    return " ".join(html.unescape(_TAG.sub(" ", entry.get(field, ""))).split())


def main() -> None:
    result: list[NewsItem] | str
    try:
        result = parse(fetch(sys.stdin.read()))
    except FeedError as error:
        result = str(error)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        result = f"it could not be fetched ({error or type(error).__name__})"
    sys.stdout.buffer.write(msgspec.json.encode(result))


if __name__ == "__main__":
    main()
