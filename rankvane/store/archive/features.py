"""An entry's features take the archive's form here: a table for each decision, or a list if it is mostly gaps."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import msgspec
import numpy as np
import pyarrow as pa

from rankvane.arrays import Flags, Floats
from rankvane.policies.rankers.pairwise import Pairwise
from rankvane.policies.rankers.sparse import SparseNumbers, from_rows, from_table
from rankvane.policies.rankers.table import Numbers, Rows, bounded, uniform_numbers
from rankvane.records.features import unpack_pages, unpack_traces
from rankvane.records.log import INTERLEAVED, Entry
from rankvane.store.archive.schema import SPARSE_FEATURE

# A table that is larger than both of these becomes a list.
_SMALL_CELLS, _CELLS_A_NUMBER = 1024, 4


class Archived(NamedTuple):
    """One decision's features, as `names` and `values` or as `sparse`."""

    names: list[str] | None = None
    values: Floats | None = None
    texts: bytes | None = None
    sparse: pa.StructArray | None = None


def archived_features(entry: Entry) -> tuple[list[Archived], bool]:
    """Return each decision's features, and whether what else it might have shown can be drawn again."""
    found, traces = [Archived()] * len(entry.decisions), unpack_traces(entry.traces)
    for trace in traces:
        for values, firsts, row in zip(trace.values, trace.firsts, trace.rows, strict=True):
            own = values[: entry.decisions[row].size] + firsts.astype(np.float32)
            found[row] = _of_table(Numbers(trace.names, own), own != 0)
    for place, (numbers, rows) in enumerate(unpack_pages(entry.features)):
        table = numbers or uniform_numbers(rows)
        archived = _of_table(table, ~np.isnan(table.values)) if table else _of_rows(rows)
        found[place] = archived._replace(texts=_texts(rows))
    mixed = bool(entry.trial and entry.trial.arm == INTERLEAVED)
    return found, not mixed and (not traces or (isinstance(entry.policy, Pairwise) and traces[0].explored))


def sparse_column(lists: Sequence[pa.StructArray | None]) -> pa.Array:
    ends = np.cumsum([0, *(len(each or ()) for each in lists)], dtype=np.int32)
    numbers = pa.concat_arrays([pa.array([], SPARSE_FEATURE), *filter(None, lists)])
    return pa.ListArray.from_arrays(ends, numbers, mask=pa.array([each is None for each in lists]))


def _of_table(table: Numbers, sent: Flags) -> Archived:
    if _is_sparse(sent.size, int(np.count_nonzero(sent))):
        return _listed(from_table(table, sent))
    return Archived(table.names, bounded(table.values.astype(float)).astype(np.float32).ravel())


def _of_rows(rows: Rows) -> Archived:
    numbers = from_rows(rows)
    if _is_sparse(len(rows) * len(numbers.names), len(numbers.values)):
        return _listed(numbers)
    return Archived(numbers.names, numbers.table(len(rows), numbers.names).astype(np.float32).ravel())


def _is_sparse(cells: int, numbers: int) -> bool:
    return cells > max(_SMALL_CELLS, _CELLS_A_NUMBER * numbers)


def _listed(numbers: SparseNumbers) -> Archived:
    names = pa.array(numbers.names, pa.string()).take(numbers.columns)
    fields = numbers.rows.astype(np.int16), names, numbers.values.astype(np.float32)
    return Archived(sparse=pa.StructArray.from_arrays(fields, fields=list(SPARSE_FEATURE)))


def _texts(rows: Rows) -> bytes | None:
    if str not in set(map(type, chain.from_iterable(row.values() for row in rows))):
        return None
    return msgspec.json.encode([{name: each for name, each in row.items() if isinstance(each, str)} for row in rows])
