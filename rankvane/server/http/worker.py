"""A gunicorn worker that runs `HttpConnection`s on uvloop."""

import asyncio
import gc
import os
import resource
import signal
import socket
import time
from collections.abc import Iterator
from contextlib import suppress

import uvloop
from gunicorn.workers import base

from rankvane.server.http.connection import REQUEST_DEADLINE_S, HttpConnection, Site

MAX_CONNECTIONS = 4096
_MOST_ACCEPTED = 1024
_SPARE_FILES = _MOST_ACCEPTED + 128
_TICK_S = 0.25
# While draining, a working connection is told to close with its next answer. One this quiet is simply closed.
_DRAIN_QUIET_S = 0.5


class Worker(base.Worker):  # type: ignore[misc]
    """A worker whose application is a function that is given `ready` and returns the handler of requests."""

    listener = 0
    """Which of gunicorn's sockets it takes connections from."""

    def run(self) -> None:
        uvloop.run(self._serve())

    async def _serve(self) -> None:
        loop = asyncio.get_running_loop()
        # gunicorn's own answer to the last two is to drop the requests in flight.
        for number in signal.SIGTERM, signal.SIGINT, signal.SIGQUIT:
            loop.add_signal_handler(number, self.handle_exit, number, None)
        site = Site(self.wsgi(ready=lambda: self.alive), _connection_limit())
        # Start-up's objects live for ever, and scanning them would show in the slowest answers.
        gc.freeze()
        gc.set_threshold(20_000)
        own = self.sockets[self.listener].sock
        server = await loop.create_server(lambda: HttpConnection(site), sock=own, backlog=self.cfg.backlog)
        while self.alive and self.ppid == os.getppid():
            self.notify()
            site.tick()
            await asyncio.gather(
                *(loop.connect_accepted_socket(lambda: HttpConnection(site), each) for each in _backlog(own)),
                return_exceptions=True,
            )
            await asyncio.sleep(_TICK_S)
        server.close()
        await _drain(site)


def _backlog(listener: socket.socket) -> Iterator[socket.socket]:
    """Accept all waiting connections. uvloop takes one in each turn of the loop, so long turns would starve them."""
    with suppress(OSError):
        for _ in range(_MOST_ACCEPTED):
            yield listener.accept()[0]


async def _drain(site: Site) -> None:
    site.draining = True
    started = time.monotonic()
    while site.connections and (waited := time.monotonic() - started) < REQUEST_DEADLINE_S:
        if waited > _DRAIN_QUIET_S:
            for connection in [each for each in site.connections if each.idle]:
                connection.close()
        await asyncio.sleep(0.02)


def _connection_limit() -> int:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MAX_CONNECTIONS + _SPARE_FILES
    files = wanted if hard == resource.RLIM_INFINITY else min(hard, wanted)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, files), hard))
    return max(files - _SPARE_FILES, files // 2)
