"""Start the baselines, each with as many workers as Rankvane has."""

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import httpx

from loadtest.load import search
from loadtest.servers import free_port, plain_redis, running, wait_for


@contextmanager
def _gunicorn(app: str, *options: str, environment: Mapping[str, str] | None = None) -> Iterator[str]:
    address = f"127.0.0.1:{free_port()}"
    common = "--workers", "2", "--bind", address, "--no-control-socket", "--log-level", "error"
    with running([sys.executable, "-m", "gunicorn", *common, *options, f"loadtest.baselines.{app}"], environment):
        url = f"http://{address}"
        wait_for(lambda: httpx.post(f"{url}/select", json=search(0), trust_env=False).is_success, app)
        yield url


@contextmanager
def textbook_view() -> Iterator[str]:
    with plain_redis() as redis_url, _gunicorn("flask_view:app", environment={"BASELINE_REDIS": redis_url}) as url:
        yield url


@contextmanager
def vowpal_wabbit() -> Iterator[str]:
    with _gunicorn("vowpal:same_worker", "--worker-class", "rankvane.server.http.worker.Worker") as url:
        yield url


@contextmanager
def vowpal_wabbit_asgi() -> Iterator[str]:
    options = "--worker-class", "asgi", "--asgi-lifespan", "off", "--http-parser", "fast", "--keep-alive", "75"
    with _gunicorn("vowpal:asgi", *options) as url:
        yield url


@contextmanager
def decoding_only() -> Iterator[str]:
    with _gunicorn("decoding:app", "--worker-class", "rankvane.server.http.worker.Worker") as url:
        yield url
