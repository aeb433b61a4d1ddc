"""The numbers among candidates' features, as a list. It takes room only for those that are there."""

from collections.abc import Sequence
from itertools import chain, compress, repeat
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Flags, Floats, Ints
from rankvane.policies.rankers.table import Numbers, Rows, bounded


class SparseNumbers(NamedTuple):
    """A list of numbers, each with its candidate's row and its name's column. Rows never fall."""

    names: list[str]
    rows: Ints
    columns: Ints
    values: Floats

    def between(self, start: int, stop: int) -> "SparseNumbers":
        """Return the numbers of these rows, which are numbered from zero again."""
        own = slice(*self.rows.searchsorted([start, stop]))
        return SparseNumbers(self.names, self.rows[own] - start, self.columns[own], self.values[own])

    def columns_among(self, names: Sequence[str]) -> Ints:
        """Return the index of each number's name among these, or -1."""
        indexes = {name: at for at, name in enumerate(names)}
        return np.array([indexes.get(name, -1) for name in self.names], int)[self.columns]

    def table(self, height: int, names: Sequence[str]) -> Floats:
        """Return a dense table with a column for each of `names`, and zero for what is missing."""
        table = np.zeros((height, len(names) + 1))
        table[self.rows, self.columns_among(names)] = self.values
        return table[:, :-1]


def from_rows(rows: Rows) -> SparseNumbers:
    """List the numbers among candidates' features, without strings and nulls."""
    values = list(chain.from_iterable(row.values() for row in rows))
    numeric = list(map(isinstance, values, repeat((float, int))))
    names = list(compress(chain.from_iterable(rows), numeric))
    columns = {name: at for at, name in enumerate(dict.fromkeys(names))}
    return SparseNumbers(
        list(columns),
        np.arange(len(rows)).repeat(list(map(len, rows)))[np.array(numeric, bool)],
        np.fromiter(map(columns.__getitem__, names), int),
        bounded(np.fromiter(compress(values, numeric), float)),
    )


def from_table(table: Numbers, kept: Flags) -> SparseNumbers:
    rows, columns = kept.nonzero()
    return SparseNumbers(table.names, rows, columns, bounded(table.values[rows, columns]))
