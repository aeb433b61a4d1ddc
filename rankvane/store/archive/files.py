"""The archive's files: `TABLE/surface=NAME/day=DATE/RANGE.parquet`, in a folder or under a URI."""

import os
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import fs

from rankvane.arrays import Ints
from rankvane.errors import CommandError
from rankvane.records.log import EntryId
from rankvane.records.surface import split_name
from rankvane.store.archive.names import range_of
from rankvane.store.archive.schema import VERSION, VERSION_KEY
from rankvane.store.disk import Disk

TABLES = "decisions", "conversions"
_GROUP_ROWS = 20_000
_DRAFT = re.compile(r"\.(.+)\.\w+\.draft")


class DamagedFile(CommandError):
    """A file of the archive cannot be read."""


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Turn an error in reading a file's footer or any of its pages into `DamagedFile`."""
    try:
        yield
    except FileNotFoundError:
        raise
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise DamagedFile(f"{path} is not readable: {' '.join(str(error).split())}") from None


class Archive:
    """Reads and writes the Parquet files of one archive."""

    def __init__(self, location: str) -> None:
        try:
            self.files, root = fs.FileSystem.from_uri(location if "://" in location else Path(location).absolute())
        except (pa.ArrowException, OSError) as error:
            raise CommandError(f"The archive's address is not usable: {error}") from None
        self.root: str = root.rstrip("/")
        self.is_local = isinstance(self.files, fs.LocalFileSystem)

    def disk(self) -> Disk | None:
        """Return the disk that it is on or will be on, or None for an object store."""
        folders = Path(self.root), *Path(self.root).parents
        return Disk.of(str(next(each for each in folders if each.is_dir()))) if self.is_local else None

    def add(self, table: str, surface: str, name: str, rows: pa.Table, times_ms: Ints) -> None:
        """Write rows to a file of this name under each of their days, replacing any that is there."""
        days = times_ms.astype("datetime64[ms]").astype("datetime64[D]")
        for day in np.unique(days):
            folder = f"{self.root}/{table}/surface={surface}/day={day}"
            self.write(f"{folder}/{name}.parquet", rows if (days == day).all() else rows.filter(days == day))

    def paths(self, table: str, surface: str | None = None) -> list[str]:
        return sorted(each.path for each in self.listing(table, surface))

    def listing(self, table: str, surface: str | None = None) -> list[fs.FileInfo]:
        found = self._below(f"{table}/surface={surface}" if surface else table)
        # Parquet tools pass over such names, as macOS leaves them beside copied files.
        return [each for each in found if each.extension == "parquet" and not each.base_name.startswith((".", "_"))]

    def drafts(self) -> list[str]:
        return [each.path for table in TABLES for each in self._below(table) if _DRAFT.fullmatch(each.base_name)]

    def _below(self, folder: str) -> list[fs.FileInfo]:
        selector = fs.FileSelector(f"{self.root}/{folder}", allow_not_found=True, recursive=True)
        return list(self.files.get_file_info(selector))

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self.files.delete_file(path)

    def read(self, path: str, columns: list[str] | None = None) -> pa.Table:
        with self.open(path) as file, reading(path):
            return file.read(columns)

    def open(self, path: str) -> pq.ParquetFile:
        with reading(path):
            file = pq.ParquetFile(path, filesystem=self.files, page_checksum_verification=True)
        version = int((file.schema_arrow.metadata or {}).get(VERSION_KEY, 0))
        if not 0 < version <= VERSION:
            cause = f"has format {version}, and this Rankvane reads up to {VERSION}" if version else "is not Rankvane's"
            raise CommandError(f"{path} {cause}.")
        return file

    def files_after(self, surface: str, after: EntryId, since_ms: int) -> dict[str, tuple[EntryId, EntryId]]:
        """Return the range of each file with a shard's entries after this one, and delete its dead drafts."""
        owner, found = split_name(surface)[0], {}
        days = [day for day in self._days("decisions", owner) if day.base_name >= day_folder(since_ms)]
        for day in days:
            for each in self.files.get_file_info(fs.FileSelector(day.path)):
                if draft := _DRAFT.fullmatch(each.base_name):
                    if range_of(draft[1], surface):
                        self.files.delete_file(each.path)
                elif (entries := range_of(each.base_name, surface)) and entries[1] > after:
                    found[each.path] = entries
        return found

    def without_those_in(self, paths: Iterable[str], rows: pa.Table) -> pa.Table:
        """Return the rows whose decisions are in none of these files."""
        for path in paths:
            with suppress(DamagedFile, FileNotFoundError):  # Then it has none that anyone could read.
                archived = self.read(path, ["decision_id"])["decision_id"]
                rows = rows.filter(~pc.is_in(rows["decision_id"], archived).to_numpy())
        return rows

    def expire(self, surface: str, before_ms: int) -> None:
        for table in TABLES:
            for day in self._days(table, surface):
                if day.base_name < day_folder(before_ms):
                    self.files.delete_dir(day.path)

    def _days(self, table: str, surface: str) -> list[fs.FileInfo]:
        selector = fs.FileSelector(f"{self.root}/{table}/surface={surface}", allow_not_found=True)
        return [each for each in self.files.get_file_info(selector) if each.base_name.startswith("day=")]

    def read_bytes(self, name: str) -> bytes:
        with self.files.open_input_stream(f"{self.root}/{name}") as stream:
            return bytes(stream.read())

    def write_bytes(self, name: str, content: bytes) -> None:
        with self._replacing(f"{self.root}/{name}") as path, self.files.open_output_stream(path) as stream:
            stream.write(content)

    def write(self, path: str, rows: pa.Table) -> None:
        rows = rows.replace_schema_metadata({**(rows.schema.metadata or {}), VERSION_KEY: str(VERSION)})
        # Features are bulky and hardly compress, so they get the quicker codec.
        bulky = "feature_values" in rows.column_names and rows["feature_values"].nbytes > rows.nbytes / 2
        options = {"compression": "snappy" if bulky else "zstd", "use_dictionary": False, "write_statistics": ["time"]}
        with self._replacing(path) as draft:
            pq.write_table(rows, draft, _GROUP_ROWS, filesystem=self.files, write_page_checksum=True, **options)

    @contextmanager
    def _replacing(self, path: str) -> Iterator[str]:
        """Yield where to write a file, which then appears whole or not at all, as an object does by itself."""
        if not self.is_local:
            yield path
            return
        file = Path(path)
        # A learner that has lost its lease may be writing the same file.
        draft = file.with_name(f".{file.name}.{secrets.token_hex(4)}.draft")
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield str(draft)
            _sync(draft)
            draft.replace(file)
            _sync(file.parent)
        finally:
            with suppress(OSError):
                draft.unlink()


def day_folder(time_ms: int) -> str:
    return f"day={np.datetime64(time_ms, 'ms').astype('datetime64[D]')}"


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
