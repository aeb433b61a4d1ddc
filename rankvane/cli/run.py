"""The commands that run until they are stopped."""

import os
import signal
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from rankvane.cli.options import DEFAULT_HOST, DEFAULT_PORT, DataDir
from rankvane.cli.secrets import read_secret
from rankvane.logs import start_logging

_MOST_DEFAULT_WORKERS = 8
_ARCHIVE_DAYS = 90

ArchivePlace = Annotated[
    str | None,
    typer.Option(envvar="RANKVANE_ARCHIVE", help="A folder, an s3:// URI, or off.", show_default="in the data folder"),
]
ListenPort = Annotated[int, typer.Option(envvar="RANKVANE_PORT", min=0, max=65535, help="0 picks one.")]
ArchiveDays = Annotated[
    float, typer.Option(envvar="RANKVANE_ARCHIVE_DAYS", min=1, max=36_500, help="How long it keeps a day.")
]
ArchiveGigabytes = Annotated[
    float | None,
    typer.Option(envvar="RANKVANE_ARCHIVE_GB", min=1e-6, help="Beyond it, the oldest files go.", show_default="none"),
]


def serve(
    host: Annotated[
        str, typer.Option(envvar="RANKVANE_HOST", help="Beyond loopback it needs an API key.")
    ] = DEFAULT_HOST,
    port: ListenPort = DEFAULT_PORT,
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
            envvar="RANKVANE_REDIS_MB", min=8, help="The private Redis's limit.", show_default="a quarter of memory"
        ),
    ] = None,
    learner: Annotated[bool, typer.Option(envvar="RANKVANE_LEARNER", help="Run a learner too.")] = True,
    archive: ArchivePlace = None,
    archive_days: ArchiveDays = _ARCHIVE_DAYS,
    archive_gb: ArchiveGigabytes = None,
) -> None:
    """Run the workers, a learner and, without --redis, a private Redis."""
    stop = _stop_on_signal()
    from rankvane.learner.jobs.kept_secrets import propose_kept_secret
    from rankvane.server.process import serve as server
    from rankvane.server.process.data_folder import DataFolder

    start_logging()
    folder = DataFolder(data_dir)
    with suppress(OSError):  # `serve` says what is wrong with the folder.
        propose_kept_secret(folder.secrets_file)
    options = server.ServeOptions(
        host=host,
        port=port,
        workers=workers or min(os.cpu_count() or 1, _MOST_DEFAULT_WORKERS),
        folder=folder,
        redis_url=redis,
        redis_megabytes=redis_mb,
        learner=learner,
        archive=_archive_place(archive, folder.archive),
        archive_days=archive_days,
        archive_gb=archive_gb,
        operator_token=read_secret("RANKVANE_OPERATOR_TOKEN"),
        api_key=read_secret("RANKVANE_API_KEY"),
    )
    if learner and "://" in options.archive:
        from rankvane.store.archive.files import Archive

        Archive(options.archive)  # A bad address is reported now, not by a learner that keeps dying.
    server.serve(options, stop)


def demo(port: ListenPort = DEFAULT_PORT) -> None:
    """Serve simulated users from a throw-away folder, and print the dashboard's address."""
    stop = _stop_on_signal()
    from rankvane.server.process import serve as server
    from rankvane.server.process.data_folder import DataFolder
    from rankvane.server.process.supervisor import Child

    start_logging()
    with tempfile.TemporaryDirectory(prefix="rankvane-demo-") as scratch:
        # Whatever the environment names, the demo touches no real deployment.
        options = server.ServeOptions(
            host=DEFAULT_HOST,
            port=port,
            workers=1,
            folder=DataFolder(Path(scratch)),
            archive="off",
            archive_days=_ARCHIVE_DAYS,
            extra_children=[Child("The simulated crowd", [*server.PYTHON, "rankvane.demo"])],
        )
        server.serve(options, stop)


def learner(
    redis: Annotated[str, typer.Option(envvar="RANKVANE_REDIS", help="The Redis URL that the servers use.")],
    archive: ArchivePlace = None,
    archive_days: ArchiveDays = _ARCHIVE_DAYS,
    archive_gb: ArchiveGigabytes = None,
    data_dir: DataDir = None,
) -> None:
    """Run a learner alone, as the partner of `serve --no-learner`."""
    stop = _stop_on_signal()
    from rankvane.learner.jobs.archiver import ArchiveOptions
    from rankvane.learner.process import LearnerFiles, run_learner
    from rankvane.server.process.data_folder import DataFolder
    from rankvane.store.archive.files import Archive

    start_logging()
    folder = DataFolder(data_dir)
    place = _archive_place(archive, folder.archive)
    max_bytes = round(archive_gb * 1e9) if archive_gb else None
    options = ArchiveOptions(None if place == "off" else Archive(place), archive_days, max_bytes)
    run_learner(redis, options, LearnerFiles(folder.archive, folder.secrets_file, folder.cut), stop)


def _archive_place(given: str | None, default: Path) -> str:
    if given and given.lower() == "off":
        return "off"
    return given if given and "://" in given else str(Path(given or default).expanduser().absolute())


def _stop_on_signal() -> threading.Event:
    stop = threading.Event()
    for number in signal.SIGINT, signal.SIGTERM:
        # From a thread, because the handler may interrupt `stop.wait` while that holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop
