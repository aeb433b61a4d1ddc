"""The numbers among the candidates' features, as one array."""

import struct
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice, starmap
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from rankvane.arrays import Floats

MAX_FEATURES = 512
_LARGEST = 1e30

Rows = Sequence[Mapping[str, Any]]


class Numbers(NamedTuple):
    """One search's numeric features, with a row for each candidate. NaN stands for one that is missing."""

    names: list[str]
    values: Floats


class FeatureTable(NamedTuple):
    """The numeric features of a batch of searches."""

    names: list[str]
    values: Floats
    """By search, candidate and name. What is missing is zero, as in Solr and OpenSearch."""


def tabulate(pages: Sequence[Rows | Numbers], width: int, wanted: Sequence[str] = ()) -> FeatureTable:
    """Put all pages' numbers in one table. Where there are too many names, the `wanted` ones come first."""
    own = [rows if isinstance(rows, Numbers) else uniform_numbers(rows) or _ragged(rows, wanted) for rows in pages]
    names = own[0][0]
    if all(each == names and len(rows) == width for each, rows in own):
        return FeatureTable(names, bounded(np.array([rows for _, rows in own])))
    columns = _columns(list(chain.from_iterable(names for names, _ in own)), wanted)
    values = np.zeros((len(pages), width, len(columns) + 1))
    for page, (names, rows) in zip(values, own, strict=True):
        page[: len(rows), [columns.get(name, -1) for name in names]] = rows
    return FeatureTable(list(columns), bounded(values[..., :-1]))


def bounded(values: Floats) -> Floats:
    """Return the values clipped to a safe range. NaN becomes zero, in `values` too."""
    values[np.isnan(values)] = 0
    return values.clip(-_LARGEST, _LARGEST)


def uniform_numbers(rows: Rows) -> Numbers | None:
    """Return a table quickly if all rows have the same numbers, as they nearly always do, or else None."""
    names = list(rows[0]) if rows else []
    if len(names) > 1 and set(map(len, rows)) == {len(names)}:
        numbers = starmap(struct.Struct(f"{len(names)}d").pack, map(itemgetter(*names), rows))
        with suppress(KeyError, struct.error):
            return Numbers(names, np.ndarray((len(rows), len(names)), float, b"".join(numbers)))
    return None


def _ragged(rows: Rows, wanted: Sequence[str]) -> Numbers:
    numbers = [{name: value for name, value in row.items() if isinstance(value, float | int)} for row in rows]
    columns = _columns(list(chain.from_iterable(numbers)), wanted)
    values = np.zeros((len(rows), len(columns) + 1))
    at = [columns.get(name, -1) for name in chain.from_iterable(numbers)]
    flat = list(chain.from_iterable(map(dict.values, numbers)))
    values[np.arange(len(rows)).repeat(list(map(len, numbers))), at] = flat
    return Numbers(list(columns), values[:, :-1])


def _columns(names: list[str], wanted: Sequence[str]) -> dict[str, int]:
    distinct = dict.fromkeys(names)
    if len(distinct) > MAX_FEATURES:
        distinct = dict.fromkeys([name for name in wanted if name in distinct]) | distinct
    return {name: at for at, name in enumerate(islice(distinct, MAX_FEATURES))}
