"""Split a query's counters at a restart, and put them together again."""

import numpy as np

from rankvane.arrays import Keys, locate
from rankvane.policies.counters.table import Table

_COUNTS = "impressions", "clicks", "gain", "shown", "clicked", "events"


def rekeyed(table: Table, keys: Keys) -> Table:
    """Return the table with its queries under other keys."""
    queries, documents = table.queries.copy(), table.documents.copy()
    documents["key"] ^= (queries["key"] ^ keys)[table.owners()]
    queries["key"] = keys
    return Table(queries, documents, table.names)


def since(table: Table, earlier: Table) -> Table:
    """Return what has been counted in `table` since it was `earlier`."""
    documents = table.documents.copy()
    rows = locate(earlier.documents["key"], documents["key"])
    known = rows >= 0
    for column in _COUNTS:
        counts = documents[column][known]
        documents[column][known] = counts - np.minimum(counts, earlier.documents[column][rows[known]])
    return Table(table.queries.copy(), documents, table.names)


def emptied(table: Table) -> Table:
    """Return the table's queries without their documents."""
    queries = table.queries.copy()
    queries["documents"] = 0
    return Table(queries, table.documents[:0], [])


def together(table: Table, earlier: Table) -> Table:
    """Return the sum of two tables that have the same queries, under the same keys."""
    documents = table.documents.copy()
    rows = locate(documents["key"], earlier.documents["key"])
    old, only_earlier = earlier.documents[rows >= 0], np.flatnonzero(rows < 0)
    rows = rows[rows >= 0]
    ours, theirs = documents["clicker"][rows], old["clicker"]
    shared = np.where((old["clicks"] == 0)[:, None] | (ours == theirs), ours, 0)
    documents["clicker"][rows] = np.where((documents["clicks"][rows] == 0)[:, None], theirs, shared)
    for column in _COUNTS:
        documents[column][rows] += old[column]

    owners = np.concatenate([table.owners(), earlier.owners()[only_earlier]])
    names = table.names + [earlier.names[row] for row in only_earlier.tolist()]
    order, queries = owners.argsort(kind="stable"), table.queries.copy()
    queries["documents"] = np.bincount(owners, minlength=len(queries))
    documents = np.concatenate([documents, earlier.documents[only_earlier]])
    return Table(queries, documents[order], [names[row] for row in order.tolist()])
