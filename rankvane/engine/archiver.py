"""Move settled decisions and late conversions from Redis to the archive.

It has a thread and a cursor of its own, so a slow or full disk never holds up learning.
"""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import msgspec
import pyarrow as pa

from rankvane.contract.settings import DAY_S
from rankvane.engine.keyring import Keyring
from rankvane.engine.redacting import redact_shard
from rankvane.errors import CommandError
from rankvane.store.archive.cursor import ArchiveCommit
from rankvane.store.archive.files import Archive
from rankvane.store.archive.names import suffix_of
from rankvane.store.archive.rows import conversion_rows, decision_rows
from rankvane.store.archive.schema import SETTINGS_KEY
from rankvane.store.books import START, Books, read_books
from rankvane.store.clock import Clock
from rankvane.store.damage import setting_damage_aside
from rankvane.store.deployment import DeploymentView
from rankvane.store.entries import Logged, LogReader
from rankvane.store.erasures import latest_erasure
from rankvane.store.link import Link
from rankvane.store.node import StoreUnavailable
from rankvane.store.records import EntryId, unpack_late
from rankvane.store.surface import Surface
from rankvane.store.vitals import Vitals, read_all_vitals

log = logging.getLogger(__name__)

# A file is written when it would be this large, or its oldest decision has waited this long.
_FILE_DECISIONS, _FILE_ENTRIES, _FILE_BYTES, _FILE_CONVERSIONS = 20_000, 5000, 16 << 20, 5000
# Whoever shortens the click window wants things sooner, so the wait shrinks with its square.
_LONGEST_WAIT_MS, _USUAL_WINDOW_MS = 300_000, 600_000
_PAUSE_S, _RETRY_S = 0.25, 2
_EXPIRE_EVERY_S = 3600


class ArchiveOptions(NamedTuple):
    archive: Archive | None
    days: float
    max_bytes: int | None = None


class Archiver:
    def __init__(self, link: Link, learner: str, options: ArchiveOptions) -> None:
        self._link = link
        self._learner = learner
        self._archive, self._days = options.archive, options.days
        self._view = DeploymentView(link)
        self._ahead: dict[str, tuple[EntryId | None, dict[str, tuple[EntryId, EntryId]]]] = {}
        self._retry_at: defaultdict[tuple[str, bool], float] = defaultdict(float)
        self._expire_at: defaultdict[str, float] = defaultdict(float)

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            busy = False
            try:
                busy = self.step()
            except StoreUnavailable:
                pass  # The learner says so.
            except Exception:
                log.exception("A step of the archiver failed. Nothing is lost, and it will be tried again")
                stop.wait(_RETRY_S)
            stop.wait(0 if busy else _PAUSE_S)
        with suppress(StoreUnavailable):
            self.step(at_once=True)

    def step(self, at_once: bool = False) -> bool:
        """One file for each surface that has one due. Returns whether any was written."""
        link, deployment = self._link, self._view.latest()
        vitals, erasure, busy = read_all_vitals(link), START, False
        with suppress(StoreUnavailable):  # They may be on another node.
            erasure = latest_erasure(link)
        for surface in (each for shard in deployment.shards for each in shard.family):
            if node := vitals.get(link.place_of(surface.keys.log)):
                reader, books = LogReader(link, surface.name), read_books(link, surface.name)
                # This thread writes the files, so after it has redacted the log none can have the person anew.
                if books.erased_to < erasure:
                    redacting = partial(redact_shard, reader, books, surface, deployment.secret, erasure, self._archive)
                    self._attempt(redacting, reader, books, erasing=True)
                    books = read_books(link, surface.name)
                moving = partial(self._move, reader, books, surface, deployment.secret, node, at_once)
                busy |= self._attempt(moving, reader, books)
        return busy

    def _attempt(self, work: Callable[[], bool], reader: LogReader, books: Books, erasing: bool = False) -> bool:
        started = time.monotonic()
        if books.holder != self._learner or started < self._retry_at[reader.name, erasing]:
            return False
        try:
            with setting_damage_aside(reader):
                return work()
        except StoreUnavailable:
            pass  # The learner says so.
        except Exception as error:
            # A long attempt that keeps failing must leave time for the rest.
            self._retry_at[reader.name, erasing] = started + _RETRY_S + 10 * (time.monotonic() - started)
            cause = f"{type(error).__name__}: {error}"[:500]
            if not books.archive.error:
                log.error("The archive fails: %s", cause, exc_info=not isinstance(error, OSError | CommandError))
            ArchiveCommit(reader, read_books(self._link, reader.name)).failed(cause)
        return False

    def _move(
        self, reader: LogReader, books: Books, surface: Surface, secret: bytes, node: Vitals, at_once: bool
    ) -> bool:
        state = books.archive
        self._expire(surface, books.clock)
        if not (state.held or state.late):
            return False
        if state.claimed_to is None:
            if not (at_once or not node.logging or not self._archive or _is_due(reader, books, surface)):
                return False
            entries = _next_file(reader, books) if state.held else []
            until = entries[-1].id if entries else state.released_to
            if not ArchiveCommit(reader, books).claim(until, min(state.late, _FILE_CONVERSIONS)):
                return False
            books = read_books(self._link, surface.name)
        else:
            entries = list(reader.entries(state.released_to, state.claimed_to))
        late = reader.late_conversions(books.archive.claimed_late)
        if self._archive:
            if (disk := self._archive.disk()) and disk.room_for_archive(node.used_bytes * bool(node.disk)) < 0:
                raise OSError(
                    f"its disk has only {disk.free >> 20:,} MB free, which are left for Redis. "
                    "Make room, or set --archive-gb or --archive-days"
                )
            self._write(self._archive, reader, books, surface, secret, entries, late)
        return ArchiveCommit(reader, books).finish(entries, len(late), surface.conversion_window_ms)

    def _write(
        self,
        archive: Archive,
        reader: LogReader,
        books: Books,
        surface: Surface,
        secret: bytes,
        entries: list[Logged],
        late: list[bytes],
    ) -> None:
        sign, suffix = Keyring(secret, surface.name).decision_ids, suffix_of(surface.name)
        if unpacked := dict(reader.read_entries(entries, {each.id for each in entries})):
            outcomes = reader.read_outcomes(list(unpacked), books.clock)
            rows = decision_rows(list(zip(unpacked.values(), outcomes, strict=True)), surface, sign)
            rows = archive.without_those_in(self._overlapping(archive, surface, books, entries), rows)
            rows = rows.replace_schema_metadata({SETTINGS_KEY: msgspec.json.encode(surface.settings)})
            name = f"{entries[0].id}_{entries[-1].id}{suffix}"
            archive.add("decisions", surface.owner, name, rows, rows["time"].cast(pa.int64()).to_numpy())
        if late:
            name = f"{unpack_late(late[0]).time_ms}_{books.archive.archived_late}{suffix}"
            archive.add("conversions", surface.owner, name, *conversion_rows(late, surface, sign, books.clock))

    def _overlapping(self, archive: Archive, surface: Surface, books: Books, entries: list[Logged]) -> list[str]:
        """The files that may have some of these entries: after a failover or a restore, Redis is behind them."""
        known_at, files = self._ahead.pop(surface.name, (None, {}))
        after, first, last = books.archive.released_to, entries[0].id, entries[-1].id
        if known_at != after:
            files = archive.files_after(surface.name, after, books.clock.earliest_wall_since(first.ms))
        self._ahead[surface.name] = last, {path: each for path, each in files.items() if each[1] > last}
        # A file of this very range is replaced.
        return [path for path, each in files.items() if each[0] <= last and each != (first, last)]

    def _expire(self, surface: Surface, clock: Clock) -> None:
        if self._archive and surface.name == surface.owner and time.monotonic() >= self._expire_at[surface.name]:
            self._expire_at[surface.name] = time.monotonic() + _EXPIRE_EVERY_S
            kept_ms = round(self._days * DAY_S * 1000)
            # A day goes only when both this machine's clock and the shard's have it as old.
            before_ms = min(clock.earliest_wall_since(clock.now_ms - kept_ms), round(time.time() * 1000) - kept_ms)
            self._archive.expire(surface.name, before_ms)


def _is_due(reader: LogReader, books: Books, surface: Surface) -> bool:
    state, wait_ms = books.archive, _LONGEST_WAIT_MS * min(surface.click_window_ms / _USUAL_WINDOW_MS, 1) ** 2
    times = [unpack_late(each).time_ms for each in reader.late_conversions(1)]
    for oldest in reader.open_entries(1) if state.held else ():
        times.append(oldest.id.ms + min(oldest.window_ms, surface.click_window_ms))
    large = state.held >= _FILE_DECISIONS or state.late >= _FILE_CONVERSIONS
    return large or books.now_ms - min(times, default=books.now_ms) >= wait_ms


def _next_file(reader: LogReader, books: Books) -> list[Logged]:
    entries, decisions, size = [], 0, 0
    for logged in reader.entries(books.archive.released_to, books.settled_to):
        entries.append(logged)
        decisions, size = decisions + logged.decisions, size + logged.size + logged.attached
        if decisions >= _FILE_DECISIONS or len(entries) >= _FILE_ENTRIES or size >= _FILE_BYTES:
            break
    return entries
