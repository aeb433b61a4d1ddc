"""How far each segment of a query differs from the rest of it.

A segment's rate for a document is the other segments' times a gamma factor. That factor's variance is the
segment's divergence. At zero, segmenting changes nothing; when it is large, the segment learns by itself.
"""

import numpy as np
import scipy

from rankvane.arrays import Floats, locate
from rankvane.policies.counters.posterior import exposure_of, stored_attraction
from rankvane.policies.counters.prior import Prior
from rankvane.policies.counters.table import Table

DIVERGENCES = np.array([0.001, 0.1, 0.5, 2.0])
FIRST_MIX = 0.85, 0.05, 0.05, 0.05
_LEAST_SHARE = 0.002
_MIX_MEMORY_SEARCHES = 500


def judge_segments(prior: Prior, table: Table, mix: Floats, searches: int) -> Floats:
    """Set each segment's `level` to its divergence. Returns `mix`, how common each divergence is, updated."""
    queries, documents, owners = table.queries, table.documents, table.owners()
    rows = np.flatnonzero(queries["segment"][owners])
    parents = locate(documents["key"], documents["key"][rows] ^ queries["segment"][owners[rows]])
    rows, parents = rows[parents >= 0], parents[parents >= 0]
    exposure, clicks = exposure_of(prior, documents), documents["events"][:, 0].astype(float)
    rest = np.maximum(exposure[parents] - exposure[rows], 0), np.maximum(clicks[parents] - clicks[rows], 0)
    mean, shape = stored_attraction(prior, documents[parents], queries[["phase", "level"]][owners[parents]], rest)
    strength, expected, clicks = 1 / (1 / shape + DIVERGENCES[:, None]), mean * exposure[rows], clicks[rows]
    likelihoods = (
        scipy.special.gammaln(strength + clicks) - scipy.special.gammaln(strength) + strength * np.log(strength)
    )
    likelihoods -= (strength + clicks) * np.log(strength + expected)
    segments = queries["segment"] != 0
    totals = np.array([np.bincount(owners[rows], each, len(queries))[segments] for each in likelihoods])
    beliefs = scipy.special.softmax(totals.T + np.log(mix), axis=1)
    queries["level"][segments] = beliefs @ DIVERGENCES
    step = 1 - np.exp(-searches / _MIX_MEMORY_SEARCHES)
    updated: Floats = np.maximum(mix + step * (beliefs.mean(axis=0) - mix), _LEAST_SHARE)
    return updated
