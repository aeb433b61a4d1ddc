"""The gunicorn master, as the supervisor starts it."""

import os
import socket
from collections.abc import Callable
from pathlib import Path

import msgspec
from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter

from rankvane.logs import start_logging
from rankvane.server.app import App
from rankvane.server.config import ENVIRONMENT_VARIABLE, WorkerConfig
from rankvane.server.http.connection import REQUEST_DEADLINE_S
from rankvane.server.http.relay import FLASK_SOCKET
from rankvane.server.http.worker import Worker
from rankvane.server.http.wsgi_bridge import FlaskWorker


class _Arbiter(Arbiter):  # type: ignore[misc]
    def handle_hup(self) -> None:
        """There are no settings to read again."""


class _Application(BaseApplication):  # type: ignore[misc]
    def __init__(self, config: WorkerConfig) -> None:
        self._config = config
        super().__init__()

    def load_config(self) -> None:
        settings = {
            "bind": [f"fd://{self._config.socket_fd}", f"fd://{_flask_socket().detach()}"],
            "workers": self._config.workers + 1,
            "pre_fork": self._assign,
            "worker_class": Worker,
            "graceful_timeout": REQUEST_DEADLINE_S,
            "control_socket_disable": True,
            "loglevel": "warning",
        }
        for name, value in settings.items():
            self.cfg.set(name, value)

    def _assign(self, arbiter: Arbiter, worker: Worker) -> None:
        """One worker takes the second socket, and runs Flask."""
        self._runs_flask = not any(each.listener for each in arbiter.WORKERS.values())
        worker.listener = int(self._runs_flask)

    def load(self) -> Callable[..., object]:
        if self._runs_flask:
            return lambda ready: FlaskWorker(self._config).handle
        return lambda ready: App(self._config, ready).handle


def _flask_socket() -> socket.socket:
    """Bound here, since gunicorn binds nothing itself once it is given a descriptor."""
    Path(FLASK_SOCKET).unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(FLASK_SOCKET)
    listener.listen()
    return listener


if __name__ == "__main__":
    start_logging()
    _Arbiter(_Application(msgspec.json.decode(os.environ.pop(ENVIRONMENT_VARIABLE), type=WorkerConfig))).run()
