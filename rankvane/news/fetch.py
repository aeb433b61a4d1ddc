"""Fetch one RSS or Atom feed. As a program it reads a `Poll` on standard input and prints the result, both as JSON."""

import sys
from contextlib import suppress
from html.parser import HTMLParser
from io import BytesIO
from typing import Any

import feedparser
import httpx
import msgspec

from rankvane import __version__
from rankvane.contract.events import NewsItem
from rankvane.news.messages import Poll, Reading

MAX_FEED_BYTES = 4 << 20
MAX_FEED_STORIES = 500
_TIMEOUT_S = 10
_MOST_REDIRECTS = 3
_LONGEST_VALIDATOR = 1000
_CONDITIONS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}


class FeedError(Exception):
    """A feed cannot be read. The message says why, for the operator."""


def read(poll: Poll) -> Reading:
    """Fetch and parse a feed, unless the poll's conditions show that it is unchanged."""
    # Latin-1 gives a validator back byte for byte.
    headers = httpx.Headers({"User-Agent": f"Rankvane/{__version__}", **poll.conditions}, encoding="latin-1")
    with httpx.Client(timeout=_TIMEOUT_S, headers=headers) as http:
        response = _follow(http, poll.url)
        if response.status_code == httpx.codes.NOT_MODIFIED and poll.conditions:
            return Reading([], poll.conditions)
        stories = _parse(_body(response), response.charset_encoding)
    given = httpx.Headers(response.headers.raw, encoding="latin-1")
    usable = (name for name in _CONDITIONS if 0 < len(given.get(name, "")) <= _LONGEST_VALIDATOR)
    return Reading(stories, {_CONDITIONS[name]: given[name] for name in usable})


def _follow(http: httpx.Client, url: str) -> httpx.Response:
    request = http.build_request("GET", url)
    for _ in range(_MOST_REDIRECTS + 1):
        response = http.send(request, stream=True)
        if not response.next_request:
            return response
        response.close()
        # The operator chose this host. Its owner may not point the learner at another.
        if response.next_request.url.host != request.url.host:
            raise FeedError(f"it redirects to {response.next_request.url}; list that address instead")
        request = response.next_request
    raise FeedError(f"it redirects more than {_MOST_REDIRECTS} times")


def _body(response: httpx.Response) -> bytes:
    if not response.is_success:
        # The publisher's own phrase could carry control codes into the log.
        raise FeedError(f"it answered {response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}")
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > MAX_FEED_BYTES:
            raise FeedError(f"it is larger than {MAX_FEED_BYTES >> 20} MiB")
    return bytes(body)


def _parse(body: bytes, charset: str | None) -> list[NewsItem]:
    # Feeds come under all sorts of media types, and feedparser heeds the charset of only some.
    headers = {"content-type": f"application/xml; charset={charset}"} if charset else {}
    # As a stream, since feedparser would take plain bytes for the name of a file.
    feed = feedparser.parse(BytesIO(body), response_headers=headers, sanitize_html=False, resolve_relative_uris=False)
    if not (feed.get("version") or feed.entries):
        raise FeedError("it is not RSS or Atom")
    atom = feed.get("version", "").startswith("atom")
    stories = [
        (_plain(each, "title", atom), _plain(each, "summary", atom), each) for each in feed.entries[:MAX_FEED_STORIES]
    ]
    # An id may be a mere serial number, and a link the site's front page. Together they name one story.
    return [
        NewsItem(title, text, f"{each.get('link')} {each.get('id') or title}")
        for title, text, each in stories
        if title or text
    ]


class _VisibleText(HTMLParser):
    """This parser keeps what a browser would show, with a space for each tag."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._hidden = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.parts.append(" ")
        self._hidden = tag in ("script", "style")

    def handle_endtag(self, tag: str) -> None:
        self.parts.append(" ")
        self._hidden = False

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self.parts.append(data)


def _plain(entry: Any, field: str, atom: bool) -> str:
    text = entry.get(field, "")
    # Only Atom says whether a text is markup. A summary with no details is a copy of the content.
    details = entry.get(f"{field}_detail") or entry.get("content", [{}])[0]
    if not (atom and details.get("type") == "text/plain"):
        parser = _VisibleText()
        # Some releases of Python raise on a marked section that they do not know. With a space it is a comment.
        parser.feed(text.replace("<![", "<! ["))
        parser.close()
        text = "".join(parser.parts)
    return " ".join(text.split())


def main() -> None:
    result: Reading | str
    try:
        result = read(msgspec.json.decode(sys.stdin.buffer.read(), type=Poll))
    except FeedError as error:
        result = str(error)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        result = f"it could not be fetched ({error or type(error).__name__})"
    with suppress(BrokenPipeError), sys.stdout.buffer as output:  # The learner may have died meanwhile.
        output.write(msgspec.json.encode(result))


if __name__ == "__main__":
    main()
