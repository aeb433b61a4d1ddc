"""The private Redis's append-only files are cut back to their last whole command when it cannot load them."""

import logging
import os
import re
import shutil
import subprocess
from datetime import UTC, datetime
from pathlib import Path

from rankvane.private_files import private_file, read_if_present
from rankvane.server.process.data_folder import DataFolder
from rankvane.store.redis.embedded import ENVIRONMENT, find_redis

log = logging.getLogger(__name__)

_MANIFEST = "appendonlydir/appendonly.aof.manifest"
_INCREMENT = re.compile(r"^file (\S+) seq \d+ type i", re.MULTILINE)
_DAMAGE = re.compile(r"filename=([^,]+), size=\d+, ok_up_to=(\d+),.* diff=[1-9]")


def cut_damaged_tail(folder: DataFolder) -> bool:
    """Cut off a damaged tail, and return whether there was one. A damaged base file is left alone."""
    manifest = folder.path / _MANIFEST
    names = _INCREMENT.findall(read_if_present(manifest))
    # Under this name the server is its own checker, so the two are always of one version.
    check = subprocess.run(
        ["redis-check-aof", _MANIFEST],
        executable=find_redis(),
        cwd=folder.path,
        env=os.environ | ENVIRONMENT,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        check=False,
    )
    damage = _DAMAGE.search(check.stdout.decode(errors="replace"))
    if not damage or damage[1] not in names:
        return False
    try:
        # Later files build on what is lost. They go first, so that another power cut leaves no gap.
        for name in reversed(names[names.index(damage[1]) :]):
            _cut(manifest.with_name(name), int(damage[2]) if name == damage[1] else 0, folder.cut)
    except OSError as error:
        log.error("Redis's damaged tail could not be moved to %s: %s", folder.cut, error)
        return False
    return True


def _cut(file: Path, length: int, copies: Path) -> None:
    copies.mkdir(mode=0o700, exist_ok=True)
    copy = copies / f"{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}-from-{length}-{file.name}"
    with file.open("r+b") as stream:
        stream.seek(length)
        with private_file(copy) as kept:
            shutil.copyfileobj(stream, kept)
        stream.truncate(length)
        os.fsync(stream.fileno())
    log.warning("Redis could not load %s. Its last %d bytes were cut and kept in %s", file, copy.stat().st_size, copy)
