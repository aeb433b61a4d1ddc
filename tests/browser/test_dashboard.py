"""The dashboard, in headless Chromium."""

import re
import subprocess

import pytest
from playwright.sync_api import expect

from loadtest.servers import RANKVANE, clean_environment, free_port, wait_for

HOSTILE = "<img src=x onerror=document.title=1><b>&amp;\"'#?%/</b>"
expect.set_options(timeout=30_000)


@pytest.fixture
def watched(page):
    """Fails on any error of a script, and on any request that leaves the machine."""
    faults = []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    page.on("request", lambda request: request.url.startswith("http://127.0.0.1") or faults.append(request.url))
    page.on("dialog", lambda dialog: dialog.accept())
    yield page
    assert not faults
    assert not page.locator("main img, main b").count()


@pytest.fixture
def visit(watched, server):
    def go(frontend, name):
        watched.goto(f"{server.url}/#token={server.token}&surface={frontend.name}&page={name}")
        return watched

    return go


def card(page, title):
    return page.locator("section.card", has=page.get_by_role("heading", name=title, exact=True))


def press(scope, name):
    scope.get_by_role("button", name=name, exact=True).first.click()


def crowd(frontend, wanted, candidates, people=range(200), **request):
    answers = frontend.select_many([{"candidates": candidates, "user": user, **request} for user in people])
    frontend.click_many([each for each in answers[::2] if wanted in each["results"][:2]], wanted)


def test_it_shows_nothing_without_the_token_and_sets_no_cookie(watched, server, frontend):
    watched.goto(server.url)
    for wrong in "wrong", "\N{SNOWMAN}":
        watched.get_by_label("Operator token").fill(wrong)
        press(watched, "Sign in")
        expect(watched.get_by_text("That token was refused.")).to_be_visible()
    assert frontend.name not in watched.content()
    watched.get_by_label("Operator token").fill(server.token)
    press(watched, "Sign in")
    watched.get_by_label("surface").select_option(frontend.name)
    expect(watched.get_by_text("This surface has no holdout")).to_be_visible()
    assert not watched.context.cookies() and server.token not in watched.url
    # This is all that another site's form could send.
    assert watched.request.post(f"{server.url}/api/events", data='{"query": "x"}').status == 401
    assert "frame-ancestors 'none'" in server.http.get("/").headers["content-security-policy"]

    background = "getComputedStyle(document.body).backgroundColor"
    light = watched.evaluate(background)
    press(watched, "Light / dark")
    assert watched.evaluate(background) != light
    press(watched, "Sign out")
    watched.reload()
    expect(watched.get_by_label("Operator token")).to_be_visible()


def test_a_query_shows_both_orders_and_strangers_text_stays_text(visit, frontend):
    crowd(frontend, HOSTILE, ["first", HOSTILE, "last"], query=HOSTILE)
    frontend.select(query="only mine", user=1)
    page = visit(frontend, "queries")
    card(page, "Most improved").get_by_role("link", name=HOSTILE).click()
    expect(card(page, "Your order").locator(".text")).to_have_text(["first", HOSTILE, "last"])
    expect(card(page, "Learned order").locator(".text").first).to_have_text(HOSTILE)
    assert [each["query"] for each in frontend.server.read("queries/top", surface=frontend.name)["busiest"]] == [
        HOSTILE
    ]

    frontend.server.api("POST", "events", json={"surface": frontend.name, "query": HOSTILE})
    expect(card(page, "Alarms and restarts")).to_contain_text("It was announced")
    page.get_by_label("Query", exact=True).fill("Never  Searched")
    press(page, "Look up")
    expect(card(page, "Your order")).to_contain_text("Nothing has been counted")


def test_an_experiment_is_created_ramped_stopped_and_promoted(visit, frontend_with):
    frontend = frontend_with(click_window_s=1)
    page, name = visit(frontend, "experiments"), f"of-{frontend.name}"
    page.get_by_text("New experiment").click()
    page.get_by_label("Name", exact=True).fill(name)
    page.locator("[name=arm]").last.fill(HOSTILE)
    page.locator("[name=policy]").last.fill("no such policy")
    press(page, "Start")
    expect(page.get_by_role("status")).to_contain_text("no such policy")
    page.locator("[name=policy]").last.fill('{"name": "supplied", "ranking": "new"}')
    press(page, "Start")
    expect(page.get_by_role("heading", name=name)).to_be_visible()

    page.get_by_label("Traffic, %").fill("100")
    press(page, "Ramp")
    expect(page.get_by_text("with 100.0% of users")).to_be_visible()
    crowd(frontend, "c", ["a", "b", "c"], range(800), rankings={"new": ["c", "b", "a"]})
    expect(page.locator(".verdict")).to_have_text(f"{HOSTILE} is preferred on click, with 95% confidence.")
    expect(page.locator(".plot .scatterlayer .trace")).to_have_count(2)
    press(page, "Stop")
    expect(page.locator(".badge", has_text="Stopped")).to_be_visible()
    press(page.get_by_role("row", name="Winner"), "Promote")
    wait_for(lambda: frontend.report()["config"]["policy"]["name"] == "supplied", "the promotion")


def test_a_ranker_is_frozen_and_rolled_back(visit, frontend_with):
    frontend = frontend_with(policy={"name": "pdgd"}, click_window_s=1)
    candidates = [{"id": name, "features": {HOSTILE: at, "price": at % 2}} for at, name in enumerate("abc")]
    crowd(frontend, "b", candidates)
    page = visit(frontend, "rankers")
    expect(page.locator(".legend")).to_contain_text(HOSTILE)
    frontend.await_settled()
    assert any(frontend.report()["weights"].values())
    press(page, "Freeze")
    expect(page.get_by_role("button", name="Unfreeze")).to_be_visible()
    press(page.get_by_role("row", name="the start"), "Roll back")
    expect(card(page, "Versions")).to_contain_text("rollback to 0")
    assert not any(frontend.report()["weights"].values())


def test_the_demo_shows_a_new_query_lift_an_event_a_false_alarm_and_a_verdict(watched, tmp_path):
    page, environment = watched, clean_environment({"TMPDIR": str(tmp_path), "RANKVANE_REDIS": "redis://127.0.0.1:1"})
    command = [*RANKVANE, "demo", "--port", str(free_port())]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as demo:
        try:
            lines = iter(demo.stdout)
            assert any("simulated" in line for line in lines)
            address = next(found[0] for line in lines if (found := re.search(r"http\S+", line)))
            assert any("nobody has searched 'headphone', yet its best result is first" in line for line in lines)
            page.goto(address)
            expect(page.get_by_text("Simulated traffic")).to_be_visible()
            expect(page.get_by_text("Rankvane is helping")).to_be_visible()
            expect(page.locator(".chart .empty:visible")).to_have_count(0)

            page.get_by_role("link", name="Events").click()
            feed, review = card(page, "Feed"), card(page, "Review")
            expect(feed.get_by_role("row", name=re.compile("umbrella.*False alarm")).first).to_be_visible(
                timeout=120_000
            )
            expect(feed.get_by_role("row", name=re.compile("eclipse.*Confirmed"))).to_be_visible()
            press(review.get_by_role("row", name="umbrella").first, "False alarm")
            expect(feed).to_contain_text("Labelled false.")
            feed.get_by_role("link", name="eclipse").first.click()
            expect(card(page, "Learned order").locator(".text").first).to_have_text("Solar eclipse glasses")
            expect(card(page, "Signals").locator(".legend")).to_contain_text("news")

            page.get_by_role("link", name="Experiments").click()
            expect(page.get_by_text("learned-weights is preferred")).to_be_visible()
        finally:
            demo.terminate()
    assert demo.returncode == 0 and not list(tmp_path.iterdir())
    expect(page.get_by_text("The server is not answering.")).to_be_visible()
