"""The stored form of a query's counters: its QUERY record, its DOCUMENT records, then the documents' ids.

The DOCUMENT records are stored byte by byte: every first byte, then every second one. Like bytes then lie
together, and compress a sixth smaller. One byte with the layout's number goes before the compressed whole.
"""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from rankvane.models.state import QUERIES, State
from rankvane.policies.counters.table import DOCUMENT, QUERY, Table, is_common
from rankvane.records.log import encode, unpack_ids
from rankvane.records.packing import codec, plain_size

_COUNT_AT = slice(8, 10)
_UNKNOWN_QUERY = np.array([(0, 0, 0, 0, 1, *[0] * (len(QUERY.descr) - 5))], QUERY).tobytes()
_LAYOUT = b"\3"
# Formats 1 and 2 have no such byte, and their records end here.
_EARLIER_QUERY_BYTES, _EARLIER_DOCUMENT_BYTES = 72, 152
_NO_NAMES = encode([])

Parts = tuple[bytes, bytes, bytes]


def searches_of(packed: bytes | None) -> float:
    """Return the weighted searches of a stored query."""
    return float(np.frombuffer(split_query(packed)[0], QUERY)["searches"][0])


def are_common(stored: Sequence[bytes | None]) -> list[bool]:
    """Say which of these stored queries enough people have searched."""
    common: list[bool] = is_common(np.frombuffer(b"".join([split_query(each)[0] for each in stored]), QUERY)).tolist()
    return common


def unpacked_size(packed: bytes) -> int:
    """Return how many bytes a stored query takes once it is unpacked."""
    return plain_size(packed.removeprefix(_LAYOUT))


def split_query(packed: bytes | None) -> Parts:
    """Return a query's record, its documents' and their ids, as bytes. None stands for a query never seen."""
    if packed is None:
        return _UNKNOWN_QUERY, b"", _NO_NAMES
    plain = codec.decompress(packed[1:]) if packed[:1] == _LAYOUT else _widened(codec.decompress(packed))
    count = int.from_bytes(plain[_COUNT_AT], "little")
    documents = np.ndarray((count, DOCUMENT.itemsize), np.uint8, plain, QUERY.itemsize, (1, count)).tobytes()
    return plain[: QUERY.itemsize], documents, plain[QUERY.itemsize + len(documents) :]


def _widened(plain: bytes) -> bytes:
    """Give counters of formats 1 and 2 the later fields, as zeros."""
    count = int.from_bytes(plain[_COUNT_AT], "little")
    end = _EARLIER_QUERY_BYTES + count * _EARLIER_DOCUMENT_BYTES
    query, documents = plain[:_EARLIER_QUERY_BYTES], plain[_EARLIER_QUERY_BYTES:end]
    return query.ljust(QUERY.itemsize, b"\0") + documents.ljust(count * DOCUMENT.itemsize, b"\0") + plain[end:]


def unpack_table(stored: Sequence[bytes | None]) -> Table:
    """Decode stored queries into one table."""
    parts = [split_query(packed) for packed in stored]
    return Table(
        np.frombuffer(bytearray().join([part[0] for part in parts]), QUERY),
        np.frombuffer(bytearray().join([part[1] for part in parts]), DOCUMENT),
        [name for part in parts for name in unpack_ids(part[2])],
    )


def pack_table(table: Table) -> list[bytes]:
    """Encode each query of a table for storing."""
    queries, documents = table.queries.tobytes(), table.documents.view(np.uint8).reshape(-1, DOCUMENT.itemsize)
    query_size = QUERY.itemsize
    packed, start = [], 0
    for index, end in enumerate(table.queries["documents"].cumsum().tolist()):
        query = queries[index * query_size : (index + 1) * query_size]
        rows = documents[start:end].tobytes("F")
        packed.append(_LAYOUT + codec.compress(query + rows + encode(table.names[start:end])))
        start = end
    return packed


def read_table(state: State, keys: Sequence[int]) -> Table:
    """Read some queries' counters. One that was never seen gets empty ones."""
    table = unpack_table(state.get(QUERIES, keys))
    table.queries["key"] = keys
    return table


def put_table(state: State, table: Table) -> None:
    """Store every query of a table."""
    state.put(QUERIES, dict(zip(table.queries["key"].tolist(), pack_table(table), strict=True)))


def put_counted(state: State, table: Table) -> None:
    """Store counters after traffic. A late reward does not bring back a query that retention has dropped."""
    queries = table.queries
    searched = (queries["searches"] > 0) | (queries["documents"] > 0)
    # Searches weigh nothing while no clicks arrive, but they still show that a query recurs.
    once = (np.maximum(queries["searches"], queries["people"] + queries["anonymous"]) < 2) & (queries["restarts"] == 0)
    packed = compress(zip(queries["key"].tolist(), pack_table(table), strict=True), searched.tolist())
    state.put(QUERIES, dict(packed), set(queries["key"][once].tolist()))
