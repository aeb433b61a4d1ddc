"""The later steps of an erasure, once every shard has redacted its log: the archives, then Redis's own files."""

import logging
import shutil
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from rankvane.core.hashing import Keyring
from rankvane.records.log import EntryId
from rankvane.records.surface import Surface
from rankvane.store.archive.erasure import ArchiveErasure
from rankvane.store.archive.files import Archive
from rankvane.store.archive.registry import (
    ArchiveRecord,
    mark_erased,
    put_archive,
    read_archives,
    read_marker,
    register,
)
from rankvane.store.config.deployment import DeploymentView
from rankvane.store.config.erasures import (
    Purged,
    erase_from_experiments,
    fingerprint,
    latest_erasure,
    mark_purged,
    read_erasures,
    read_purged,
    read_secrets,
)
from rankvane.store.redis.client import RedisClient
from rankvane.store.redis.connection import StoreUnavailable
from rankvane.store.redis.health import latest_time_ms
from rankvane.store.redis.purging import purge_files
from rankvane.store.state.leases import hold_erasing_lease
from rankvane.store.state.outbox import has_handovers_until
from rankvane.store.state.progress import START, ShardProgress, read_progress

log = logging.getLogger(__name__)

_LEASE_MS = 15_000
_RECHECK_S = 2


class Eraser:
    """Completes erasures. Each learner has one, and they share a lease, since two must not rewrite one file."""

    def __init__(
        self, client: RedisClient, learner: str, archives: Sequence[Archive], cut_files: Path | None = None
    ) -> None:
        """`archives` are where this learner writes, or may have written. `cut_files` has parts of Redis's files."""
        self._client, self._learner, self._archives, self._cut_files = client, learner, archives, cut_files
        self._view = DeploymentView(client)
        self._seen, self._due_at = START, 0.0

    def step(self) -> None:
        client, started = self._client, time.monotonic()
        latest = latest_erasure(client)
        if latest == self._seen and started < self._due_at:
            return
        partitions = [each for shard in self._view.latest().shards for each in shard.with_arms]
        archives = self._reachable_archives()
        behind = [(archive, record) for archive, record in archives if record.erased_to < latest]
        if behind or read_purged(client).until < latest:
            progress = {each.name: read_progress(client, each.name) for each in partitions}
            redacted = min(each.erased_to for each in progress.values())
            if not hold_erasing_lease(client, self._learner, _LEASE_MS):
                return
            try:
                for archive, record in behind:
                    self._erase_archive(archive, record, redacted)
                if not self._purge(partitions, progress, redacted) or redacted < latest:
                    return
            finally:
                hold_erasing_lease(client, self._learner, 0)
        # A long pass that keeps failing must leave the disk to others.
        self._seen, self._due_at = latest, time.monotonic() + _RECHECK_S + 10 * (time.monotonic() - started)

    def _reachable_archives(self) -> list[tuple[Archive, ArchiveRecord]]:
        """Return this learner's archives, and any other of the deployment's on this machine."""
        client, own = self._client, {each.root: each for each in self._archives}
        known, found = read_archives(client).values(), {}
        others = {each.location for each in known if each.location.startswith("/")} - own.keys()
        for archive in *own.values(), *map(Archive, others):
            with suppress(OSError):
                if archive.root in own or getattr(read_marker(archive), "id", None) in {each.id for each in known}:
                    found[archive.root] = archive, register(client, archive)
        return [(archive, record) for archive, record in found.values() if record]

    def _erase_archive(self, archive: Archive, record: ArchiveRecord, until: EntryId) -> None:
        client = self._client
        if not (erasures := read_erasures(client, record.erased_to, until)):
            return
        covered = erasures[-1].secrets
        secrets = [each for each in read_secrets(client) if not covered or fingerprint(each) in covered]
        people: defaultdict[str, dict[str, int]] = defaultdict(dict)
        for each in erasures:
            people[each.field] |= dict.fromkeys(map(bytes.hex, each.hashes), each.time_ms)

        def is_signed(writer: str, decision_id: str) -> bool:
            return any(Keyring(secret, writer).address_of(decision_id) for secret in secrets)

        if read_archives(client).get(record.id, record).begun_to < until:
            put_archive(client, replace(record, begun_to=until))
        erasure = ArchiveErasure(archive, people, latest_time_ms(client), is_signed)
        try:
            erasure.run(self._renew)
            if not erasure.faults:
                mark_erased(client, archive, replace(record, erased_to=until))
        except OSError as error:
            erasure.faults.append(str(error))
        if erasure.rows or not erasure.faults:
            log.info("Erased %d decisions from the archive at %s", erasure.rows, archive.root)
        if erasure.faults:
            more = f" ({len(erasure.faults)} files in all)" * (len(erasure.faults) > 1)
            put_archive(client, replace(record, error=erasure.faults[0][:500] + more, begun_to=until))

    def _purge(self, partitions: Sequence[Surface], progress: Mapping[str, ShardProgress], until: EntryId) -> bool:
        """Finish the erasures in Redis. Return False while a handover from before the redaction still waits."""
        client = self._client
        if not (erasures := read_erasures(client, read_purged(client).until, until)):
            return True
        if any(has_handovers_until(client, name, each.erased_outbox) for name, each in progress.items()):
            return False
        for partition in partitions:
            erase_from_experiments(client, partition, erasures)
        if self._cut_files and self._cut_files.exists():
            shutil.rmtree(self._cut_files)
        mark_purged(client, Purged(until, purge_files(client, self._renew)))
        return True

    def _renew(self, pause_s: float = 0) -> None:
        time.sleep(pause_s)
        if not hold_erasing_lease(self._client, self._learner, _LEASE_MS):
            raise StoreUnavailable("another learner has taken the erasure over")
