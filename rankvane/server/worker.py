"""gunicorn's ASGI worker, with the limits on connections that it lacks."""

import asyncio
import gc
import resource
import time
from typing import Any

from gunicorn.asgi.protocol import ASGIProtocol
from gunicorn.workers import gasgi

from rankvane.server.app import App

# For a connection's first request. gunicorn's keep-alive timer bounds the later ones.
HEADER_DEADLINE_S = 10
MAX_CONNECTIONS = 4096
_SPARE_FILES = 64
# While draining, a busy connection is told to close with its next answer. One this quiet is simply closed.
_DRAIN_QUIET_S = 0.5


class _Connection(ASGIProtocol):  # type: ignore[misc]
    @property
    def idle(self) -> bool:
        return bool(self._awaiting_request and self._current_request is None)

    def connection_made(self, transport: asyncio.Transport) -> None:
        super().connection_made(transport)
        self.opened_at = time.monotonic()
        self.worker.admit(self)

    def connection_lost(self, exception: Exception | None) -> None:
        self.worker.connections.pop(self, None)
        super().connection_lost(exception)
        if self.idle:
            # gunicorn would keep the connection's task and buffers for its whole grace period.
            self._request_ready.set()


class Worker(gasgi.ASGIWorker):  # type: ignore[misc]
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.connections: dict[_Connection, None] = {}
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = MAX_CONNECTIONS + _SPARE_FILES
        files = wanted if hard == resource.RLIM_INFINITY else min(hard, wanted)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, files), hard))
        self._max_connections = files - _SPARE_FILES

    def load_wsgi(self) -> None:
        async def create() -> App:
            return App(self.app.config, ready=lambda: self.alive)

        gasgi.ASGIProtocol = _Connection
        self.asgi = self.loop.run_until_complete(create())
        # Start-up's objects live for ever, and scanning them would show in the slowest answers.
        gc.freeze()
        gc.set_threshold(20_000)

    def admit(self, connection: _Connection) -> None:
        self.connections[connection] = None
        if len(self.connections) > self._max_connections:
            # The oldest idle one makes way, so silent connections cannot lock out those with work to do.
            victim = next((each for each in self.connections if each.idle), connection)
            del self.connections[victim]
            victim.transport.close()

    def notify(self) -> None:
        """gunicorn calls this every second."""
        super().notify()
        overdue = time.monotonic() - HEADER_DEADLINE_S
        for connection in list(self.connections):
            if connection.req_count == 1 and connection.idle and connection.opened_at < overdue:
                connection.transport.close()

    def handle_quit_signal(self) -> None:
        """gunicorn would drop the requests in flight."""
        self.handle_exit_signal()

    async def _shutdown(self) -> None:
        self.alive = False
        for server in self.servers:
            server.close()
        await asyncio.sleep(_DRAIN_QUIET_S if self.connections else 0)
        for connection in list(self.connections):
            if connection.idle:
                connection.transport.close()
        await super()._shutdown()
