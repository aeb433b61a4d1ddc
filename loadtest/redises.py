"""Real Redis deployments on loopback: a cluster, a primary with a replica and sentinels, and one with a false clock."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import redis
from redis.backoff import NoBackoff
from redis.crc import REDIS_CLUSTER_HASH_SLOTS
from redis.retry import Retry

from loadtest.servers import clean_environment, free_port, wait_for
from rankvane.store.redis.embedded import find_redis

# The rights that docs/scale.md says are enough.
RIGHTS = (
    "~rankvane:* +@read +@write +@scripting +@connection +info +time +cluster|slots +memory|usage "
    "+bgrewriteaof +bgsave +config|get -flushall -flushdb"
)
_FAILURE_MS = 1000


class RedisNode:
    """One process with a folder of its own. With a certificate it speaks only TLS, and has a user with a password."""

    def __init__(
        self,
        *lines: str,
        certificate: Path | None = None,
        sentinel: bool = False,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._scratch, self._environment = tempfile.TemporaryDirectory(), clean_environment(environment)
        self.folder, self.port = Path(self._scratch.name), free_port()
        self._command = [find_redis(), str(self.folder / "redis.conf"), *["--sentinel"] * sentinel]
        own = ["bind 127.0.0.1", f"dir {self.folder}", "logfile redis.log", f"port {self.port}"]
        own += [] if sentinel else ["appendonly yes", 'save ""', "repl-diskless-sync-delay 0"]
        self.url = self.admin_url = f"redis://127.0.0.1:{self.port}"
        if certificate:
            own += ["port 0", f"tls-port {self.port}", "tls-auth-clients no", "tls-cluster yes", "tls-replication yes"]
            own += [f"tls-{part}-file {certificate}" for part in ("cert", "key", "ca-cert")]
            own += ["requirepass admin", *(["masterauth admin", f"user app on >p@ss {RIGHTS}"] * (not sentinel))]
            place = f"127.0.0.1:{self.port}?ssl_ca_certs={certificate}"
            self.url, self.admin_url = f"rediss://app:p%40ss@{place}", f"rediss://:admin@{place}"
        (self.folder / "redis.conf").write_text("\n".join([*own, *lines, ""]))
        self._client: Any = redis.Redis.from_url(
            self.admin_url, retry=Retry(NoBackoff(), 0), socket_timeout=5, protocol=2
        )
        self._client.response_callbacks.clear()

    def run(self, *command: object) -> Any:
        return self._client.execute_command(*command)

    def start(self) -> Self:
        self.process = subprocess.Popen(self._command, env=self._environment)
        wait_for(lambda: self.run("PING"), "Redis")
        return self

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def is_primary(self) -> bool:
        return self.process.poll() is None and self.run("ROLE")[0] == b"master"

    def await_sync(self) -> None:
        wait_for(lambda: b"master_link_status:up" in self.run("INFO", "replication"), "a replica")

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.kill()
        self._scratch.cleanup()


@contextmanager
def redis_with_clock(
    offset_s: float = 0, snapshot: bytes | None = None
) -> Iterator[tuple[RedisNode, Callable[[float], None]]]:
    """Yields a node, and a function that sets how many seconds its clock is ahead of the machine's.

    It needs `faketime`. The node starts from `snapshot`, the bytes of an RDB file, if there is one.
    """
    library = subprocess.check_output(["faketime", "-m", "-f", "+0", "printenv", "LD_PRELOAD"], text=True).strip()
    with tempfile.TemporaryDirectory() as folder:
        setting, draft = Path(folder, "offset"), Path(folder, "draft")

        def set_offset(seconds: float) -> None:
            draft.write_text(f"{seconds:+f}")
            draft.replace(setting)

        set_offset(offset_s)
        faked = {
            # With jemalloc first, libfaketime would deadlock as it starts.
            "LD_PRELOAD": f"libc_malloc_debug.so.0 {library}",
            "FAKETIME_TIMESTAMP_FILE": str(setting),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }
        node = RedisNode(environment=faked)
        if snapshot:
            # With `appendonly`, Redis ignores dump.rdb, but takes a snapshot as the start of this file.
            (node.folder / "appendonly.aof").write_bytes(snapshot)
        with node:
            yield node, set_offset


class Topology(NamedTuple):
    url: str
    primaries: Sequence[RedisNode]
    replicas: Sequence[RedisNode] = ()
    sentinels: Sequence[RedisNode] = ()

    def client(self) -> Any:
        """For a cluster, with all rights."""
        client: Any = redis.RedisCluster.from_url(self.primaries[0].admin_url)
        client.keys = partial(client.keys, target_nodes=client.PRIMARIES)
        return client


def make_certificate(folder: Path) -> Path:
    """Self-signed, for 127.0.0.1, with its key in the same file."""
    file, subject = folder / "redis.pem", ("-subj", "/CN=redis", "-addext", "subjectAltName=IP:127.0.0.1")
    key = "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", "-"
    file.write_bytes(subprocess.check_output(["openssl", "req", "-x509", *key, *subject], stderr=subprocess.DEVNULL))
    return file


@contextmanager
def cluster(replicated: bool = False, certificate: Path | None = None) -> Iterator[Topology]:
    """Three primaries. Its URL is the plain address of the first."""
    timeout_ms = _FAILURE_MS if replicated else 15_000
    options = "cluster-enabled yes", f"cluster-node-timeout {timeout_ms}", "cluster-require-full-coverage no"
    with ExitStack() as stack:
        buses = [free_port() for _ in range(6 if replicated else 3)]
        nodes = [
            stack.enter_context(RedisNode(*options, f"cluster-port {bus}", certificate=certificate)) for bus in buses
        ]
        bounds = [REDIS_CLUSTER_HASH_SLOTS * third // 3 for third in range(4)]
        for at, node in enumerate(nodes):
            node.run("CLUSTER", "SET-CONFIG-EPOCH", at + 1)
            if at < 3:
                node.run("CLUSTER", "ADDSLOTSRANGE", bounds[at], bounds[at + 1] - 1)
        for at, node in enumerate(nodes):
            for other, bus in zip(nodes[:at], buses, strict=False):
                node.run("CLUSTER", "MEET", "127.0.0.1", other.port, bus)
        wait_for(lambda: all(_is_whole(each) for each in nodes), "the cluster")
        for replica, primary in zip(nodes[3:], nodes, strict=False):
            replica.run("CLUSTER", "REPLICATE", primary.run("CLUSTER", "MYID"))
        for replica in nodes[3:]:
            replica.await_sync()
        wait_for(
            lambda: all(each.run("CLUSTER", "NODES").count(b"slave") == len(nodes) - 3 for each in nodes), "gossip"
        )
        yield Topology(nodes[0].url, nodes[:3], nodes[3:])


def _is_whole(node: RedisNode) -> bool:
    info = node.run("CLUSTER", "INFO")
    return b"state:ok" in info and b"slots_ok:%d" % REDIS_CLUSTER_HASH_SLOTS in info


@contextmanager
def sentinels(count: int = 1, certificate: Path | None = None) -> Iterator[Topology]:
    """The first sentinel in its URL is not running."""
    with ExitStack() as stack:
        primary = stack.enter_context(RedisNode(certificate=certificate))
        replica = stack.enter_context(RedisNode(f"replicaof 127.0.0.1 {primary.port}", certificate=certificate))
        replica.await_sync()
        lines = [f"sentinel monitor main 127.0.0.1 {primary.port} {count // 2 + 1}"]
        lines += [f"sentinel down-after-milliseconds main {_FAILURE_MS}", "sentinel failover-timeout main 5000"]
        lines += ["sentinel auth-pass main admin"] * bool(certificate)
        watchers = [
            stack.enter_context(RedisNode(*lines, certificate=certificate, sentinel=True)) for _ in range(count)
        ]

        def knows_all(watcher: RedisNode) -> bool:
            replicas, others = (watcher.run("SENTINEL", each, "main") for each in ("REPLICAS", "SENTINELS"))
            return bool(replicas) and b"ok" in replicas[0] and len(others) == count - 1

        wait_for(lambda: all(map(knows_all, watchers)), "the sentinels")
        hosts = ",".join(f"127.0.0.1:{port}" for port in (free_port(), *(each.port for each in watchers)))
        url = primary.url.replace("://", "+sentinel://").replace(f"127.0.0.1:{primary.port}", f"{hosts}/main")
        yield Topology(url + "&sentinel_password=admin" * bool(certificate), [primary], [replica], watchers)
