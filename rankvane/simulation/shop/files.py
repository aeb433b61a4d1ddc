"""Read a shop's folder, which has `queries.jsonl` and `searches.jsonl`. Either may be gzipped."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
import numpy as np
from msgspec import Meta, Struct

from rankvane.contract.messages import MAX_CANDIDATES, Features, Id, Query
from rankvane.errors import CommandError
from rankvane.simulation.shop.world import Shop, ShopQuery, ShopSearch
from rankvane.tabular.tables import read_lines

SCORE_FEATURE = "score"


class _QueryLine(Struct):
    query: Query
    candidates: Annotated[list[Id], Meta(min_length=1, max_length=MAX_CANDIDATES)]
    attraction: list[Annotated[float, Meta(ge=0, le=1)]]
    scores: list[float] | None = None

    def __post_init__(self) -> None:
        if len(set(map(str, self.candidates))) < len(self.candidates):
            raise ValueError("`candidates` has an id twice")
        for name, values in ("attraction", self.attraction), ("scores", self.scores):
            if values is not None and len(values) != len(self.candidates):
                raise ValueError(f"`{name}` needs one number for each of the {len(self.candidates)} candidates")


class _SearchLine(Struct):
    query: Query
    wants: list[Id] = []


Line = TypeVar("Line", _QueryLine, _SearchLine)

_EXAMPLES = {
    _QueryLine: '{"query": "sofa", "candidates": ["a", "b"], "attraction": [0.1, 0.3], "scores": [2.5, 1.9]}',
    _SearchLine: '{"query": "sofa", "wants": ["b"]}',
}


def is_shop(folder: Path) -> bool:
    """Tell whether this folder has either of a shop's files."""
    return any(_find(folder, name) for name in ("queries", "searches"))


def read_shop(folder: Path, with_scores: bool = False) -> Shop:
    """Read a shop. `with_scores` makes the engine's score a feature of each candidate."""
    queries_file, searches_file = _require(folder, "queries"), _require(folder, "searches")
    queries, numbers = list[ShopQuery](), dict[str, int]()
    for where, line in _lines(queries_file, _QueryLine):
        if numbers.setdefault(line.query, len(queries)) < len(queries):
            raise CommandError(f"{where}: the query {line.query!r} has come before. Give each query one line.")
        if with_scores and line.scores is None:
            raise CommandError(f"{where}: there are no `scores`. Add them, or drop --scores.")
        features: list[Features] = [{SCORE_FEATURE: score} for score in line.scores or ()] if with_scores else []
        queries.append(ShopQuery(line.query, list(map(str, line.candidates)), np.array(line.attraction), features))
    searches = []
    for where, search in _lines(searches_file, _SearchLine):
        if (number := numbers.get(search.query)) is None:
            raise CommandError(f"{where}: the query {search.query!r} is not in {queries_file.name}. Add it there.")
        # The engine may have missed what a person wants.
        ids = queries[number].ids
        searches.append(ShopSearch(number, [ids.index(each) for each in map(str, search.wants) if each in ids]))
    return Shop(queries, searches)


def _find(folder: Path, name: str) -> Path | None:
    return next(filter(Path.is_file, (folder / f"{name}.jsonl", folder / f"{name}.jsonl.gz")), None)


def _require(folder: Path, name: str) -> Path:
    if file := _find(folder, name):
        return file
    raise CommandError(f"{folder} has no {name}.jsonl or {name}.jsonl.gz. A shop has both queries and searches.")


def _lines(file: Path, kind: type[Line]) -> Iterator[tuple[str, Line]]:
    """Yield each line that is not blank, after the words with which an error says where it is."""
    decoder, advice, empty = msgspec.json.Decoder(kind), f"A line reads {_EXAMPLES[kind]}.", True
    for number, text in enumerate(read_lines(file), 1):
        if text.strip():
            where, empty = f"{file}, line {number}", False
            try:
                yield where, decoder.decode(text)
            except msgspec.DecodeError as error:
                raise CommandError(f"{where}: {error}. {advice}") from None
    if empty:
        raise CommandError(f"{file} is empty. {advice}")
