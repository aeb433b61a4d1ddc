"""The example search page, in a real browser."""

import sys
from contextlib import contextmanager
from urllib.parse import urlencode

import httpx
import pytest
from pyarrow import parquet

from examples.search.corpus import standard_library
from examples.search.index import Index
from loadtest.servers import free_port, running, wait_for
from tests.support.frontend import Frontend

INDEX = Index(standard_library())


@contextmanager
def example(rankvane_url, surface="default"):
    port = str(free_port())
    url = f"http://127.0.0.1:{port}"
    with running(
        [sys.executable, "-m", "examples.search", "--rankvane", rankvane_url, "--surface", surface, "--port", port]
    ):
        wait_for(lambda: httpx.get(url, trust_env=False), "the example")
        yield url


@pytest.fixture(scope="module")
def site(server):
    # A random order is the hardest for paging.
    site = Frontend(server, policy={"name": "random"}, click_window_s=0.5)
    with example(server.url, site.name) as site.url:
        yield site


def search(page, url, **fields):
    page.goto(f"{url}/?{urlencode(fields)}")
    return listed(page)


def listed(page):
    page.wait_for_load_state()
    return page.locator("a[data-id]").all_inner_texts()


def all_pages(page):
    names = listed(page)
    while (following := page.locator("[rel=next]")).count():
        with page.expect_navigation():
            following.click()
        names += listed(page)
    return names


def test_filtered_pages_have_no_repeats_or_gaps_and_are_logged_as_shown(site, page):
    page.goto(site.url)
    page.fill("[name=q]", "directory")
    page.select_option("[name=kind]", "function")
    with page.expect_navigation():
        page.click("button")
    names, expected = all_pages(page), INDEX.top("directory", "function", 1000)
    assert 30 < len(expected) < len(INDEX.top("directory", None, 1000))
    assert sorted(names) == sorted(expected) and names != expected

    site.await_archived()
    folder = site.server.folder / "archive" / "decisions" / f"surface={site.name}"
    rows = parquet.read_table(folder, filters=[("query", "=", "directory")]).sort_by("offset").to_pylist()
    assert [row["offset"] for row in rows] == list(range(0, len(names), 10))
    assert [name for row in rows for name in row["results"]] == names
    [(user, session)] = {(row["user"], row["session"]) for row in rows}
    assert user and session


def test_a_click_a_middle_click_and_enter_count_and_a_right_click_does_not(site, page):
    site.configure(policy={"name": "random"}, click_window_s=15)
    names, links = search(page, site.url, q="random"), page.locator("a[data-id]")
    links.nth(0).dispatch_event("auxclick", {"button": 2})
    links.nth(1).click(button="middle")
    links.nth(2).click()
    assert page.inner_text("h1").startswith(names[2])
    wait_for(lambda: site.report()["clicks"] == 2, "both clicks")
    later = search(page, site.url, q="socket")
    links.nth(3).press("Enter")
    wait_for(lambda: site.report()["clicks"] == 3, "the third click")
    for query, clicked in ("random", {names[1], names[2]}), ("socket", {later[3]}):
        assert {name for name, each in site.counters(query).items() if each["clicks"]} == clicked


def test_an_explicit_sort_and_a_crawler_teach_nothing(site, page):
    search(page, site.url, q="queue", sort="name")
    assert all_pages(page) == sorted(INDEX.top("queue", None, 1000), key=str.lower)
    crawled = httpx.get(f"{site.url}/?q=queue", headers={"User-Agent": "examplebot"}, trust_env=False)
    assert crawled.text.count("data-id=") == 10 and "data-decision-id" not in crawled.text
    assert "private" in crawled.headers["Cache-Control"] and site.counters("queue") == {}


def test_a_strangers_text_stays_text(site, page):
    markup = '"></title><img src=x onerror="document.title=1"> NEAR(*'
    assert search(page, site.url, q=markup, kind=markup, shown=markup) == []
    assert page.input_value("[name=q]") == markup and markup in page.inner_text("[role=status]")
    assert page.locator("img").count() == 0
    assert set(INDEX.top("file NOT exists", None, 99)) == set(INDEX.top('exists: "not* (file\0', None, 99)) != set()
    assert INDEX.top('"*^', None, 99) == INDEX.top("_", None, 99) == []


def test_the_page_works_while_rankvane_is_down(page):
    with example(f"http://127.0.0.1:{free_port()}") as url:
        search(page, url, q="directory")
        assert "SQLite\N{RIGHT SINGLE QUOTATION MARK}s own" in page.inner_text("[role=status]")
        assert all_pages(page) == INDEX.top("directory", None, 1000)
        page.locator("a[data-id]").first.click()
        assert page.inner_text("pre")
