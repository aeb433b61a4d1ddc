"""What the counters say about each candidate of a query's list."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Keys, Records, locate, text_keys
from rankvane.policies.counters.posterior import attraction, exposure_of, reward
from rankvane.policies.counters.prior import Prior
from rankvane.policies.counters.table import DOCUMENT, QUERY
from rankvane.store.counters import Parts
from rankvane.store.records import Listing, unpack_ids

# See `policies.base.Contest`.
BELIEF = np.dtype([("document", "<u8"), ("mean", "<f4"), ("doubt", "<f4")])
_UNKNOWN_DOCUMENT = bytes(DOCUMENT.itemsize)


class Knowledge(NamedTuple):
    """The learned state that some listings need."""

    prior: Prior
    queries: Mapping[int, Parts]


class Beliefs(NamedTuple):
    """About one listing. As bytes, those of a whole batch become an array in one step."""

    candidates: bytes
    """BELIEF records."""
    experience: float


def believe(listings: Sequence[Listing], knowledge: Knowledge, weights: Sequence[float]) -> list[Beliefs]:
    prior, known = knowledge
    lists = [unpack_ids(packed) for _, _, packed in listings]
    width = max(map(len, lists))
    beliefs = np.empty((len(lists), width), BELIEF)
    documents = text_keys(chain.from_iterable([ids + [""] * (width - len(ids)) for ids in lists]))
    beliefs["document"] = documents = documents.reshape(beliefs.shape)
    query_keys = [key for key, _, _ in listings]
    counters = counters_of(query_keys, documents, known)
    queries = np.frombuffer(b"".join([known[key][0] for key in query_keys]), QUERY)

    ranks = np.arange(width) + np.array([offset for _, offset, _ in listings])[:, None]
    # What a single person did moves nothing, however often they did it, until a second has searched too.
    witnessed = (queries["people"] + queries["anonymous"] > 1)[:, None]
    exposure, events = exposure_of(prior, counters) * witnessed, counters["events"] * witnessed[..., None]
    clicked = attraction(prior, ranks, queries["level"][:, None], exposure, events[..., 0])
    beliefs["mean"], beliefs["doubt"] = reward(prior, weights, clicked, exposure, events)
    packed, size = beliefs.tobytes(), BELIEF.itemsize
    return [
        Beliefs(packed[row * width * size : (row * width + len(ids)) * size], searches)
        for row, (ids, searches) in enumerate(zip(lists, queries["searches"].tolist(), strict=True))
    ]


def counters_of(query_keys: Sequence[int], documents: Keys, known: Mapping[int, Parts]) -> Records:
    """A DOCUMENT record for each of `documents`, which has one row for each query."""
    # The blank record comes last, where the -1 of a document that is not found points.
    rows = np.frombuffer(b"".join([*[known[key][1] for key in set(query_keys)], _UNKNOWN_DOCUMENT]), DOCUMENT)
    return rows.take(locate(rows["key"], documents ^ np.array(query_keys, np.uint64)[:, None]))
