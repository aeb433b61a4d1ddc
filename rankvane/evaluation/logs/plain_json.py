"""Read JSON Lines: one search a line, or one shown document a line with the columns of a plain CSV."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import msgspec
import pyarrow as pa

from rankvane.contract.messages import MAX_CANDIDATES, Candidate, Candidates, Count, Id
from rankvane.evaluation.logs.impressions import find_columns, read_impressions
from rankvane.evaluation.logs.searches import Search, json_lines, read_searches
from rankvane.evaluation.slates import Log

Propensity = Annotated[float, msgspec.Meta(gt=0, le=1)]


class _Line(msgspec.Struct):
    results: Annotated[list[Id], msgspec.Meta(max_length=MAX_CANDIDATES)]
    candidates: Candidates[Id | Candidate] | None = None
    query: str | None = None
    user: Id | None = None
    session: Id | None = None
    offset: Count = 0
    clicks: list[Id] | None = None
    rewards: dict[str, dict[str, float]] | None = None
    propensities: list[Propensity] | None = None


def read_slates(file: Path) -> Log:
    """Read a file with one search on each line."""
    ordered = all(json_lines(file, _Line, lambda line: line.candidates is not None))
    return read_searches(file, lambda: json_lines(file, _Line, _search), ordered)


def _search(line: _Line) -> Search | None:
    # A result that is listed twice counts where it is first seen.
    places: dict[str, int] = {}
    for at, name in enumerate(line.results):
        places.setdefault(str(name), at)
    results = list(places)
    sent = [each if isinstance(each, Candidate) else Candidate(each) for each in line.candidates or line.results]
    by_id = {str(each.id): each.features or {} for each in sent}
    columns = {name: at for at, name in enumerate(by_id)}
    rewards = (line.rewards or {}) | ({"click": dict.fromkeys(map(str, line.clicks), 1.0)} if line.clicks else {})
    if not columns.keys() >= set(results):
        raise ValueError("`results` has an id that is not in `candidates`")
    if stray := {name for each in rewards.values() for name in each} - set(results):
        raise ValueError(f"{min(stray)!r} has a click or a reward, but is not in `results`")
    if line.propensities is not None and len(line.propensities) != len(line.results):
        raise ValueError("`propensities` needs one number for each of `results`")
    search = Search(
        line.query or "",
        list(columns),
        [columns[name] for name in results],
        [line.offset + at for at in places.values()],
        {kind: [amounts.get(name, 0) for name in results] for kind, amounts in rewards.items()},
        line.propensities and [line.propensities[at] for at in places.values()],
        next((str(each) for each in (line.user, line.session) if each is not None), ""),
        line.offset,
        list(by_id.values()),
    )
    return search if results else None


def read_rows(file: Path, metrics: list[str]) -> Log:
    """Read a file with one shown document on each line."""

    def rows() -> Iterator[dict[str, Any]]:
        return json_lines(file, dict[str, Any], lambda row: row)

    names = list({name: None for row in rows() for name in row})
    columns = {key: names[at] for key, at in find_columns(file, names, metrics).items()}

    def chunks() -> Iterator[pa.Table]:
        reading = rows()
        while some := list(islice(reading, 50_000)):
            cells = {key: [row.get(name) for row in some] for key, name in columns.items()}
            yield pa.table({key: ["" if each is None else str(each) for each in own] for key, own in cells.items()})

    return read_impressions(file, chunks, list(columns))
