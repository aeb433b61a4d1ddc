import json
from pathlib import Path

import pytest
from hypothesis import settings

from loadtest.servers import Server, plain_redis
from rankvane.contract.settings import Settings
from rankvane.policies.thompson import Thompson
from rankvane.serving.select import Selector
from rankvane.serving.surfaces import ServedSurfaces
from rankvane.store.config.deployment import put_surface
from rankvane.store.redis.breaker import BreakerClient
from rankvane.store.redis.client import RedisClient
from tests.support.cluster import clustered
from tests.support.frontend import Frontend

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


# These start first, so that no worker is left with a long file at the end. Files that wait alternate with files that
# compute, which keeps the cores busy.
SLOW_FILES = [
    "browser/test_dashboard.py",
    "served/test_faults.py",
    "cluster/test_cluster.py",
    "unit/test_glm.py",
    "served/test_erasure.py",
    "unit/test_policies.py",
    "served/test_lifecycle.py",
    "served/test_click.py",
    "unit/test_context.py",
    "served/test_context_served.py",
    "served/test_experiments.py",
    "unit/test_cli.py",
    "served/test_disk.py",
    "served/test_archive.py",
    "unit/test_learning.py",
    "formats/test_formats.py",
    "served/test_charts.py",
    "unit/test_evaluation.py",
]


def pytest_collection_modifyitems(items):
    ranks = {Path(__file__).parent / name: rank for rank, name in enumerate(SLOW_FILES)}
    items.sort(key=lambda item: ranks.get(item.path, len(ranks)))


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="let Schemathesis take minutes")
    parser.addoption("--cluster", action="store_true", help="put the shared server on a Redis Cluster, with shards")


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


@pytest.fixture
def client(redis_url):
    with RedisClient(redis_url, 10) as opened:
        put_surface(opened, "default", Settings(Thompson(), count_delay_s=0, click_window_s=0.001))
        yield opened


@pytest.fixture
def select(redis_url, client):
    def fail(cause, count):
        raise AssertionError(cause)

    selector = Selector(ServedSurfaces(BreakerClient(redis_url)), lambda surface, count: None, fail)
    return lambda requests: selector.answer([json.dumps(request).encode() for request in requests])
