"""Measure the archive, say when it will fill its disk, and keep it within a limit that the operator has set."""

import math
import time
from collections.abc import Sequence

from pyarrow import fs

from rankvane.learner.jobs.archiver import ArchiveOptions
from rankvane.store.archive.files import TABLES, Archive, day_folder
from rankvane.store.archive.registry import Usage, put_usage, read_marker
from rankvane.store.redis.client import RedisClient, now_ms
from rankvane.store.redis.health import read_all_health

_DAY_MS = 86_400_000
_LEAST_PAUSE_S, _PAUSE_PER_WORK = 2, 100
# A pace is not judged on less time than this.
_LEAST_SPAN_MS = 60_000


class ArchiveMonitor:
    """Reports the archive's size now and then, and deletes its oldest files when it is over its limit."""

    def __init__(self, client: RedisClient, options: ArchiveOptions) -> None:
        self._client, self._options = client, options
        self._due_at = self._reported_at = 0.0
        self._reported: tuple[int, float | None] | None = None

    def step(self) -> None:
        archive, started = self._options.archive, time.monotonic()
        if not archive or started < self._due_at:
            return
        self._due_at = started + _LEAST_PAUSE_S
        files = sorted((each for table in TABLES for each in archive.listing(table)), key=_age_order)
        size = sum(each.size for each in files)
        daily = _daily_bytes(files, round(time.time() * 1000))
        for oldest in files if self._options.max_bytes else ():
            if size <= (self._options.max_bytes or 0):
                break
            archive.delete(oldest.path)
            size -= oldest.size
        self._due_at += _PAUSE_PER_WORK * (time.monotonic() - started)
        days = self._days_until_full(archive, size, daily)
        if ((size, days) != self._reported or started > self._reported_at + 600) and (marker := read_marker(archive)):
            put_usage(self._client, marker.id, Usage(now_ms(self._client), size, days))
            self._reported, self._reported_at = (size, days), started

    def _days_until_full(self, archive: Archive, size: int, daily: float) -> float | None:
        if not (disk := archive.disk()):
            return None
        redis_bytes = sum(each.used_bytes for each in read_all_health(self._client).values() if each.disk)
        budget = disk.room_for_archive(redis_bytes)
        # The oldest day stays until all of it has expired.
        final_size = min(daily * (self._options.days + 1), self._options.max_bytes or math.inf)
        return 0 if budget <= 0 else float(f"{budget / daily:.2g}") if final_size - size > budget else None


def _age_order(file: fs.FileInfo) -> tuple[str, str]:
    """Return a file's day, then its name, which starts with a time."""
    *_, day, name = file.path.split("/")
    return day, name


def _daily_bytes(files: Sequence[fs.FileInfo], now_ms: int) -> float:
    """Return how many bytes a day the archive has grown by, today and yesterday."""
    yesterday_ms = (now_ms // _DAY_MS - 1) * _DAY_MS
    recent = [each for each in files if _age_order(each)[0] >= day_folder(yesterday_ms)]
    begun_ms = min((each.mtime_ns // 10**6 for each in recent), default=0) if len(recent) == len(files) else 0
    span_ms = max(now_ms - max(begun_ms, yesterday_ms), _LEAST_SPAN_MS)
    return float(sum(each.size for each in recent) * _DAY_MS / span_ms)
