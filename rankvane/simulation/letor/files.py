"""Read judged queries in the LETOR or SVMlight format: `grade qid:1 1:0.5 2:3 # comment` on each line."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Floats, Ints
from rankvane.contract.messages import MAX_CANDIDATES
from rankvane.errors import CommandError
from rankvane.policies.rankers.table import MAX_FEATURES
from rankvane.tabular.tables import read_lines


class JudgedQuery(NamedTuple):
    """One query's documents, one a row, with their grades of relevance."""

    features: Floats
    grades: Ints


class Judged(NamedTuple):
    """The queries of one file."""

    names: list[str]
    """Of the features. One that a line leaves out is zero, as the format has it."""
    queries: list[JudgedQuery]


def is_letor(path: Path) -> bool:
    lines = (line.partition("#")[0] for line in read_lines(path))
    return path.is_dir() or "qid:" in next(filter(str.strip, lines), "").lower()


def read_letor(files: Sequence[Path]) -> list[Judged]:
    """Read the files, and give them all the same features."""
    columns: dict[str, int] = {}
    parsed = [_parse(file, columns) for file in files]
    return [Judged(list(columns), [_query(rows, len(columns)) for rows in queries]) for queries in parsed]


Row = tuple[int, list[int], Floats]


def _parse(file: Path, columns: dict[str, int]) -> list[list[Row]]:
    queries: dict[str, list[Row]] = {}
    for number, line in enumerate(read_lines(file), 1):
        words = line.partition("#")[0].split()
        if not words:
            continue
        try:
            query = queries.setdefault(_query_of(words), [])
            query.append(_row(words, columns))
            if len(query) > MAX_CANDIDATES:
                raise ValueError(f"its query has more than {MAX_CANDIDATES:,} documents, which is the limit")
        except ValueError as error:
            raise CommandError(f"{file}, line {number}: {error}. A line reads `2 qid:7 1:0.5 2:31`.") from None
    if not queries:
        raise CommandError(f"{file} has no documents.")
    return list(queries.values())


def _query_of(words: list[str]) -> str:
    if len(words) < 2 or not words[1].lower().startswith("qid:"):
        raise ValueError("there is no `qid:` after the grade")
    return words[1][4:]


def _row(words: list[str], columns: dict[str, int]) -> Row:
    grade = float(words[0])
    if not (math.isfinite(grade) and grade.is_integer() and grade <= 30):
        raise ValueError(f"the grade {words[0]} is not a whole number up to 30")
    pairs = [word.rpartition(":") for word in words[2:] if not word.upper().endswith(":NULL")]
    if not all(name for name, _, _ in pairs):
        raise ValueError("a feature is not `name:value`")
    values = np.array([float(value) for _, _, value in pairs])
    if not np.isfinite(values).all():
        raise ValueError("a feature is not a finite number")
    at = [columns.setdefault(name, len(columns)) for name, _, _ in pairs]
    if len(columns) > MAX_FEATURES:
        raise ValueError(f"there are more than {MAX_FEATURES} features, which is the limit")
    # LETOR marks an unjudged document with -1.
    return max(int(grade), 0), at, values


def _query(rows: list[Row], width: int) -> JudgedQuery:
    features = np.zeros((len(rows), width))
    for row, (_, at, values) in zip(features, rows, strict=True):
        row[at] = values
    return JudgedQuery(features, np.array([grade for grade, _, _ in rows]))
