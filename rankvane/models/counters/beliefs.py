"""What the counters say about each candidate of a query's list."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Flags, Keys, Records, locate, text_keys
from rankvane.models.counters.codec import Parts, split_query
from rankvane.models.state import QUERIES, State
from rankvane.policies.counters.posterior import Counts, estimate, exposure_of
from rankvane.policies.counters.prior import Prior
from rankvane.policies.counters.table import DOCUMENT, QUERY
from rankvane.records.log import Listing, unpack_ids

# `mean` and `doubt` are of the reward of a look, `per_click` is the reward of a click, and `gain` is exp3's.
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
        self._beliefs: dict[Listing, Beliefs] = {}

    def beliefs(self, listings: Sequence[Listing]) -> list[Beliefs]:
        cached = self._beliefs
        if missing := list({listing for listing in listings if listing not in cached}):
            # A segment's counters are kept like a query's, under the xor of both keys.
            known = self.counters({key for query, _, _, segment in missing for key in (query, query ^ segment)})
            for listing, beliefs in zip(missing, _believe(missing, self.prior, known, self.weights), strict=True):
                cached[listing] = beliefs
                self.size += len(listing.packed_ids) + len(beliefs.candidates) + _RECORD_OVERHEAD_BYTES
        return [cached[listing] for listing in listings]

    def counters(self, query_keys: set[int]) -> Mapping[int, Parts]:
        """Return the counters of at least these queries."""
        known = self._queries
        if missing := [key for key in query_keys if key not in known]:
            for key, stored in zip(missing, self._state.get(QUERIES, missing), strict=True):
                query, documents, _ = split_query(stored)
                known[key] = query, documents, b""
                self.size += len(documents) + _RECORD_OVERHEAD_BYTES
        return known


def document_keys(listings: Sequence[Listing]) -> tuple[Keys, list[int]]:
    """One row a listing, padded on the right, and how many in each are real."""
    lists = [unpack_ids(listing.packed_ids) for listing in listings]
    sizes = list(map(len, lists))
    width = max(sizes)
    keys = text_keys(chain.from_iterable([ids + [""] * (width - len(ids)) for ids in lists]))
    return keys.reshape(len(lists), width), sizes


def is_witnessed(queries: Records) -> Flags:
    """What a single person did moves nothing, however often they did it, until a second has searched too."""
    witnessed: Flags = queries["people"] + queries["anonymous"] > 1
    return witnessed


def _believe(
    listings: Sequence[Listing], prior: Prior, known: Mapping[int, Parts], weights: Sequence[float]
) -> list[Beliefs]:
    documents, sizes = document_keys(listings)
    query_keys, offsets, _, segments = zip(*listings, strict=True)
    queries, counters = counters_of(query_keys, documents, known)
    witnessed = is_witnessed(queries)
    layers = [Counts(exposure_of(prior, counters) * witnessed, counters["events"] * witnessed[..., None])]
    if any(segments):
        headers, own = counters_of(
            [key ^ each for key, each in zip(query_keys, segments, strict=True)], documents, known
        )
        apart = witnessed & (headers["segment"] != 0) & (headers["searches"] >= _SEGMENT_SEARCHES)
        segment = Counts(exposure_of(prior, own) * apart, own["events"] * apart[..., None], headers["level"] * apart)
        layers = [layers[0].without(segment), segment]

    ranks = np.arange(documents.shape[1]) + np.array(offsets)[:, None]
    beliefs = np.empty(documents.shape, BELIEF)
    beliefs["document"], beliefs["gain"] = documents, counters["gain"] * witnessed
    beliefs["mean"], beliefs["stddev"], beliefs["per_click"] = estimate(prior, weights, ranks, queries, layers)
    packed, row_bytes = beliefs.tobytes(), documents.shape[1] * BELIEF.itemsize
    return [
        Beliefs(packed[row * row_bytes : row * row_bytes + size * BELIEF.itemsize], searches)
        for row, (size, [searches]) in enumerate(zip(sizes, queries["searches"].tolist(), strict=True))
    ]


def counters_of(query_keys: Sequence[int], documents: Keys, known: Mapping[int, Parts]) -> tuple[Records, Records]:
    """A column of QUERY records, and a DOCUMENT record for each of `documents`, which has a row for each query."""
    queries = np.frombuffer(b"".join([known[key][0] for key in query_keys]), QUERY)[:, None]
    # The blank record comes last, where the -1 of a document that is not found points.
    rows = np.frombuffer(b"".join([*[known[key][1] for key in set(query_keys)], _UNKNOWN_DOCUMENT]), DOCUMENT)
    return queries, rows.take(locate(rows["key"], documents ^ np.array(query_keys, np.uint64)[:, None]))
