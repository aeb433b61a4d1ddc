"""The distinct lists of candidates in a batch of searches."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Flags, Floats, Ints, Keys, Records, text_keys, within_runs
from rankvane.policies.counters.tally import Candidates
from rankvane.policies.counters.values import log_values
from rankvane.records.log import Decision, unpack_ids


class Lists(NamedTuple):
    """The first arrays have an item for each list. The rest have one for each candidate, list after list."""

    latest: Ints
    """The last search that had it."""
    offsets: Ints
    sizes: Ints
    names: Records
    documents: Keys
    log_values: Floats

    @classmethod
    def of(cls, decisions: Sequence[Decision], query_keys: Keys) -> tuple["Lists", Ints]:
        """Return the lists, in the order in which they were last searched, and each decision's."""
        ids = [
            (key, each.listing.offset, each.listing.packed_ids)
            for key, each in zip(query_keys.tolist(), decisions, strict=True)
        ]
        latest = {each: index for index, each in enumerate(ids)}
        chosen = np.array(sorted(latest.values()), int)
        own = [decisions[index] for index in chosen.tolist()]
        names = list(chain.from_iterable([unpack_ids(each.listing.packed_ids) for each in own]))
        offsets, sizes = np.array([each.offset for each in own], int), np.array([each.size for each in own], int)
        values = candidate_log_values(own)
        lists = cls(
            chosen,
            offsets,
            sizes,
            np.array(names, object),
            text_keys(names),
            np.zeros(len(names)) if values is None else values,
        )
        return lists, chosen.searchsorted([latest[each] for each in ids])

    def candidates(self, owners: Ints, lists: Ints, keys: Keys, times: Ints, listed: Flags) -> tuple[Candidates, Ints]:
        """Return the candidates of each distinct pair of a query and a list, and where each search's own begin."""
        pairs, which = np.unique(lists * len(keys) + owners, return_inverse=True)
        own, queries = np.divmod(pairs, max(len(keys), 1))
        sizes, offsets = self.sizes[own], self.offsets[own]
        places = within_runs(sizes)
        at = (self.sizes.cumsum() - self.sizes)[own].repeat(sizes) + places
        candidates = Candidates(
            queries.repeat(sizes),
            self.documents[at] ^ keys[queries].repeat(sizes),
            self.names[at],
            places + offsets.repeat(sizes),
            times[self.latest[own]].repeat(sizes),
            (sizes + offsets).repeat(sizes),
            self.log_values[at],
            np.bincount(which, listed, len(pairs)).astype(int).repeat(sizes),
        )
        return candidates, (sizes.cumsum() - sizes)[which]


def candidate_log_values(decisions: Sequence[Decision]) -> Floats | None:
    """Return `log_values` for the candidates of each decision in turn, or None if none has a value."""
    if not any([each.values for each in decisions]):  # noqa: C419
        return None
    values = np.fromiter(chain.from_iterable([each.values or [1.0] * each.size for each in decisions]), np.float64)
    return log_values(values, np.array([each.size for each in decisions], int))
