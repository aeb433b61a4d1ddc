"""How much each logged search counts. The rules are those of live learning."""

import numpy as np

from rankvane.arrays import Flags, Floats, Ints, text_keys
from rankvane.core.hashing import normal_query
from rankvane.evaluation.slates import Slates
from rankvane.models.counters.repeats import QUERY_ALLOWANCE, RepeatCounter, log_growth, repeat_weights
from rankvane.models.counters.robots import follows_every_link
from rankvane.policies.counters.table import QUERY
from rankvane.policies.counters.usual_list import follow_lists


class SearchWeights:
    """Discounts repeats, crawlers that click every result, and filtered lists. It takes a log's batches in order."""

    def __init__(self) -> None:
        self._repeats = RepeatCounter()
        self._rows: dict[int, int] = {}
        self._queries = np.zeros(1024, QUERY)

    def of(self, slates: Slates) -> Floats:
        keys = text_keys(map(normal_query, slates.queries))
        rows = np.array([self._rows.setdefault(key, len(self._rows)) for key in keys.tolist()], int)
        if len(self._rows) > len(self._queries):
            self._queries = np.append(self._queries, np.zeros(len(self._rows), QUERY))
        queries = np.broadcast_to(slates.query, len(slates))
        owners, people, repetition = rows[queries], self._queries["people"], self._queries["repetition"]
        pages = keys[queries] + (slates.positions[:, 0].astype(np.uint64) << np.uint64(48))
        seen = self._repeats.count_people(slates.people, np.zeros_like(slates.people), pages)
        np.add.at(people, owners, seen == 1)
        np.add.at(repetition, owners, log_growth(seen))
        crawled = follows_every_link((slates.reward("click") > 0).sum(axis=1), (slates.shown >= 0).sum(axis=1))
        weights = repeat_weights(seen, QUERY_ALLOWANCE, repetition[owners], people[owners])
        return weights * ~(crawled | self._filtered(slates, owners))

    def _filtered(self, slates: Slates, owners: Ints) -> Flags:
        if not slates.ordered or len(slates.candidates) < len(slates):
            return np.zeros(len(slates), bool)
        real, first_pages = slates.candidates >= 0, (slates.positions[:, 0] == 0).astype(int)
        documents = text_keys(slates.names)[slates.candidates[real]]
        filtered: Flags = follow_lists(self._queries, owners, documents, real.sum(axis=1), first_pages) != 0
        return filtered
