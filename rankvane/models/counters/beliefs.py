"""What the counters say about each candidate of a query's list."""

from collections.abc import Hashable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Flags, Floats, Keys, Records, locate, text_keys
from rankvane.models.counters.codec import Parts, split_query
from rankvane.models.counters.lists import candidate_log_values
from rankvane.models.state import QUERIES, State
from rankvane.policies.counters.posterior import Counts, estimate, exposure_of, stored_attraction
from rankvane.policies.counters.prior import Prior
from rankvane.policies.counters.rank_effect import rises
from rankvane.policies.counters.table import DOCUMENT, QUERY
from rankvane.policies.counters.usual_list import view_keys
from rankvane.records.log import Decision, Listing, unpack_ids

# `mean` and `stddev` are of the reward of a look, `per_click` is the reward of a click, and `gain` is exp3's.
BELIEF = np.dtype([("document", "<u8"), ("mean", "<f4"), ("stddev", "<f4"), ("per_click", "<f4"), ("gain", "<f4")])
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

    def __init__(self, state: State, prior: Prior, weights: Sequence[float]) -> None:
        self.prior, self.weights = prior, weights
        self.size = 0
        """In bytes, roughly."""
        self._state = state
        self._queries: dict[int, Parts] = {}
        self._beliefs: dict[Hashable, Beliefs] = {}

    def beliefs(self, decisions: Sequence[Decision]) -> list[Beliefs]:
        cached = self._beliefs
        keys = [(each.listing, *each.values) if each.values else each.listing for each in decisions]
        if missing := {key: each for key, each in zip(keys, decisions, strict=True) if key not in cached}:
            for (key, decision), beliefs in zip(missing.items(), self._believe(list(missing.values())), strict=True):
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

    def _believe(self, decisions: Sequence[Decision]) -> list[Beliefs]:
        prior, listings = self.prior, [each.listing for each in decisions]
        (documents, sizes), (query_keys, offsets, _, segments) = document_keys(listings), zip(*listings, strict=True)
        # A segment's counters are kept like a query's, under the xor of both keys. So are a view's.
        segment_keys = [key ^ each for key, each in zip(query_keys, segments, strict=True)]
        queries, counters = counters_of(query_keys, documents, self.counters({*query_keys, *segment_keys}))
        ranks, first_page = np.arange(documents.shape[1]) + np.array(offsets)[:, None], np.array(offsets) == 0
        real = np.arange(documents.shape[1]) < np.array(sizes)[:, None]
        views = view_keys(queries[:, 0], documents[real], np.array(sizes)) * first_page
        inherited: Floats | float = 1
        if views.any():
            inherited = np.where(views[:, None] * is_witnessed(queries), _surprise(prior, queries, counters), 1)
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
        values = None
        if (flat := candidate_log_values(decisions)) is not None:
            values = np.zeros(documents.shape, np.float32)
            values[real] = flat

        beliefs = np.empty(documents.shape, BELIEF)
        beliefs["document"], beliefs["gain"] = documents, counters["gain"] * witnessed
        estimates = estimate(prior, self.weights, ranks, queries, layers, values, inherited)
        beliefs["mean"], beliefs["stddev"], beliefs["per_click"] = estimates
        packed, row_bytes = beliefs.tobytes(), documents.shape[1] * BELIEF.itemsize
        return [
            Beliefs(packed[row * row_bytes : row * row_bytes + size * BELIEF.itemsize], searches)
            for row, (size, [searches]) in enumerate(zip(sizes, queries["searches"].tolist(), strict=True))
        ]


def _surprise(prior: Prior, queries: Records, counters: Records) -> Floats:
    """Return each document's rate in its query's usual list, over what was expected of it there. A view starts so."""
    expected = (
        prior.expect(counters["rank"], queries["phase"])[0] * queries["level"] * prior.for_value(counters["log_value"])
    )
    surprise: Floats = stored_attraction(prior, counters, queries)[0] / expected
    return surprise


def document_keys(listings: Sequence[Listing]) -> tuple[Keys, list[int]]:
    """Return a row of document keys for each listing, padded on the right, and each row's real length."""
    lists = [unpack_ids(listing.packed_ids) for listing in listings]
    sizes = list(map(len, lists))
    width = max(sizes)
    keys = text_keys(chain.from_iterable([ids + [""] * (width - len(ids)) for ids in lists]))
    return keys.reshape(len(lists), width), sizes


def is_witnessed(queries: Records) -> Flags:
    """Say which queries two people have searched. What one person did moves nothing until then."""
    witnessed: Flags = queries["people"] + queries["anonymous"] > 1
    return witnessed


def counters_of(query_keys: Sequence[int], documents: Keys, known: Mapping[int, Parts]) -> tuple[Records, Records]:
    """Return a column of QUERY records, and a DOCUMENT record for each of `documents`, which has a row a query."""
    queries = np.frombuffer(b"".join([known[key][0] for key in query_keys]), QUERY)[:, None]
    # The blank record comes last, where the -1 of a document that is not found points.
    rows = np.frombuffer(b"".join([*[known[key][1] for key in set(query_keys)], _UNKNOWN_DOCUMENT]), DOCUMENT)
    return queries, rows.take(locate(rows["key"], documents ^ np.array(query_keys, np.uint64)[:, None]))
