"""The commands that run until they are stopped."""

import os
import signal
import threading
from contextlib import suppress
from typing import Annotated

import typer

from rankvane.cli.options import DEFAULT_HOST, DEFAULT_PORT, DataDir, read_secret
from rankvane.errors import CommandError
from rankvane.logs import start_logging

_MOST_DEFAULT_WORKERS = 8
_LEARNER_NICENESS = 6


def serve(
    host: Annotated[
        str, typer.Option(envvar="RANKVANE_HOST", help="Beyond loopback it needs an API key.")
    ] = DEFAULT_HOST,
    port: Annotated[int, typer.Option(envvar="RANKVANE_PORT", min=0, max=65535, help="0 picks one.")] = DEFAULT_PORT,
    workers: Annotated[
        int | None, typer.Option(envvar="RANKVANE_WORKERS", min=1, show_default="one a core, at most 8")
    ] = None,
    data_dir: DataDir = None,
    redis: Annotated[
        str | None, typer.Option(envvar="RANKVANE_REDIS", help="A Redis URL.", show_default="a private Redis")
    ] = None,
    redis_mb: Annotated[
        int | None,
        typer.Option(
            envvar="RANKVANE_REDIS_MB",
            min=8,
            help="The private Redis's limit.",
            show_default="a quarter of memory",
        ),
    ] = None,
    learner: Annotated[bool, typer.Option(envvar="RANKVANE_LEARNER", help="Run a learner too.")] = True,
) -> None:
    """Run the workers, a learner and, without --redis, a private Redis."""
    stop = _stop_on_signal()
    from rankvane.server import serve as server
    from rankvane.server.data_folder import DataFolder

    start_logging()
    options = server.ServeOptions(
        host=host,
        port=port,
        workers=workers or min(os.cpu_count() or 1, _MOST_DEFAULT_WORKERS),
        folder=DataFolder(data_dir),
        redis_url=redis,
        redis_megabytes=redis_mb,
        learner=learner,
        operator_token=read_secret("RANKVANE_OPERATOR_TOKEN"),
        api_key=read_secret("RANKVANE_API_KEY"),
    )
    server.serve(options, stop)


def learner(
    redis: Annotated[str, typer.Option(envvar="RANKVANE_REDIS", help="The Redis URL that the servers use.")],
    archive: Annotated[str, typer.Option(help="Only `off`: settled decisions are dropped.")] = "off",
) -> None:
    """Run a learner alone, as the partner of `serve --no-learner`."""
    if archive != "off":
        raise CommandError("This version keeps no archive. Pass --archive off.")
    stop = _stop_on_signal()
    from rankvane.engine.feeds import FeedPoller
    from rankvane.engine.learner import REDIS_TIMEOUT_S, Learner
    from rankvane.store.deployment import check_redis
    from rankvane.store.link import Link, StoreUnavailable

    start_logging()
    # On a shared machine searches come first. The learner can wait, and gets more efficient as it does.
    os.nice(_LEARNER_NICENESS)
    with Link(redis, REDIS_TIMEOUT_S) as link:
        with suppress(StoreUnavailable):
            check_redis(link)
        poller = threading.Thread(target=FeedPoller(redis, stop).run)
        poller.start()
        try:
            Learner(link).run(stop)
        finally:
            stop.set()
            poller.join()


def _stop_on_signal() -> threading.Event:
    stop = threading.Event()
    for number in signal.SIGINT, signal.SIGTERM:
        # From a thread, because the handler may interrupt `stop.wait` while that holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop
