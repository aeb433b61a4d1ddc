"""Rewrite an archive's files without some people's rows."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from rankvane.arrays import Flags
from rankvane.errors import CommandError
from rankvane.store.archive.files import Archive
from rankvane.store.archive.names import writer_of

# For `user` or `session`: each hash, in hexadecimal, with the time up to which it is to be erased.
People = Mapping[str, Mapping[str, int]]


class ArchiveErasure:
    """One pass over an archive. A file that it cannot vouch for is noted in `faults`, and holds up no other."""

    def __init__(self, archive: Archive, people: People, now_ms: int, is_signed: Callable[[str, str], bool]) -> None:
        """`is_signed` says of a writer's name and a decision's id whether the people's hashes are under its secret."""
        self._archive, self._people, self._now_ms, self._is_signed = archive, people, now_ms, is_signed
        self.faults: list[str] = []
        self.rows = 0

    def run(self, before_each_file: Callable[[], None]) -> None:
        drafts, conversions = self._archive.drafts(), defaultdict(list)
        for path in self._archive.paths("conversions"):
            conversions[_surface_and_day(path)].append(path)
        for path in self._archive.paths("decisions"):
            before_each_file()
            with self._noting_faults():
                self._erase_from(path, conversions[_surface_and_day(path)])
        # A draft that has lasted this long was left by a crash.
        for path in drafts:
            self._archive.delete(path)

    def _erase_from(self, path: str, conversions: Iterable[str]) -> None:
        named = self._archive.read(path, ["decision_id", "time", *self._people])
        if all(named[column].null_count == len(named) for column in self._people):
            return
        if not self._is_signed(writer_of(path), named["decision_id"][0].as_py()):
            raise CommandError(
                f"{path} was written under a secret that this deployment has lost, so nobody can be found in it. "
                "Put the data folder's `secrets` back and ask again, or delete such files"
            )
        if (theirs := self._theirs(named)).any():
            rows, gone = self._archive.read(path), named["decision_id"].filter(theirs)
            # These go first: once the decisions are gone, nothing says whose they were.
            for other in conversions:
                with self._noting_faults():
                    late = self._archive.read(other)
                    if (matches := pc.is_in(late["decision_id"], gone).to_numpy()).any():
                        self._archive.write(other, late.filter(~matches))
            self._archive.write(path, rows.filter(~theirs))
            self.rows += len(gone)

    def _theirs(self, rows: pa.Table) -> Flags:
        theirs, times_ms = np.zeros(len(rows), bool), rows["time"].cast(pa.int64()).to_numpy()
        # A time in the future came from a wrong clock, and may have been any.
        times_ms = np.where(times_ms > self._now_ms, 0, times_ms)
        for column, until in self._people.items():
            at = pc.index_in(rows[column], pa.array(list(until), pa.string())).fill_null(-1).to_numpy()
            theirs |= times_ms <= np.array([*until.values(), -1])[at]
        return theirs

    @contextmanager
    def _noting_faults(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            pass  # It has expired meanwhile.
        except (CommandError, OSError) as error:
            self.faults.append(str(error))


def _surface_and_day(path: str) -> tuple[str, ...]:
    return tuple(path.split("/")[-3:-1])
