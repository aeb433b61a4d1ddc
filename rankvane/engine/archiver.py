"""Move settled decisions and late conversions from Redis to the archive, and erase people from both.

It has a thread and a cursor of its own, so a slow or full disk never holds up learning.
"""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec
import pyarrow as pa

from rankvane.contract.settings import DAY_S
from rankvane.engine.keyring import Keyring
from rankvane.store.archive.cursor import ArchiveCommit
from rankvane.store.archive.files import Archive, of_people
from rankvane.store.archive.rows import conversion_rows, decision_rows
from rankvane.store.archive.schema import SETTINGS_KEY
from rankvane.store.books import Books, read_books
from rankvane.store.deployment import Deployment, load_deployment, read_vitals
from rankvane.store.entries import Logged, LogReader
from rankvane.store.erasures import Erasure, drop_erasures, erase_from_experiments, read_erasures
from rankvane.store.link import Link, StoreUnavailable
from rankvane.store.packing import plain_size
from rankvane.store.records import unpack_entry, unpack_late
from rankvane.store.surface import Surface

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


class Archiver:
    def __init__(self, link: Link, learner: str, options: ArchiveOptions) -> None:
        self._link = link
        self._learner = learner
        self._archive, self._days = options
        self._deployment = Deployment(b"", b"", {})
        self._retry_at: defaultdict[str, float] = defaultdict(float)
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
        vitals = read_vitals(self._link)
        if vitals.revision != self._deployment.revision:
            self._deployment = load_deployment(self._link)
        surfaces, erasures, busy = self._deployment.with_lanes(), read_erasures(self._link), False
        for name, surface in surfaces.items():
            reader, books = LogReader(self._link, name), read_books(self._link, name)
            if books.holder != self._learner or time.monotonic() < self._retry_at[name]:
                continue
            try:
                busy |= (
                    self._erase(reader, books, surface, erasures)
                    or self._move(reader, books, surface, at_once or not vitals.logging)
                    or self._expire(surface, books.now_ms)
                )
            except StoreUnavailable:
                raise
            except Exception as error:
                cause, self._retry_at[name] = f"{type(error).__name__}: {error}"[:500], time.monotonic() + _RETRY_S
                if not books.archive.error:
                    expected = isinstance(error, OSError)
                    log.error("The archive fails, so decisions stay in Redis: %s", cause, exc_info=not expected)
                ArchiveCommit(reader, read_books(self._link, name)).failed(cause)
        self._retire_erasures(erasures, list(surfaces.values()))
        return busy

    def _move(self, reader: LogReader, books: Books, surface: Surface, at_once: bool) -> bool:
        state = books.archive
        if not (state.held or state.late):
            return False
        if state.claimed_to is None:
            if not (at_once or not self._archive or _is_due(reader, books, surface)):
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
            self._write(self._archive, reader, books, surface, entries, late)
        return ArchiveCommit(reader, books).finish(entries, len(late), surface.conversion_window_ms)

    def _write(
        self,
        archive: Archive,
        reader: LogReader,
        books: Books,
        surface: Surface,
        entries: list[Logged],
        late: list[bytes],
    ) -> None:
        sign, lane = Keyring(self._deployment.secret, surface.name).decision_ids, surface.name.partition("/")[2]
        suffix = lane and f"_{lane}"
        if entries:
            attachments, outcomes = (
                reader.read_attachments(entries),
                reader.read_outcomes([each.id for each in entries]),
            )
            unpacked = [unpack_entry(each.packed, attachments.get(each.id)) for each in entries]
            rows = decision_rows(list(zip(unpacked, outcomes, strict=True)), surface, sign)
            if erasures := read_erasures(self._link):
                rows = rows.filter(~of_people(rows, _by_field(erasures)))
            rows = rows.replace_schema_metadata({SETTINGS_KEY: msgspec.json.encode(surface.settings)})
            name = f"{entries[0].id}_{entries[-1].id}{suffix}"
            archive.add("decisions", surface.owner, name, rows, rows["time"].cast(pa.int64()).to_numpy())
        if late:
            name = f"{unpack_late(late[0]).time_ms}_{books.archive.archived_late}{suffix}"
            archive.add("conversions", surface.owner, name, *conversion_rows(late, surface, sign))

    def _erase(self, reader: LogReader, books: Books, surface: Surface, erasures: list[Erasure]) -> bool:
        new = [each for each in erasures if each.id > books.archive.erased_to]
        if not new:
            return False
        erase_from_experiments(self._link, surface, new)
        if self._archive and surface.name == surface.owner:
            erased = sum(self._archive.erase(surface.name, _by_field(new)))
            log.info("Erased %d decisions from the archive of %s", erased, surface.name)
        return ArchiveCommit(reader, books).erased(new[-1].id)

    def _expire(self, surface: Surface, now_ms: int) -> bool:
        if self._archive and surface.name == surface.owner and time.monotonic() >= self._expire_at[surface.name]:
            self._expire_at[surface.name] = time.monotonic() + _EXPIRE_EVERY_S
            self._archive.expire(surface.name, now_ms - round(self._days * DAY_S * 1000))
        return False

    def _retire_erasures(self, erasures: list[Erasure], surfaces: Sequence[Surface]) -> None:
        done = erasures
        for surface in surfaces:
            if done:
                oldest = next(LogReader(self._link, surface.name).open_entries(1), None)
                erased_to = read_books(self._link, surface.name).archive.erased_to
                done = [each for each in done if each.id <= erased_to and not (oldest and oldest.id.ms <= each.id.ms)]
        if done:
            # Their searches that were open at the time have settled since.
            for surface in surfaces:
                erase_from_experiments(self._link, surface, done)
            drop_erasures(self._link, done[-1].id)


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
        decisions, size = decisions + logged.decisions, size + plain_size(logged.packed) + logged.attached
        if decisions >= _FILE_DECISIONS or len(entries) >= _FILE_ENTRIES or size >= _FILE_BYTES:
            break
    return entries


def _by_field(erasures: Sequence[Erasure]) -> dict[str, dict[str, int]]:
    people: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for each in erasures:
        people[each.field][each.person.hex()] = each.id.ms
    return people
