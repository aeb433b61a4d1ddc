"""Feeds are read from a publisher on loopback, by the reader alone and by the real server."""

import json
import threading
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from loadtest.drills.audit import SHARED_TOKEN
from loadtest.redises import redis_with_clock
from loadtest.servers import Server, wait_for
from rankvane.news.fetch import MAX_FEED_BYTES, FeedError, read
from rankvane.news.messages import Poll
from tests.support.frontend import events, searches

RATES = "Rates < 2% but inflation > 5%"
RSS = '<rss version="2.0"><channel><item>{}</item></channel></rss>'
ATOM = '<feed xmlns="http://www.w3.org/2005/Atom"><entry>{}</entry></feed>'


def rss(titles):
    items = "".join(f"<item><title>{each}</title><guid>{each[:9]}</guid></item>" for each in titles)
    return f'<?xml version="1.0" encoding="ISO-8859-1"?><rss version="2.0"><channel>{items}</channel></rss>'.encode(
        "latin-1"
    )


@pytest.fixture
def publisher():
    """Yields its address and what it answers, by path: a status, headers and a body."""
    pages = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, headers, body = pages.get(self.path, (404, {}, b""))
            for validator, condition in ("ETag", "If-None-Match"), ("Last-Modified", "If-Modified-Since"):
                if validator in headers and headers[validator] == self.headers[condition]:
                    status, body = 304, b""
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}", pages
        server.shutdown()


def test_new_stories_in_a_feed_are_news_and_its_back_numbers_are_not(frontend_with, publisher):
    url, pages = publisher
    old = [f"Back {each:04} on the axolotl" for each in range(8)]
    pages["/feed"] = 200, {}, rss(old)
    frontend = frontend_with(events={"bucket_s": 0.2, "feeds": [f"{url}/feed", f"{url}/gone"]})
    searches(frontend, 5, "axolotl"), searches(frontend, 5, "CAF\u00c9 noir")
    wait_for(lambda: frontend.server.read("feeds")["feeds"][0]["read"], "the first poll")
    pages["/feed"] = (
        200,
        {},
        rss([f"{each} (edited)" for each in old] + [f"Top {each:05}: caf\u00e9 noir & co" for each in range(8)]),
    )
    assert [each["query"] for each in wait_for(lambda: events(frontend), "an event")] == ["caf\u00e9 noir"]
    feed, gone = frontend.server.read("feeds")["feeds"]
    assert feed["stories"] == 16 and "404" in gone["error"]
    frontend.configure()


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ((200, {}, b" " * (MAX_FEED_BYTES + 1)), "larger"),
        ((200, {}, b"<html>Hello</html>"), "not RSS"),
        ((304, {}, b""), "304"),
        ((302, {"Location": "/feed"}, b""), "more than 3"),
        ((302, {"Location": "http://localhost:{port}/feed"}, b""), "list that address"),
    ],
)
def test_a_bad_feed_is_named(publisher, page, cause):
    url, pages = publisher
    pages["/feed"] = page[0], {name: value.format(port=url.split(":")[2]) for name, value in page[1].items()}, page[2]
    with pytest.raises(FeedError, match=cause):
        read(Poll(f"{url}/feed"))


@pytest.mark.parametrize(
    ("kind", "declared", "encoding"),
    [
        ("application/rss+xml; charset=windows-1251", "", "windows-1251"),
        ('application/octet-stream; charset="KOI8-R"', '<?xml version="1.0" encoding="ISO-8859-1"?>', "koi8-r"),
        ("text/xml", '<?xml version="1.0" encoding="windows-1251"?>', "windows-1251"),
        ("text/xml; charset=unheard-of", "", "utf-8"),
    ],
)
def test_the_http_charset_comes_before_the_feeds_own(publisher, kind, declared, encoding):
    url, pages = publisher
    title = "\u041d\u043e\u0432\u043e\u0441\u0442\u0438"
    pages["/"] = 200, {"Content-Type": kind}, (declared + RSS.format(f"<title>{title}</title>")).encode(encoding)
    assert read(Poll(url)).stories[0].title == title


@pytest.mark.parametrize(
    ("form", "element", "text"),
    [
        (RSS, f"<title>{escape(RATES)}</title>", RATES),
        (RSS, f"<title><![CDATA[{RATES}]]></title>", RATES),
        (RSS, f"<description>{escape(RATES)}</description>", RATES),
        (RSS, f"<description><![CDATA[<p>{RATES}</p>]]></description>", RATES),
        (RSS, "<title>AT&amp;T&lt;br&gt;and Q&amp;A</title>", "AT&T and Q&A"),
        (
            RSS,
            '<description><![CDATA[<img alt="a > b">Tin<script>x</script><![odd]> &amp; zinc]]></description>',
            "Tin & zinc",
        ),
        (ATOM, f"<title>{escape(RATES)}</title>", RATES),
        (ATOM, '<summary type="text">The &lt;dialog&gt; element</summary>', "The <dialog> element"),
        (ATOM, "<content>The &lt;dialog&gt; element</content>", "The <dialog> element"),
        (ATOM, f'<title type="html">{escape(f"<b>{escape(RATES)}</b>")}</title>', RATES),
        (ATOM, f'<summary type="xhtml"><div><p>{escape(RATES)}</p></div></summary>', RATES),
    ],
)
def test_markup_is_stripped_and_text_is_kept(publisher, form, element, text):
    url, pages = publisher
    pages["/"] = 200, {}, form.format(element).encode()
    [story] = read(Poll(url)).stories
    assert (story.title or story.text) == text


@pytest.mark.parametrize("validator", [{"ETag": 'W/"caf\u00e9"'}, {"Last-Modified": "Fri, 01 Jan 2027 10:00:00 GMT"}])
def test_an_unchanged_feed_is_not_sent_again(publisher, validator):
    url, pages = publisher
    pages["/"] = 200, validator, rss(["Tin"])
    first = read(Poll(url))
    second = read(Poll(url, first.conditions))
    assert (len(first.stories), second.stories, second.conditions) == (1, [], first.conditions)


def test_polls_go_on_from_an_old_record_with_validators_and_after_a_wrong_clock(publisher):
    url, pages = publisher
    pages["/"] = 200, {"ETag": '"1"'}, rss(["Tin"])
    with (
        redis_with_clock(31 * 86_400) as (redis, set_offset),
        Server("--redis", redis.url, "--workers", "1", environment=SHARED_TOKEN) as server,
    ):

        def next_poll():
            [before] = server.read("feeds")["feeds"]
            return wait_for(lambda: (now := server.read("feeds")["feeds"][0]) != before and now, "a poll")

        server.configure(events={"bucket_s": 0.2, "feeds": [url]})
        next_poll()
        # This is how release 0.1.0 stored it.
        old = {"url": url, "read": "2027-01-01T10:00:00Z", "stories": 7, "error": None}
        redis.run("HSET", "rankvane:{meta}:feeds", url, json.dumps(old))
        next_poll()
        # With the same tag, this is seen only by a poll that is not conditional.
        pages["/"] = 200, {"ETag": '"1"'}, rss(["Zinc"])
        wait_for(lambda: redis.run("KEYS", "rankvane:{meta}:feed:*"), "a claim")
        set_offset(0)
        next_poll()  # This one may have been under way already.
        assert next_poll() | {"read": old["read"]} == old
