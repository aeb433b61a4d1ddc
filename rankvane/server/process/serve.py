"""`rankvane serve`: Redis, the learner and gunicorn, from start to stop."""

import logging
import socket
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import chdir
from dataclasses import dataclass

import httpx
import msgspec

from rankvane.errors import CommandError
from rankvane.private_files import write_privately
from rankvane.server.config import ENVIRONMENT_VARIABLE, WorkerConfig
from rankvane.server.process.data_folder import DataFolder, secret_in
from rankvane.server.process.listener import ORPHAN_WAIT_S, listen, url_of
from rankvane.server.process.power_cut import cut_damaged_tail
from rankvane.server.process.supervisor import Child, Supervisor
from rankvane.store.redis import embedded as private_redis
from rankvane.store.redis.client import RedisClient
from rankvane.store.redis.connection import StoreUnavailable
from rankvane.store.redis.health import check_redis

log = logging.getLogger(__name__)

# Loading a large append-only file takes longer than this. Searches are then answered, degraded, meanwhile.
_REDIS_WAIT_S = 3
PYTHON = sys.executable, "-P", "-m"
# The arrays are small, and idle BLAS threads would spin on the cores that workers need.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


@dataclass
class ServeOptions:
    """What `serve` runs, and where."""

    host: str
    port: int
    workers: int
    folder: DataFolder
    archive: str
    archive_days: float
    archive_gb: float | None = None
    redis_url: str | None = None
    redis_megabytes: int | None = None
    learner: bool = True
    operator_token: str | None = None
    api_key: str | None = None
    extra_children: Sequence[Child] = ()
    """Started once the server answers, and stopped before it."""


def serve(options: ServeOptions, stop: threading.Event) -> None:
    """Start every process, and keep them running until `stop` is set."""
    if options.redis_url and not options.operator_token:
        raise CommandError("With --redis, set RANKVANE_OPERATOR_TOKEN, so that all replicas share one token.")
    folder = options.folder
    supervisor = Supervisor(folder)
    with folder.owned(), chdir(folder.path):
        redis = None if options.redis_url else _private_redis(options)
        wait_s = ORPHAN_WAIT_S if folder.processes_file.exists() else 0
        supervisor.stop_leftovers()
        try:
            with listen(options.host, options.port, bool(options.api_key), wait_s) as listener:
                _start(options, supervisor, redis, listener, stop)
                for child in options.extra_children:
                    supervisor.start(child)
                while not stop.wait(0.1):
                    supervisor.restart_ended()
                log.info("Draining")
        finally:
            supervisor.stop()


def _private_redis(options: ServeOptions) -> Child:
    command = private_redis.redis_command(options.folder.path, options.redis_megabytes)
    return Child("Redis", command, private_redis.ENVIRONMENT, repair=lambda: cut_damaged_tail(options.folder))


def _start(
    options: ServeOptions, supervisor: Supervisor, redis: Child | None, listener: socket.socket, stop: threading.Event
) -> None:
    folder, url = options.folder, url_of(listener)
    redis_url = options.redis_url or private_redis.URL_IN_DATA_FOLDER
    if redis:
        supervisor.start(redis)
    _await_redis(redis_url, redis, supervisor, folder)
    if options.learner:
        environment = {
            "RANKVANE_REDIS": redis_url,
            "RANKVANE_DATA_DIR": str(folder.path),
            "RANKVANE_ARCHIVE": options.archive,
            "RANKVANE_ARCHIVE_GB": str(options.archive_gb or ""),
            "RANKVANE_ARCHIVE_DAYS": str(options.archive_days),
            **_ONE_THREAD,
        }
        supervisor.start(Child("The learner", [*PYTHON, "rankvane", "learner"], environment))

    folder.reset_metrics()
    token = options.operator_token or secret_in(folder.token_file)
    key = options.api_key or secret_in(folder.api_key_file)
    config = WorkerConfig(listener.fileno(), options.workers, redis_url, token, key, bool(options.api_key))
    environment = {
        ENVIRONMENT_VARIABLE: msgspec.json.encode(config).decode(),
        "PROMETHEUS_MULTIPROC_DIR": str(folder.metrics),
        **_ONE_THREAD,
    }
    gunicorn = Child("gunicorn", [*PYTHON, "rankvane.server.process.gunicorn_app"], environment, [listener.fileno()])
    write_privately(folder.address_file, url)
    supervisor.start(gunicorn)
    while not (stop.is_set() or _answers(url)):
        if not gunicorn.running:
            raise CommandError("gunicorn could not start. Its error is above.")
    key_is = "from the environment" if options.api_key else f"in {folder.api_key_file}"
    token_is = "from the environment" if options.operator_token else f"in {folder.token_file}"
    workers = "1 worker" if options.workers == 1 else f"{options.workers} workers"
    print(
        f"Rankvane is serving on {url} with {workers}. The API key is {key_is}. The operator token is {token_is}",
        flush=True,
    )


def _await_redis(url: str, own: Child | None, supervisor: Supervisor, folder: DataFolder) -> None:
    deadline = time.monotonic() + _REDIS_WAIT_S
    while True:
        try:
            with RedisClient(url, timeout_s=1) as client:
                return check_redis(client)
        except StoreUnavailable as error:
            if own and not (own.running or supervisor.start_if_repaired(own)):
                log_file = folder.path / private_redis.LOG_FILE
                text = log_file.read_text(errors="replace") if log_file.exists() else ""
                last_line = text.strip().rpartition("\n")[2]
                raise CommandError(f"Redis could not start. See {log_file}, which ends: {last_line}") from None
            if time.monotonic() > deadline:
                log.warning("Starting without Redis, so answers are degraded until it is there: %s", error)
                return None
            time.sleep(0.05)


def _answers(url: str) -> bool:
    try:
        return httpx.get(f"{url}/readyz", timeout=0.5, trust_env=False).is_success
    except httpx.TransportError:
        return False
