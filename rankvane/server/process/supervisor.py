"""Keep child processes running, and stop them in the reverse of the order in which they started."""

import ctypes
import json
import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

from rankvane.private_files import read_if_present, write_privately
from rankvane.server.process.data_folder import DataFolder

log = logging.getLogger(__name__)

_STOP_TIMEOUT_S = 15
_STEADY_AFTER_S = 1
_LONGEST_BACKOFF_S = 5
_PR_SET_PDEATHSIG = 1


@dataclass
class Child:
    """A supervised process: how to start it, and how its latest run stands."""

    name: str
    command: Sequence[str]
    environment: Mapping[str, str] = field(default_factory=dict)
    pass_fds: Sequence[int] = ()
    repair: Callable[[], bool] | None = None
    """It is called when the child has given up by itself, and says whether it removed a cause."""
    process: subprocess.Popen[bytes] | None = None
    started_at: float = 0
    born_at: float = 0
    """The system's creation time. With the process id, it identifies the process."""
    backoff_s: float = 0

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None


class Supervisor:
    """The parent of one data folder's processes."""

    def __init__(self, folder: DataFolder) -> None:
        self._folder = folder
        self._children: list[Child] = []

    def stop_leftovers(self) -> None:
        """End whatever a killed supervisor of this folder left running."""
        for pid, born_at in reversed(json.loads(read_if_present(self._folder.processes_file) or "[]")):
            with suppress(psutil.Error):
                if psutil.Process(pid).create_time() == born_at:
                    _stop(pid)

    def start(self, child: Child) -> None:
        self._children.append(child)
        self._spawn(child)

    def restart_ended(self) -> None:
        """Start again each child that has ended, with a growing pause for one that keeps crashing."""
        for child in self._children:
            lived_s = time.monotonic() - child.started_at
            if child.process and not child.running and lived_s >= child.backoff_s:
                log.warning("%s ended with status %s and is starting again", child.name, child.process.returncode)
                crashing = lived_s < child.backoff_s + _STEADY_AFTER_S
                child.backoff_s = min(2 * child.backoff_s + 0.1, _LONGEST_BACKOFF_S) if crashing else 0
                if not self.start_if_repaired(child):
                    self._spawn(child)

    def start_if_repaired(self, child: Child) -> bool:
        """Start an ended child again if what made it fail can be repaired, and return whether it was."""
        if repaired := bool(child.process and child.process.returncode == 1 and child.repair and child.repair()):
            self._spawn(child)
        return repaired

    def stop(self) -> None:
        for child in reversed(self._children):
            if child.process and child.running:
                _stop(child.process.pid)
                child.process.wait()
        self._folder.processes_file.unlink(missing_ok=True)

    def _spawn(self, child: Child) -> None:
        # In a group of its own, a child does not get the terminal's Ctrl-C before its turn.
        child.process = subprocess.Popen(
            child.command,
            cwd=self._folder.path,
            env={**os.environ, **child.environment},
            stdin=subprocess.DEVNULL,
            pass_fds=child.pass_fds,
            process_group=0,
            umask=0o077,
            preexec_fn=_end_with_parent if sys.platform == "linux" else None,
        )
        child.started_at, child.born_at = time.monotonic(), psutil.Process(child.process.pid).create_time()
        records = [(each.process.pid, each.born_at) for each in self._children if each.process]
        with suppress(OSError):  # A full disk must not keep a child from starting again.
            write_privately(self._folder.processes_file, json.dumps(records))


def _end_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


def _stop(pid: int) -> None:
    """Ask a process to end and wait for it. Then end anything left in its group."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        process.terminate()
        deadline = time.monotonic() + _STOP_TIMEOUT_S
        while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
            time.sleep(0.02)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)
