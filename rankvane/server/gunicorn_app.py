"""The gunicorn master, as the supervisor starts it."""

import os
from collections.abc import Callable

import msgspec
from gunicorn.app.base import BaseApplication

from rankvane.logs import start_logging
from rankvane.server.app import App
from rankvane.server.config import ENVIRONMENT_VARIABLE, WorkerConfig
from rankvane.server.connection import REQUEST_DEADLINE_S
from rankvane.server.worker import Worker


class _Application(BaseApplication):  # type: ignore[misc]
    def __init__(self, config: WorkerConfig) -> None:
        self._config = config
        super().__init__()

    def load_config(self) -> None:
        settings = {
            "bind": f"fd://{self._config.socket_fd}",
            "workers": self._config.workers,
            "worker_class": Worker,
            "graceful_timeout": REQUEST_DEADLINE_S,
            "control_socket_disable": True,
            "loglevel": "warning",
        }
        for name, value in settings.items():
            self.cfg.set(name, value)

    def load(self) -> Callable[..., object]:
        return lambda ready: App(self._config, ready).handle


if __name__ == "__main__":
    start_logging()
    _Application(msgspec.json.decode(os.environ.pop(ENVIRONMENT_VARIABLE), type=WorkerConfig)).run()
