"""Move queries' counters to other keys, and add them up."""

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
