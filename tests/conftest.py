import itertools
import shutil
from contextlib import contextmanager
from types import SimpleNamespace

import pytest
from hypothesis import settings
from playwright.sync_api import sync_playwright

from loadtest.drills.audit import SHARED_TOKEN
from loadtest.redises import cluster, make_certificate
from loadtest.servers import Server, plain_redis, wait_for
from rankvane.private_files import write_privately

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

_numbers = itertools.count()


class Frontend:
    """A search frontend with a surface of its own."""

    def __init__(self, server, **settings):
        self.server = server
        self.name = f"surface-{next(_numbers)}"
        self.configure(**settings)

    def configure(self, **settings):
        self.server.configure(
            self.name, **{"count_delay_s": 0, "holdout": 0, **getattr(self.server, "defaults", {}), **settings}
        )

    def post(self, **request):
        return self.server.http.post("/select", json={"surface": self.name, **request})

    def select(self, candidates=("a", "b", "c"), **request):
        return self.post(candidates=list(candidates), **request).raise_for_status().json()

    def select_many(self, requests):
        batch = [{"surface": self.name, **request} for request in requests]
        return self.server.http.post("/select", json=batch).raise_for_status().json()

    def click(self, answer, document, headers=None, **request):
        body = {"decision_id": answer["decision_id"], "document": document, **request}
        return self.server.http.post("/click", json=body, headers=self._key(request) if headers is None else headers)

    def click_many(self, answers, document, **request):
        clicks = [
            {"decision_id": answer["decision_id"], "document": document, **request}
            for answer in answers
            if document in answer["results"]
        ]
        return self.server.http.post("/click", json=clicks, headers=self._key(request)).raise_for_status().json()

    def _key(self, request):
        return {"Authorization": f"Bearer {self.server.api_key}"} if "type" in request else {}

    def backlog(self):
        return self.server.read("status")["surfaces"][self.name]

    def await_read(self):
        wait_for(lambda: self.backlog()["lag"] == 0, "the learner")

    def await_settled(self):
        wait_for(lambda: not any(map(self.backlog().get, ("open", "lag"))), "settling")

    def await_archived(self):
        wait_for(lambda: not any(map(self.backlog().get, ("open", "lag", "unarchived"))), "the archive")

    def counters(self, query=""):
        self.await_read()
        return self.server.read("queries", surface=self.name, query=query)["documents"]

    def report(self):
        return self.server.read(f"surfaces/{self.name}")

    def await_best(self, document, candidates, **request):
        wait_for(
            lambda: self.select(candidates, learn=False, **request)["results"][0] == document, f"{document} on top"
        )


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="let Schemathesis take minutes")
    parser.addoption("--cluster", action="store_true", help="put the shared server on a Redis Cluster, with shards")


@contextmanager
def clustered(folder):
    """Two servers, each with a learner, that share a cluster and an archive."""
    with cluster(certificate=make_certificate(folder)) as redis:
        options = "--redis", redis.url, "--archive", str(folder / "archive"), "--workers", "1"
        with (
            Server(*options, folder=folder, environment=SHARED_TOKEN) as one,
            Server(*options, environment=SHARED_TOKEN) as other,
        ):
            write_privately(folder / "operator-token", one.token)
            one.defaults, one.redis = {"shards": 3}, redis.client
            yield SimpleNamespace(redis=redis, server=one, other=other)
            assert "Traceback" not in one.log_file.read_text() + other.log_file.read_text()


@pytest.fixture(scope="session")
def server(request, tmp_path_factory):
    if request.config.getoption("--cluster"):
        with clustered(tmp_path_factory.mktemp("cluster")) as deployment:
            yield deployment.server
    else:
        with Server() as running:
            yield running
            assert "Traceback" not in (output := running.log_file.read_text()), output


@pytest.fixture
def own_server():
    with Server() as running:
        yield running


@pytest.fixture
def frontend_with(server):
    return lambda **settings: Frontend(server, **settings)


@pytest.fixture
def frontend(frontend_with):
    return frontend_with()


@pytest.fixture
def shadow(frontend_with):
    return frontend_with(policy={"name": "incoming"})


@pytest.fixture
def redis_url():
    with plain_redis() as url:
        yield url


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        context.set_default_timeout(20_000)
        yield context.new_page()
