"""Real servers on loopback for benchmarks, drills and tests. Each one ends with its `with` block."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx
import psutil
import redis

from rankvane.store.redis.embedded import ENVIRONMENT, find_redis

T = TypeVar("T")

ROOT = Path(__file__).parent.parent
RANKVANE = sys.executable, "-m", "rankvane"


def wait_for(condition: Callable[[], T], what: str, timeout_s: float = 30, pause_s: float = 0.03) -> T:
    deadline = time.monotonic() + timeout_s
    while True:
        with suppress(httpx.TransportError, redis.ConnectionError):
            if result := condition():
                return result
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(pause_s)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def clean_environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """Without the caller's own RANKVANE_ settings, which could point at a real deployment."""
    return {name: value for name, value in os.environ.items() if not name.startswith("RANKVANE_")} | dict(extra or {})


@contextmanager
def running(command: Sequence[str], environment: Mapping[str, str] | None = None) -> Iterator[subprocess.Popen[bytes]]:
    process = subprocess.Popen(command, env=clean_environment(environment), cwd=ROOT, stdout=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


@contextmanager
def plain_redis(*options: str) -> Iterator[str]:
    """Yields its URL. Like Rankvane's own, it has a Unix socket and an append-only file."""
    with tempfile.TemporaryDirectory() as folder:
        url = f"unix://{folder}/redis.sock"
        own = "--port", "0", "--unixsocket", f"{folder}/redis.sock", "--dir", folder, "--appendonly", "yes"
        with running([find_redis(), *own, "--save", "", "--auto-aof-rewrite-min-size", "512mb", *options], ENVIRONMENT):
            wait_for(redis.Redis.from_url(url).ping, "Redis")
            yield url


class Server:
    """A `rankvane serve`. Without a folder it gets a throw-away one."""

    def __init__(self, *options: str, folder: Path | None = None, environment: Mapping[str, str] | None = None) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        self.folder = folder or Path(self._scratch.name) / "data"
        self.log_file = Path(self._scratch.name) / "output"
        self.port = port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.command = [*RANKVANE, "serve", "--port", str(port), "--workers", "2", "--data-dir", str(self.folder)]
        self.command += options
        self.environment = clean_environment(environment)
        self.http = httpx.Client(base_url=self.url, timeout=30, trust_env=False)

    def start(self) -> Self:
        with self.log_file.open("a") as output:
            self.process = subprocess.Popen(self.command, env=self.environment, stdout=output, stderr=output)
        ready = f"serving on {self.url}"
        starts = self.log_file.read_text().count(ready)
        try:
            wait_for(
                lambda: self.process.poll() is not None or self.log_file.read_text().count(ready) > starts, "a start"
            )
        except TimeoutError:
            self.process.kill()
            raise
        if self.process.poll() is not None:
            raise RuntimeError(self.log_file.read_text())
        return self

    def stop(self) -> None:
        self.process.terminate()
        self.process.wait()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()
        self.http.close()
        self._scratch.cleanup()

    @property
    def token(self) -> str:
        return self.environment.get("RANKVANE_OPERATOR_TOKEN") or (self.folder / "operator-token").read_text().strip()

    @property
    def api_key(self) -> str:
        file = self.environment.get("RANKVANE_API_KEY_FILE") or self.folder / "api-key"
        return self.environment.get("RANKVANE_API_KEY") or Path(file).read_text().strip()

    def api(self, method: str, path: str, **options: Any) -> httpx.Response:
        return self.http.request(method, f"/api/{path}", headers={"Authorization": f"Bearer {self.token}"}, **options)

    def read(self, path: str, **parameters: str) -> Any:
        return self.api("GET", path, params=parameters).raise_for_status().json()

    def configure(self, surface: str = "default", **settings: object) -> None:
        self.api("PUT", f"surfaces/{surface}", json={"policy": {"name": "thompson"}, **settings}).raise_for_status()

    def await_settled(self, timeout_s: float = 60) -> None:
        def settled() -> bool:
            status = self.read("status")
            return not (status["lag"] or status["open"] or status["unarchived"])

        wait_for(settled, "every decision to settle", timeout_s)

    def redis(self) -> "redis.Redis":
        return redis.Redis(unix_socket_path=str(self.folder / "redis.sock"))

    def child(self, word: str) -> psutil.Process:
        """The child with that word in its command line: `learner`, `gunicorn_app` or `redis.sock`."""

        def find() -> list[psutil.Process]:
            with suppress(psutil.Error):
                return [
                    each for each in psutil.Process(self.process.pid).children() if word in " ".join(each.cmdline())
                ]
            return []

        return wait_for(find, f"the {word} process")[0]

    def workers(self) -> list[psutil.Process]:
        return self.child("gunicorn_app").children()

    def flask_worker(self) -> psutil.Process | None:
        """It alone runs at a lower priority than its parent."""
        return next((each for each in self.workers() if each.nice() > self.child("gunicorn_app").nice()), None)
