"""The first step of an erasure: each shard takes the person out of its log, so nothing of theirs is archived anew."""

from contextlib import suppress
from itertools import compress
from operator import not_

from msgspec.structs import replace

from rankvane.core.hashing import Keyring
from rankvane.models.counters.codec import are_common
from rankvane.models.state import QUERIES
from rankvane.records.log import EntryId, unpack_entry
from rankvane.store.archive.cursor import ArchiveTransaction
from rankvane.store.archive.files import Archive
from rankvane.store.archive.registry import register
from rankvane.store.charts import read_busiest
from rankvane.store.config.erasures import read_erasures
from rankvane.store.log.reader import SET_ASIDE
from rankvane.store.log.redaction import RedactionTransaction, erase_credit, redact
from rankvane.store.state.events import read_events, read_history
from rankvane.store.state.models import RedisState
from rankvane.store.state.outbox import last_handover
from rankvane.store.state.progress import START, ShardProgress, read_progress
from rankvane.store.state.reader import ShardReader


def redact_shard(
    reader: ShardReader, progress: ShardProgress, secret: bytes, until: EntryId, archive: Archive | None
) -> bool:
    """Carry out the erasures up to `until`. Return whether they were committed."""
    client, surface, transaction = reader.client, reader.surface, RedactionTransaction(reader, progress)
    erasures = read_erasures(client, progress.erased_to, until)
    people = {person: progress.clock.last_at(each.time_ms) for each in erasures for person in each.hashes}
    for logged, packed, _ in reader.read_packed(reader.entries(START, max(people.values(), default=0))):
        decisions = unpack_entry(packed or b"").decisions if packed != SET_ASIDE else []
        if places := {
            place
            for place, each in enumerate(decisions)
            if logged.id.ms <= max(people.get(each.user, 0), people.get(each.session, 0))
        }:
            for entry_id, entry in reader.read_entries([logged], [logged.id]):
                redact(entry, places)
                transaction.rewrite_entry(entry_id, entry)
    _drop_rare_texts(reader, Keyring(secret, surface.name), transaction)
    if not transaction.finish():
        return False
    progress = read_progress(client, surface.name)
    if surface.experiments and surface.conversion_window_ms:
        erase_credit(reader, progress, people)
    if archive:
        with suppress(OSError):  # Then it has not been written either.
            register(client, archive)
    return ArchiveTransaction(reader, progress).erased(until, last_handover(client, surface.name))


def _drop_rare_texts(reader: ShardReader, keyring: Keyring, transaction: RedactionTransaction) -> None:
    """State from formats 1 and 2 may have the text of a query that only this person searched."""
    client, surface, state = reader.client, reader.surface, RedisState(reader.client, reader.surface)

    def common(keys: list[int]) -> list[bool]:
        return are_common(state.get(QUERIES, keys))

    busiest = [] if surface.is_arm_state else list(read_busiest(client, surface.name, 0))
    transaction.drop_busiest(list(compress(busiest, map(not_, common(list(map(keyring.query_key, busiest)))))))
    if history := read_history(client, surface.name):
        watchlist = history.watchlist
        if not all(kept := common(watchlist.rows["key"].tolist())) or watchlist.rising:
            watchlist.keep(kept)
            watchlist.rising = {}
            transaction.rewrite_history(history)
    events = [each for each in read_events(client, [surface]) if each.query and each.cause != "operator"]
    for event, stored in zip(events, state.get(QUERIES, [each.key for each in events]), strict=True):
        if stored and not all(are_common([stored])):
            transaction.rewrite_event(replace(event, query=""))
