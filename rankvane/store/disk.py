"""How a disk's free room is shared between the archive and Redis's files."""

import shutil
from typing import NamedTuple


class Disk(NamedTuple):
    """The size of a disk and its free room, in bytes."""

    total: int
    free: int

    @classmethod
    def of(cls, folder: str) -> "Disk":
        usage = shutil.disk_usage(folder)
        return cls(usage.total, usage.free)

    def room_for_archive(self, redis_bytes: int) -> int:
        """Return what is free beyond the reserve, in which Redis's append-only file can double and be rewritten."""
        return self.free - min(1 << 30, self.total // 4) - 2 * redis_bytes

    def has_room_for_redis(self, redis_bytes: int) -> bool:
        """Say whether Redis could still rewrite its append-only file, its only way to free any room."""
        return self.free > min(128 << 20, self.total // 32) + redis_bytes
