"""How to run a Redis of Rankvane's own: in the data folder, on a Unix socket, with no TCP port."""

import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from rankvane.errors import CommandError

LOG_FILE = "redis.log"
# Relative to the data folder, because a socket's path is limited to about 100 bytes.
_SOCKET = "redis.sock"
URL_IN_DATA_FOLDER = f"unix://?path={_SOCKET}"
# Redis 7.2 and later exit if the environment names a locale that is not installed.
ENVIRONMENT = {"LC_ALL": "C"}


def redis_command(folder: Path, max_megabytes: int | None) -> list[str]:
    """Return the command that starts Redis. It is to be run in the data folder, with `ENVIRONMENT`."""
    options = {
        "port": "0",
        "unixsocket": _SOCKET,
        "unixsocketperm": "700",
        "appendonly": "yes",
        # Redis would drop a half-written command silently. `serve` cuts it, and keeps a copy.
        "aof-load-truncated": "no",
        "save": "",
        "auto-aof-rewrite-min-size": str(min(512 << 20, shutil.disk_usage(folder).total // 16)),
        "maxmemory": str(max_megabytes << 20 if max_megabytes else machine_bytes() // 4),
        "maxmemory-policy": "noeviction",
        # A backup would otherwise wait 5 s for other replicas to join it.
        "repl-diskless-sync-delay": "0",
        "logfile": LOG_FILE,
        "loglevel": "warning",
    }
    return [find_redis(), *(word for name, value in options.items() for word in (f"--{name}", value))]


def find_redis() -> str:
    for program in filter(None, map(shutil.which, ("redis-server", "valkey-server"))):
        banner = subprocess.run([program, "--version"], capture_output=True, text=True, check=False).stdout
        if (version := re.search(r"v=(\d+)", banner)) and int(version[1]) >= 7:
            return str(Path(program).absolute())
    raise CommandError(
        "No redis-server 7+ or valkey-server is on PATH. Install one (apt install redis-server, "
        "brew install redis) or pass --redis URL."
    )


def machine_bytes(root: Path = Path("/")) -> int:
    """Return the machine's memory, or the lowest limit on this process's control group and those above."""
    limits, groups = [psutil.virtual_memory().total], "0::/\n0:memory:/"
    with suppress(OSError):
        groups = (root / "proc/self/cgroup").read_text()
    for line in groups.splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        own, name = Path(path.lstrip("/")), "memory.limit_in_bytes" if controllers else "memory.max"
        for group in own, *own.parents:
            # A container sees only a part of the tree, and a group with no limit says "max".
            with suppress(OSError, ValueError):
                limits.append(int((root / "sys/fs/cgroup" / controllers / group / name).read_text()))
    return min(limits)
