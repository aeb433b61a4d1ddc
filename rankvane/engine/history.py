"""Take in requests to erase a person, and past searches to count."""

import re

from rankvane.contract.history import ForgetReport, ForgetRequest, ImportAnswer, Imported, ImportRequest
from rankvane.engine.erasing import latest_time_ms
from rankvane.engine.keyring import Keyring, normal_query
from rankvane.engine.reports import find_surface
from rankvane.errors import Refusal, invalid
from rankvane.store.archive.registry import drop_archive, read_archives
from rankvane.store.books import read_books
from rankvane.store.deployment import load_deployment
from rankvane.store.erasures import (
    Erasure,
    add_erasure,
    fingerprint,
    is_erasure,
    read_purged,
    read_secrets,
)
from rankvane.store.link import Link
from rankvane.store.orders import leave_import
from rankvane.store.records import EntryId


def forget_person(link: Link, request: ForgetRequest) -> ForgetReport:
    secrets = list(read_secrets(link))
    keyrings, field = [Keyring(each, "") for each in secrets], "session" if request.user in (None, "") else "user"
    hashes = [each.user_hash(request.user) or each.session_hash(request.session) for each in keyrings]
    erasure = Erasure(field, latest_time_ms(link), hashes, list(map(fingerprint, secrets)))
    return ForgetReport(str(add_erasure(link, erasure)), "pending")


def report_forgetting(link: Link, name: str) -> ForgetReport:
    if not (re.fullmatch(r"[0-9]{1,18}-[0-9]{1,18}", name) and is_erasure(link, wanted := EntryId.parse(name))):
        raise Refusal(404, "unknown_erasure", "`id`: POST /api/forget has not answered with this one")
    purged, behind = read_purged(link), [each for each in read_archives(link).values() if each.erased_to < wanted]
    if behind:
        failed = next((each.error for each in behind if each.begun_to >= wanted and each.error), None)
        waiting = {each.id: f"{each.location} on {each.host}" for each in behind if each.begun_to < wanted}
        return ForgetReport(name, "pending", waiting, failed if purged.until >= wanted else None)
    if purged.until >= wanted:
        return ForgetReport(name, "done", note=purged.note)
    units = [each for surface in load_deployment(link).surfaces.values() for each in surface.units]
    return ForgetReport(
        name, "archived" if min(read_books(link, each.name).erased_to for each in units) >= wanted else "pending"
    )


def abandon_archive(link: Link, name: str) -> None:
    """Stop waiting for an archive that no longer exists. If it does turn up again, it catches up."""
    if not drop_archive(link, name):
        raise Refusal(404, "unknown_archive", f"there is no archive {name!r}")


def import_searches(link: Link, request: ImportRequest) -> ImportAnswer:
    deployment = load_deployment(link)
    surface = find_surface(deployment, request.surface, lanes=False)
    if unknown := {kind for each in request.searches for kind in each.rewards} - surface.settings.rewards.keys():
        raise invalid(f"`rewards`: {min(unknown)!r} is not in the surface's `rewards`")
    key_of = Keyring(deployment.secret, surface.name).query_key
    order = Imported([(key_of(normal_query(each.query)), each) for each in request.searches])
    # Without prefixes, the part is known whole or not at all.
    ids = [*request.prefix_ids, request.id] if request.prefix_ids else [request.id] * len(request.searches)
    repeats = min(leave_import(link, shard, ids, order) for shard in surface.shards)
    return ImportAnswer("accepted" if repeats < len(ids) else "repeat", repeats)
