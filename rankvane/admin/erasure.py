"""Take in requests to erase a person, and say how far they have come."""

import re

from rankvane.contract.history import ForgetReport, ForgetRequest
from rankvane.core.hashing import Keyring
from rankvane.errors import ApiError
from rankvane.records.log import EntryId
from rankvane.store.archive.registry import drop_archive, read_archives
from rankvane.store.config.deployment import load_deployment
from rankvane.store.config.erasures import Erasure, add_erasure, fingerprint, is_erasure, read_purged, read_secrets
from rankvane.store.redis.client import RedisClient
from rankvane.store.redis.health import latest_time_ms
from rankvane.store.state.leases import is_erasing
from rankvane.store.state.progress import read_progress


def forget_person(client: RedisClient, request: ForgetRequest) -> ForgetReport:
    """Record a request to erase a user or a session. The learners carry it out."""
    secrets = list(read_secrets(client))
    keyrings, field = [Keyring(each, "") for each in secrets], "session" if request.user in (None, "") else "user"
    hashes = [each.user_hash(request.user) or each.session_hash(request.session) for each in keyrings]
    erasure = Erasure(field, latest_time_ms(client), hashes, list(map(fingerprint, secrets)))
    return ForgetReport(str(add_erasure(client, erasure)), "pending")


def report_forgetting(client: RedisClient, name: str) -> ForgetReport:
    """Report how far an erasure has come, in the archives and in Redis."""
    if not (re.fullmatch(r"[0-9]{1,18}-[0-9]{1,18}", name) and is_erasure(client, wanted := EntryId.parse(name))):
        raise ApiError("unknown_erasure", "`id`: POST /api/forget has not answered with this one")
    purged, behind = read_purged(client), [each for each in read_archives(client).values() if each.erased_to < wanted]
    if behind:
        failed = next((each.error for each in behind if each.begun_to >= wanted and each.error), None)
        at_work = is_erasing(client)
        unreached = [e for e in behind if e.begun_to < wanted and not (at_work and e.begun_to > e.erased_to)]
        waiting = {each.id: f"{each.location} on {each.host}" for each in unreached}
        return ForgetReport(name, "pending", waiting, failed if purged.until >= wanted else None)
    if purged.until >= wanted:
        return ForgetReport(name, "done", note=purged.note)
    partitions = [each for surface in load_deployment(client).surfaces.values() for each in surface.partitions]
    archived = all(read_progress(client, each.name).erased_to >= wanted for each in partitions)
    return ForgetReport(name, "archived" if archived else "pending")


def abandon_archive(client: RedisClient, name: str) -> None:
    """Stop waiting for an archive that no longer exists. If it does turn up again, it catches up."""
    if not drop_archive(client, name):
        raise ApiError("unknown_archive", f"there is no archive {name!r}")
