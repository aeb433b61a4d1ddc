"""What the counters say about each candidate of a batch."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Floats, Keys, Records, locate
from rankvane.policies.counters.posterior import attraction, exposure_of, reward
from rankvane.policies.counters.prior import Prior
from rankvane.policies.counters.table import DOCUMENT, QUERY
from rankvane.store.counters import Parts
from rankvane.store.records import Decision

_UNKNOWN_DOCUMENT = bytes(DOCUMENT.itemsize)


class Knowledge(NamedTuple):
    """The learned state that a batch needs."""

    prior: Prior
    queries: Mapping[int, Parts]


class Beliefs(NamedTuple):
    mean: Floats
    doubt: Floats
    experience: Floats
    counters: Records


def believe(decisions: Sequence[Decision], documents: Keys, knowledge: Knowledge, weights: Sequence[float]) -> Beliefs:
    prior, known = knowledge
    query_keys = [decision.query_key for decision in decisions]
    queries = np.frombuffer(b"".join([known[key][0] for key in query_keys]), QUERY)[:, None]
    # The blank record comes last, where the -1 of a document that is not found points.
    rows = np.frombuffer(b"".join([*[known[key][1] for key in set(query_keys)], _UNKNOWN_DOCUMENT]), DOCUMENT)
    counters = rows.take(locate(rows["key"], documents ^ np.array(query_keys, np.uint64)[:, None]))

    ranks = np.arange(documents.shape[1])
    offsets = [decision.offset for decision in decisions]
    if any(offsets):
        ranks = ranks + np.array(offsets)[:, None]
    exposure, events = exposure_of(prior, counters), counters["events"]
    clicked = attraction(prior, ranks, queries["level"], exposure, events[..., 0])
    mean, doubt = reward(prior, weights, clicked, exposure, events)
    for row, decision in enumerate(decisions):
        if decision.values:
            mean[row, : len(decision.values)] *= decision.values
    return Beliefs(mean, doubt, queries["searches"].astype(np.float32), counters)
