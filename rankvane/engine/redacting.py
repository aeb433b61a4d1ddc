"""The first step of an erasure: each shard takes the person out of its log, so nothing of theirs is archived anew."""

from contextlib import suppress
from itertools import compress
from operator import not_

from msgspec.structs import replace

from rankvane.engine.keyring import Keyring
from rankvane.store.archive.cursor import ArchiveCommit
from rankvane.store.archive.files import Archive
from rankvane.store.archive.registry import register
from rankvane.store.books import START, Books, read_books
from rankvane.store.counters import are_common, read_queries
from rankvane.store.entries import SET_ASIDE, LogReader
from rankvane.store.erasures import read_erasures
from rankvane.store.events import read_events, read_history
from rankvane.store.link import Link
from rankvane.store.outbox import last_handover
from rankvane.store.records import EntryId, unpack_entry
from rankvane.store.redaction import RedactionCommit, erase_credit, redact
from rankvane.store.spotlight import read_busiest
from rankvane.store.surface import Surface


def redact_shard(
    reader: LogReader, books: Books, surface: Surface, secret: bytes, until: EntryId, archive: Archive | None
) -> bool:
    """Carry out the erasures up to `until`. Returns whether they were committed."""
    link, commit = reader.link, RedactionCommit(reader, books)
    erasures = read_erasures(link, books.erased_to, until)
    people = {person: books.clock.last_at(each.time_ms) for each in erasures for person in each.hashes}
    for logged, packed, _ in reader.read_packed(reader.entries(START, max(people.values(), default=0))):
        decisions = unpack_entry(packed or b"").decisions if packed != SET_ASIDE else []
        if places := {
            place
            for place, each in enumerate(decisions)
            if logged.id.ms <= max(people.get(each.user, 0), people.get(each.session, 0))
        }:
            for entry_id, entry in reader.read_entries([logged], [logged.id]):
                redact(entry, places)
                commit.rewrite_entry(entry_id, entry)
    _drop_rare_texts(link, surface, Keyring(secret, surface.name), commit)
    if not commit.finish():
        return False
    books = read_books(link, surface.name)
    if surface.experiments and surface.conversion_window_ms:
        erase_credit(reader, books, people)
    if archive:
        with suppress(OSError):  # Then it has not been written either.
            register(link, archive)
    return ArchiveCommit(reader, books).erased(until, last_handover(link, surface.name))


def _drop_rare_texts(link: Link, surface: Surface, keyring: Keyring, commit: RedactionCommit) -> None:
    """State from formats 1 and 2 may have the text of a query that only this person searched."""

    def common(keys: list[int]) -> list[bool]:
        return are_common(read_queries(link, surface.keys, keys))

    busiest = [] if surface.keys.inherited else list(read_busiest(link, surface.name, 0))
    commit.drop_busiest(list(compress(busiest, map(not_, common(list(map(keyring.query_key, busiest)))))))
    if history := read_history(link, surface.name):
        watchlist = history.watchlist
        if not all(kept := common(watchlist.rows["key"].tolist())) or watchlist.rising:
            watchlist.keep(kept)
            watchlist.rising = {}
            commit.rewrite_history(history)
    events = [each for each in read_events(link, [surface]) if each.query and each.cause != "operator"]
    for event, stored in zip(events, read_queries(link, surface.keys, [each.key for each in events]), strict=True):
        if stored and not all(are_common([stored])):
            commit.rewrite_event(replace(event, query=""))
