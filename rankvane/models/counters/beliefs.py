"""What the counters say about each candidate of a query's list."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Floats, Keys, Records, locate
from rankvane.models.counters.codec import Parts, split_query
from rankvane.models.counters.doubts import DOUBT_COLUMNS, set_doubts
from rankvane.models.counters.lists import document_keys, padded_log_values
from rankvane.models.sharing.priors import SharedPriors
from rankvane.models.state import QUERIES, State
from rankvane.policies.counters.posterior import Counts, estimate, exposure_of, stored_attraction
from rankvane.policies.counters.prior import Prior
from rankvane.policies.counters.rank_effect import rises
from rankvane.policies.counters.table import DOCUMENT, QUERY, SETTLED, is_witnessed
from rankvane.policies.counters.usual_list import view_keys
from rankvane.records.log import Decision

# These are those of an `Estimate`, and `gain` is exp3's.
_ESTIMATED = "mean", "stddev", "per_click", "prior_share"
BELIEF = np.dtype([("document", "<u8"), *[(name, "<f4") for name in (*_ESTIMATED, *DOUBT_COLUMNS, "gain")]])
_UNKNOWN_DOCUMENT = bytes(DOCUMENT.itemsize)
# More than the weight that one person's searches can add up to.
_SEGMENT_SEARCHES = 3
_RECORD_OVERHEAD_BYTES = 300


class Beliefs(NamedTuple):
    """About one listing. As bytes, those of a whole batch become an array in one step."""

    candidates: bytes
    """BELIEF records."""
    experience: float


class BeliefCache:
    """The beliefs about each listing, and the counters behind them, as they were first read."""

    def __init__(self, state: State, prior: Prior, weights: Sequence[float], shared: SharedPriors) -> None:
        self.prior, self.weights, self.shared = prior, weights, shared
        self.size = 0
        """In bytes, roughly."""
        self._state = state
        self._queries: dict[int, Parts] = {}
        self._beliefs: dict[Hashable, Beliefs] = {}

    def beliefs(self, decisions: Sequence[Decision]) -> list[Beliefs]:
        cached = self._beliefs
        keys: list[Hashable] = [(each.listing, *each.values) if each.values else each.listing for each in decisions]
        if missing := {key: each for key, each in zip(keys, decisions, strict=True) if key not in cached}:
            for (key, decision), beliefs in zip(missing.items(), self._believe(missing), strict=True):
                cached[key] = beliefs
                self.size += len(decision.listing.packed_ids) + 2 * len(beliefs.candidates) + _RECORD_OVERHEAD_BYTES
        return [cached[key] for key in keys]

    def counters(self, query_keys: set[int]) -> Mapping[int, Parts]:
        """Return the counters of at least these queries."""
        known = self._queries
        if missing := [key for key in query_keys if key not in known]:
            for key, stored in zip(missing, self._state.get(QUERIES, missing), strict=True):
                query, documents, _ = split_query(stored)
                known[key] = query, documents, b""
                self.size += len(documents) + _RECORD_OVERHEAD_BYTES
        return known

    def _believe(self, named: Mapping[Hashable, Decision]) -> list[Beliefs]:
        prior, decisions = self.prior, list(named.values())
        documents, sizes = document_keys([each.listing for each in decisions])
        query_keys, offsets, _, segments = zip(*[each.listing for each in decisions], strict=True)
        # A segment's counters are kept like a query's, under the xor of both keys. So are a view's.
        segment_keys = [key ^ each for key, each in zip(query_keys, segments, strict=True)]
        queries, counters = counters_of(query_keys, documents, self.counters({*query_keys, *segment_keys}))
        ranks, first_page = np.arange(documents.shape[1]) + np.array(offsets)[:, None], np.array(offsets) == 0
        real = np.arange(documents.shape[1]) < np.array(sizes)[:, None]
        adjustments, pooled_searches = self.shared.adjustments(prior, named, documents.shape[1])
        # What other queries know is of the meaning that a shifted query had before.
        if (restarted := queries["phase"][:, 0] != SETTLED).any():
            adjustments[restarted], pooled_searches[restarted] = 1, 0
        views = view_keys(queries[:, 0], documents[real], np.array(sizes)) * first_page
        inherited: Floats | float = 1
        if views.any():
            inheriting = (views[:, None] != 0) & is_witnessed(queries)
            inherited = np.where(inheriting, _surprise(prior, queries, counters), 1)
            adjustments[inheriting & (counters["impressions"] > 0)] = 1
            keys = (np.array(query_keys, np.uint64) ^ views).tolist()
            queries, counters = counters_of(keys, documents, self.counters(set(keys)))
        witnessed = is_witnessed(queries)
        effect = np.exp(prior.rank_effect * rises(counters, ranks) * first_page[:, None])
        layers = [Counts(exposure_of(prior, counters) * witnessed / effect, counters["events"] * witnessed[..., None])]
        if any(segments):
            headers, own = counters_of(segment_keys, documents, self._queries)
            apart = (
                witnessed
                & (views[:, None] == 0)
                & (headers["segment"] != 0)
                & (headers["searches"] >= _SEGMENT_SEARCHES)
            )
            segment = Counts(
                exposure_of(prior, own) * apart / effect, own["events"] * apart[..., None], headers["level"] * apart
            )
            layers = [layers[0].without(segment), segment]
        values = padded_log_values(decisions, real)
        posterior = estimate(prior, self.weights, ranks, queries, counters, layers, adjustments, values, inherited)

        beliefs = np.zeros(documents.shape, BELIEF)
        beliefs["document"], beliefs["gain"] = documents, counters["gain"] * witnessed
        for name in _ESTIMATED:
            beliefs[name] = getattr(posterior, name)
        if queries["judged_ms"].any():
            worth = 1 if values is None else prior.for_value(values)
            set_doubts(beliefs, queries, counters, worth, (posterior.rate * real).max(axis=1, keepdims=True, initial=0))
            beliefs["doubt"] *= witnessed
        experience = (queries["searches"][:, 0] + pooled_searches).tolist()
        packed, row_bytes = beliefs.tobytes(), documents.shape[1] * BELIEF.itemsize
        return [
            Beliefs(packed[row * row_bytes : row * row_bytes + size * BELIEF.itemsize], searches)
            for row, (size, searches) in enumerate(zip(sizes, experience, strict=True))
        ]


def _surprise(prior: Prior, queries: Records, counters: Records) -> Floats:
    """Return each document's rate in its query's usual list, over what was expected of it there. A view starts so."""
    expected = (
        prior.expect(counters["rank"], queries["phase"])[0] * queries["level"] * prior.for_value(counters["log_value"])
    )
    surprise: Floats = stored_attraction(prior, counters, queries)[0] / expected
    return surprise


def counters_of(query_keys: Sequence[int], documents: Keys, known: Mapping[int, Parts]) -> tuple[Records, Records]:
    """Return a column of QUERY records, and a DOCUMENT record for each of `documents`, which has a row a query."""
    queries = np.frombuffer(b"".join([known[key][0] for key in query_keys]), QUERY)[:, None]
    # The blank record comes last, where the -1 of a document that is not found points.
    rows = np.frombuffer(b"".join([*[known[key][1] for key in set(query_keys)], _UNKNOWN_DOCUMENT]), DOCUMENT)
    return queries, rows.take(locate(rows["key"], documents ^ np.array(query_keys, np.uint64)[:, None]))
