"""The gunicorn master, as the supervisor starts it."""

import os

import msgspec
from gunicorn.app.base import BaseApplication

from rankvane.logs import start_logging
from rankvane.server.asgi import BODY_DEADLINE_S
from rankvane.server.config import ENVIRONMENT_VARIABLE, WorkerConfig
from rankvane.server.worker import Worker

GUNICORN_SETTINGS = {
    "keepalive": 75,  # Longer than a load balancer's usual 60 s, so that it is the one to close.
    "timeout": BODY_DEADLINE_S,
    "graceful_timeout": BODY_DEADLINE_S,
    "control_socket_disable": True,
    "asgi_lifespan": "off",
    "loglevel": "warning",
}


class _Application(BaseApplication):  # type: ignore[misc]
    def __init__(self, config: WorkerConfig) -> None:
        self.config = config
        super().__init__()

    def load_config(self) -> None:
        own = {
            "bind": f"fd://{self.config.socket_fd}",
            "workers": self.config.workers,
            "worker_class": Worker,
        }
        for name, value in (GUNICORN_SETTINGS | own).items():
            self.cfg.set(name, value)


if __name__ == "__main__":
    start_logging()
    _Application(msgspec.json.decode(os.environ.pop(ENVIRONMENT_VARIABLE), type=WorkerConfig)).run()
