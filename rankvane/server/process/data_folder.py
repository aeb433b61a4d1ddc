"""The folder that one `rankvane serve` owns."""

import logging
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs
from filelock import FileLock, Timeout

from rankvane.errors import CommandError
from rankvane.private_files import read_if_present, write_privately

log = logging.getLogger(__name__)


class DataFolder:
    """The paths of the files in a data folder."""

    def __init__(self, path: Path | None) -> None:
        self.path = (path or platformdirs.user_data_path("rankvane")).expanduser().absolute()
        self.token_file = self.path / "operator-token"
        self.api_key_file = self.path / "api-key"
        self.secrets_file = self.path / "secrets"
        self.address_file = self.path / "address"
        self.processes_file = self.path / "processes.json"
        self.archive = self.path / "archive"
        self.cut = self.path / "cut"
        self.metrics = self.path / "worker-metrics"

    @contextmanager
    def owned(self) -> Iterator[None]:
        """Create and lock the folder. The system drops the lock however this process ends, so none goes stale."""
        lock = FileLock(self.path / "serve.lock", blocking=False)
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            raise CommandError(
                f"The data folder {self.path} is in use by another `rankvane serve`. Stop it, or pass --data-dir."
            ) from None
        except OSError as error:
            raise CommandError(
                f"The data folder {self.path} cannot be used ({error.strerror}). Pass another --data-dir."
            ) from None
        try:
            yield
        finally:
            self.address_file.unlink(missing_ok=True)
            lock.release()

    def reset_metrics(self) -> None:
        shutil.rmtree(self.metrics, ignore_errors=True)
        self.metrics.mkdir(mode=0o700)


def secret_in(file: Path) -> str:
    """Return the file's secret, which is made on first use."""
    if not read_if_present(file):
        if file.exists():
            log.warning("%s was empty or damaged, and now holds a new secret", file)
        write_privately(file, secrets.token_urlsafe(32) + "\n")
    return read_if_present(file)
