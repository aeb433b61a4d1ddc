"""Faults of a learner. A proxy between it and Redis finds the very moment of a commit."""

import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from loadtest.drills.audit import SHARED_TOKEN, WINDOW_S, Audit, audit, prepare
from loadtest.drills.crowd import Crowd
from loadtest.redises import RedisNode
from loadtest.servers import RANKVANE, Server, running, wait_for
from rankvane.store.state.leases import LEASE_MS

# Only a commit that counts searches has this field among its arguments.
_COMMIT_MARK = b"counted_to"


class _Tap:
    """Passes a learner's bytes on, up to its first commit. Then `on_commit` gets that, and the socket to Redis."""

    def __init__(self, redis: RedisNode, on_commit: Callable[[bytes, socket.socket], None]) -> None:
        self._listener, self._port, self._on_commit = socket.create_server(("127.0.0.1", 0)), redis.port, on_commit
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}"
        self.done = threading.Event()
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self) -> None:
        while True:
            pair = self._listener.accept()[0], socket.create_connection(("127.0.0.1", self._port))
            for ends, tapped in (pair, True), (pair[::-1], False):
                threading.Thread(target=self._pass_on, args=[*ends, tapped], daemon=True).start()

    def _pass_on(self, source: socket.socket, sink: socket.socket, tapped: bool) -> None:
        with suppress(OSError):
            while chunk := source.recv(1 << 22):
                if tapped and _COMMIT_MARK in chunk and not self.done.is_set():
                    self._on_commit(chunk, sink)
                    self.done.set()
                else:
                    sink.sendall(chunk)
            sink.shutdown(socket.SHUT_WR)


@contextmanager
def _without_a_learner() -> Iterator[tuple[RedisNode, Server]]:
    with RedisNode() as redis, Server("--redis", redis.url, "--no-learner", environment=SHARED_TOKEN) as server:
        prepare(server)
        yield redis, server


def _learner(url: str, server: Server) -> AbstractContextManager[subprocess.Popen[bytes]]:
    return running([*RANKVANE, "learner", "--redis", url, "--archive", str(server.folder / "archive")])


def kill_in_mid_commit(kills: int = 6) -> Audit:
    """In turn, Redis gets half of the commit, or all of it with nobody left to hear the answer."""

    def on_commit(commit: bytes, to_redis: socket.socket) -> None:
        victim.kill()
        to_redis.sendall(commit if kill % 2 else commit[: len(commit) // 2])

    with _without_a_learner() as (redis, server):
        with Crowd(server) as crowd:
            for kill in range(kills):  # noqa: B007
                tap = _Tap(redis, on_commit)
                with _learner(tap.url, server) as victim:
                    wait_for(tap.done.is_set, "a commit")
        with _learner(redis.url, server):
            return audit(server, crowd, f"{kills} kills")


def freeze_past_lease() -> Audit:
    """It freezes with a commit on its way, which reaches Redis after another learner has done the same work."""
    frozen, woken = threading.Event(), threading.Event()

    def on_commit(commit: bytes, to_redis: socket.socket) -> None:
        sleeper.send_signal(signal.SIGSTOP)
        frozen.set()
        woken.wait(60)
        to_redis.sendall(commit)
        sleeper.send_signal(signal.SIGCONT)

    with _without_a_learner() as (redis, server), _learner(_Tap(redis, on_commit).url, server) as sleeper:
        with Crowd(server) as crowd:
            wait_for(frozen.is_set, "a commit")
            with _learner(redis.url, server):
                wait_for(lambda: server.read("queries", query="query0")["documents"], "a takeover")
                woken.set()
                time.sleep(LEASE_MS / 1000)
        return audit(server, crowd)


def stop_for_ten_windows() -> Audit:
    with _without_a_learner() as (redis, server), Crowd(server) as crowd:
        time.sleep(10 * WINDOW_S)
        backlog, started = server.read("status")["lag"], time.monotonic()
        with _learner(redis.url, server):
            wait_for(lambda: (now := server.read("status"))["learner"] and now["lag_s"] < 1, "catching up", 120)
            remark = f"{backlog:,} records caught up in {time.monotonic() - started:.1f} s, under load"
            crowd.leave()
            return audit(server, crowd, remark)
