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
from rankvane.core.hashing import Keyring
from rankvane.errors import CommandError
from rankvane.learner.jobs.redaction import redact_shard
from rankvane.records.log import EntryId, unpack_late
from rankvane.records.surface import Surface
from rankvane.store.archive.cursor import ArchiveTransaction
from rankvane.store.archive.files import Archive
from rankvane.store.archive.names import suffix_of
from rankvane.store.archive.rows import conversion_rows, decision_rows
from rankvane.store.archive.schema import SETTINGS_KEY
from rankvane.store.config.deployment import DeploymentView
from rankvane.store.config.erasures import latest_erasure
from rankvane.store.keys import keys_of
from rankvane.store.log.clock import Clock
from rankvane.store.log.damage import setting_damage_aside
from rankvane.store.log.reader import Logged, LogReader
from rankvane.store.redis.client import RedisClient
from rankvane.store.redis.connection import StoreUnavailable
from rankvane.store.redis.health import NodeHealth, read_all_health
from rankvane.store.state.progress import START, ShardProgress, read_progress
from rankvane.store.state.reader import ShardReader

log = logging.getLogger(__name__)

# A file is written when it would be this large, or its oldest decision has waited this long.
_FILE_DECISIONS, _FILE_ENTRIES, _FILE_BYTES, _FILE_CONVERSIONS = 20_000, 5000, 16 << 20, 5000
# Whoever shortens the click window wants things sooner, so the wait shrinks with its square.
_LONGEST_WAIT_MS, _USUAL_WINDOW_MS = 300_000, 600_000
_PAUSE_S, _RETRY_S = 0.25, 2
_EXPIRE_EVERY_S = 3600


class ArchiveOptions(NamedTuple):
    """Where to archive, if anywhere, and how much to keep."""

    archive: Archive | None
    days: float
    max_bytes: int | None = None


class _Shard(NamedTuple):
    reader: ShardReader
    secret: bytes
    node: NodeHealth


class Archiver:
    """Archives the shards whose lease its learner holds, and redacts their logs for erasures."""

    def __init__(self, client: RedisClient, learner: str, options: ArchiveOptions) -> None:
        self._client, self._learner = client, learner
        self._archive, self._days = options.archive, options.days
        self._view = DeploymentView(client)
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
        """Write one file for each shard that has one due. Return whether any was written."""
        client, deployment = self._client, self._view.latest()
        health, erasure, busy = read_all_health(client), START, False
        with suppress(StoreUnavailable):  # They may be on another node.
            erasure = latest_erasure(client)
        for surface in (each for shard in deployment.shards for each in shard.with_arms):
            if node := health.get(client.node_of(keys_of(surface).log)):
                shard = _Shard(ShardReader(client, surface), deployment.secret, node)
                progress = read_progress(client, surface.name)
                # This thread writes the files, so after it has redacted the log none can have the person anew.
                if progress.erased_to < erasure:
                    redact = partial(redact_shard, shard.reader, progress, shard.secret, erasure, self._archive)
                    self._attempt(redact, shard, progress, erasing=True)
                    progress = read_progress(client, surface.name)
                busy |= self._attempt(partial(self._move, shard, progress, at_once), shard, progress)
        return busy

    def _attempt(self, work: Callable[[], bool], shard: _Shard, progress: ShardProgress, erasing: bool = False) -> bool:
        """Do the work if this learner has the shard's lease. After a failure, record the cause and back off."""
        reader, started = shard.reader, time.monotonic()
        if progress.holder != self._learner or started < self._retry_at[reader.name, erasing]:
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
            if not progress.archive.error:
                log.error("The archive fails: %s", cause, exc_info=not isinstance(error, OSError | CommandError))
            ArchiveTransaction(reader, read_progress(self._client, reader.name)).failed(cause)
        return False

    def _move(self, shard: _Shard, progress: ShardProgress, at_once: bool) -> bool:
        """Claim a range of the log, write it, and release it. A range that is already claimed is written again."""
        reader, surface, node, state = shard.reader, shard.reader.surface, shard.node, progress.archive
        self._expire(surface, progress.clock)
        if not (state.held or state.late):
            return False
        if state.claimed_to is None:
            if not (at_once or not node.logging or not self._archive or _is_due(reader, progress, surface)):
                return False
            entries = _next_file(reader, progress) if state.held else []
            until = entries[-1].id if entries else state.released_to
            if not ArchiveTransaction(reader, progress).claim(until, min(state.late, _FILE_CONVERSIONS)):
                return False
            progress = read_progress(self._client, surface.name)
        else:
            entries = list(reader.entries(state.released_to, state.claimed_to))
        late = reader.late_conversions(progress.archive.claimed_late)
        if self._archive:
            if (disk := self._archive.disk()) and disk.room_for_archive(node.used_bytes * bool(node.disk)) < 0:
                raise OSError(
                    f"its disk has only {disk.free >> 20:,} MB free, which are left for Redis. "
                    "Make room, or set --archive-gb or --archive-days"
                )
            self._write(shard, progress, entries, late)
        return ArchiveTransaction(reader, progress).finish(entries, len(late), surface.conversion_window_ms)

    def _write(self, shard: _Shard, progress: ShardProgress, entries: list[Logged], late: list[bytes]) -> None:
        assert self._archive
        archive, reader, surface = self._archive, shard.reader, shard.reader.surface
        sign, suffix = Keyring(shard.secret, surface.name).decision_ids, suffix_of(surface.name)
        if unpacked := dict(reader.read_entries(entries, {each.id for each in entries})):
            outcomes = reader.read_outcomes(list(unpacked), progress.clock)
            rows = decision_rows(list(zip(unpacked.values(), outcomes, strict=True)), surface, sign)
            rows = archive.without_those_in(self._overlapping(archive, surface.name, progress, entries), rows)
            rows = rows.replace_schema_metadata({SETTINGS_KEY: msgspec.json.encode(surface.settings)})
            name = f"{entries[0].id}_{entries[-1].id}{suffix}"
            archive.add("decisions", surface.owner, name, rows, rows["time"].cast(pa.int64()).to_numpy())
        if late:
            name = f"{unpack_late(late[0]).time_ms}_{progress.archive.archived_late}{suffix}"
            archive.add("conversions", surface.owner, name, *conversion_rows(late, surface, sign, progress.clock))

    def _overlapping(self, archive: Archive, name: str, progress: ShardProgress, entries: list[Logged]) -> list[str]:
        """Return the files that may have some of these entries, as after a failover or a restore of Redis."""
        known_at, files = self._ahead.pop(name, (None, {}))
        after, first, last = progress.archive.released_to, entries[0].id, entries[-1].id
        if known_at != after:
            files = archive.files_after(name, after, progress.clock.earliest_wall_since(first.ms))
        self._ahead[name] = last, {path: each for path, each in files.items() if each[1] > last}
        # A file of this very range is replaced.
        return [path for path, each in files.items() if each[0] <= last and each != (first, last)]

    def _expire(self, surface: Surface, clock: Clock) -> None:
        if self._archive and surface.name == surface.owner and time.monotonic() >= self._expire_at[surface.name]:
            self._expire_at[surface.name] = time.monotonic() + _EXPIRE_EVERY_S
            kept_ms = round(self._days * DAY_S * 1000)
            # A day goes only when both this machine's clock and the shard's have it as old.
            before_ms = min(clock.earliest_wall_since(clock.now_ms - kept_ms), round(time.time() * 1000) - kept_ms)
            self._archive.expire(surface.name, before_ms)


def _is_due(reader: LogReader, progress: ShardProgress, surface: Surface) -> bool:
    state, wait_ms = progress.archive, _LONGEST_WAIT_MS * min(surface.click_window_ms / _USUAL_WINDOW_MS, 1) ** 2
    times = [unpack_late(each).time_ms for each in reader.late_conversions(1)]
    for oldest in reader.open_entries(1) if state.held else ():
        times.append(oldest.id.ms + min(oldest.window_ms, surface.click_window_ms))
    large = state.held >= _FILE_DECISIONS or state.late >= _FILE_CONVERSIONS
    return large or progress.now_ms - min(times, default=progress.now_ms) >= wait_ms


def _next_file(reader: LogReader, progress: ShardProgress) -> list[Logged]:
    entries, decisions, size = [], 0, 0
    for logged in reader.entries(progress.archive.released_to, progress.settled_to):
        entries.append(logged)
        decisions, size = decisions + logged.decisions, size + logged.size + logged.attached
        if decisions >= _FILE_DECISIONS or len(entries) >= _FILE_ENTRIES or size >= _FILE_BYTES:
            break
    return entries
