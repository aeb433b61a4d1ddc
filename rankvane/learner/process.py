"""The learner's process: its own loop, and the threads that archive, erase and poll feeds."""

import gc
import logging
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rankvane.learner.jobs.archive_size import ArchiveMonitor
from rankvane.learner.jobs.archiver import ArchiveOptions, Archiver
from rankvane.learner.jobs.erasure import Eraser
from rankvane.learner.jobs.kept_secrets import KeptSecrets, propose_kept_secret
from rankvane.learner.loop import REDIS_TIMEOUT_S, Learner
from rankvane.news.poller import FeedPoller
from rankvane.store.archive.files import Archive
from rankvane.store.redis.breaker import ProbedClient
from rankvane.store.redis.client import RedisClient
from rankvane.store.redis.connection import StoreUnavailable
from rankvane.store.redis.health import check_redis

log = logging.getLogger(__name__)

_NICENESS = 4
_HELPER_WAIT_S = 5
_PAUSE_S = 0.25


class LearnerFiles(NamedTuple):
    """What a learner looks after in its data folder."""

    default_archive: Path
    """It may have files from earlier, even if the archive is now off or elsewhere."""
    secrets: Path
    cut: Path


def run_learner(url: str, options: ArchiveOptions, files: LearnerFiles, stop: threading.Event) -> None:
    """Run a learner and its helper threads until `stop` is set."""
    # On a shared machine searches come first. The learner can wait, and gets more efficient as it does.
    os.nice(_NICENESS)
    # A step makes many short-lived objects and hardly a cycle, so frequent collections would only scan them.
    gc.freeze()
    gc.set_threshold(200_000)
    earlier = [Archive(str(files.default_archive))] if os.path.isdir(files.default_archive) else []  # noqa: PTH112
    if archives := [*earlier, *filter(None, [options.archive])]:
        with suppress(OSError):
            propose_kept_secret(files.secrets)
    with suppress(StoreUnavailable), RedisClient(url, REDIS_TIMEOUT_S) as first_client:
        check_redis(first_client)
    with (
        ProbedClient(url, REDIS_TIMEOUT_S) as client,
        ProbedClient(url, REDIS_TIMEOUT_S) as archiver_client,
        RedisClient(url, REDIS_TIMEOUT_S) as chores_client,
    ):
        learner = Learner(client, archiving=bool(options.archive))
        chores = [
            *([KeptSecrets(chores_client, files.secrets).step] if archives else []),
            Eraser(chores_client, learner.name, archives, files.cut).step,
            ArchiveMonitor(chores_client, options).step,
        ]
        helpers = [
            threading.Thread(target=FeedPoller(url, stop).run),
            threading.Thread(target=Archiver(archiver_client, learner.name, options).run, args=[stop], daemon=True),
            threading.Thread(target=run_chores, args=[chores, stop], daemon=True),
        ]
        for helper in helpers:
            helper.start()
        try:
            learner.run(stop)
        finally:
            stop.set()
            for helper in helpers:
                helper.join(_HELPER_WAIT_S)
            learner.leases.resign()


def run_chores(steps: Sequence[Callable[[], None]], stop: threading.Event) -> None:
    """Call each chore until stopped. One that fails holds up no other, and is logged once for each cause."""
    causes: dict[int, str] = {}
    while True:
        for at, step in enumerate(steps):
            try:
                step()
                causes.pop(at, None)
            except StoreUnavailable:
                pass  # The learner says so.
            except Exception as error:
                if causes.get(at) != (cause := type(error).__name__):
                    log.error("%s fails: %s", step.__qualname__, error, exc_info=not isinstance(error, OSError))
                causes[at] = cause
        if stop.wait(_PAUSE_S):
            return
