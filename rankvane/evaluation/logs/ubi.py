"""Read OpenSearch's User Behavior Insights: queries and events, as a bulk file or as search hits."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from rankvane.contract.messages import MAX_CANDIDATES
from rankvane.evaluation.logs.searches import Search, json_lines, read_searches
from rankvane.evaluation.slates import Log

_FIRST_PAGE = 10


class _Object(msgspec.Struct):
    object_id: str | int | None = None


class _Position(msgspec.Struct):
    ordinal: int | None = None


class _Attributes(msgspec.Struct):
    object: _Object | None = None
    position: _Position | None = None


class _Record(msgspec.Struct):
    query_id: str | int | None = None
    client_id: str | int | None = None
    user_query: str | None = None
    action_name: str | None = None
    query_response_hit_ids: list[str | int] | None = None
    query_response_object_ids: list[str | int] | None = None
    event_attributes: _Attributes | None = None
    source: "_Record | None" = msgspec.field(default=None, name="_source")


@dataclass
class _Joined:
    query: str | None = None
    person: str = ""
    hits: list[str] = field(default_factory=list)
    ordinals: dict[str, int] = field(default_factory=dict)
    actions: set[tuple[str, str]] = field(default_factory=set)


def read_ubi(file: Path) -> Log:
    """Join the file's queries and events by their query id, and make a log of them."""
    joined: defaultdict[str, _Joined] = defaultdict(_Joined)
    for record in json_lines(file, _Record, lambda record: record.source or record):
        if record.query_id is not None:
            _join(joined[str(record.query_id)], record)

    log = read_searches(file, lambda: filter(None, map(_search, joined.values())))
    if left_out := len(joined) - log.rows:
        log.notes.append(
            f"{left_out:,} query ids have no query text, or neither impressions nor hits, and are left out."
        )
    return log


def _join(search: _Joined, record: _Record) -> None:
    if record.user_query is not None and (search.query is None or not record.action_name):
        search.query = record.user_query
    search.person = search.person or str(record.client_id or "")
    search.hits = list(map(str, record.query_response_hit_ids or record.query_response_object_ids or search.hits))
    attributes = record.event_attributes
    if record.action_name and attributes and attributes.object and attributes.object.object_id is not None:
        name, ordinal = str(attributes.object.object_id), (attributes.position or _Position()).ordinal
        if record.action_name != "impression":
            search.actions.add((record.action_name, name))
        elif ordinal is not None and 0 <= ordinal < MAX_CANDIDATES:
            search.ordinals.setdefault(name, ordinal)


def _search(joined: _Joined) -> Search | None:
    """Build a search from its impressions, or else from the first ten hits or down to the last acted on."""
    # Some frontends count from 0 and some from 1.
    first = min(1, *joined.ordinals.values(), 1)
    positions = {name: ordinal - first for name, ordinal in sorted(joined.ordinals.items(), key=lambda each: each[1])}
    if not positions:
        hits, acted = list(dict.fromkeys(joined.hits))[:MAX_CANDIDATES], {name for _, name in joined.actions}
        depth = max([_FIRST_PAGE, *(at + 1 for at, name in enumerate(hits) if name in acted)])
        positions = {name: at for at, name in enumerate(hits[:depth])}
    if joined.query is None or not positions:
        return None
    kinds = sorted({kind for kind, name in joined.actions if name in positions})
    rewards = {kind: [float((kind, name) in joined.actions) for name in positions] for kind in kinds}
    shown = list(range(len(positions)))
    return Search(joined.query, list(positions), shown, list(positions.values()), rewards, None, joined.person)
