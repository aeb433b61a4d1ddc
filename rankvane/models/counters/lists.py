"""The distinct lists of candidates in a batch of searches."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Flags, Floats, Ints, Keys, Records, text_keys, within_runs
from rankvane.policies.counters.tally import Candidates
from rankvane.policies.counters.values import log_values
from rankvane.records.log import Decision, Listing, unpack_ids


class LatestSearch(NamedTuple):
    """The search that stands for its query in a batch."""

    decision: int
    """Its index in the batch."""
    documents: Keys
    """Empty unless it was a first page."""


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

    def latest_searches(self, owners: Ints, usable: Flags, wanted: Ints, least_page: int) -> list[LatestSearch | None]:
        """Return each `wanted` query's last `usable` search, and a first page if it had one.

        `owners` has each search's query. Fewer results than `least_page` do not make a first page.
        """
        whole, starts = (self.offsets == 0) & (self.sizes >= least_page), self.sizes.cumsum() - self.sizes
        lists = np.flatnonzero(usable[self.latest])
        lists = lists[whole[lists].argsort(kind="stable")]
        chosen = dict(zip(owners[self.latest[lists]].tolist(), lists.tolist(), strict=True))
        ends = starts + self.sizes * whole
        return [
            None if at is None else LatestSearch(int(self.latest[at]), self.documents[starts[at] : ends[at]])
            for at in map(chosen.get, wanted.tolist())
        ]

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


def document_keys(listings: Sequence[Listing]) -> tuple[Keys, list[int]]:
    """Return a row of document keys for each listing, padded on the right, and each row's real length."""
    lists = [unpack_ids(listing.packed_ids) for listing in listings]
    sizes = list(map(len, lists))
    width = max(sizes)
    keys = text_keys(chain.from_iterable([ids + [""] * (width - len(ids)) for ids in lists]))
    return keys.reshape(len(lists), width), sizes


def candidate_log_values(decisions: Sequence[Decision]) -> Floats | None:
    """Return `log_values` for the candidates of each decision in turn, or None if none has a value."""
    if not any([each.values for each in decisions]):  # noqa: C419
        return None
    values = np.fromiter(chain.from_iterable([each.values or [1.0] * each.size for each in decisions]), np.float64)
    return log_values(values, np.array([each.size for each in decisions], int))


def padded_log_values(decisions: Sequence[Decision], real: Flags) -> Floats | None:
    """Return `candidate_log_values` with a row for each decision. `real` marks the places that are not padding."""
    if (flat := candidate_log_values(decisions)) is None:
        return None
    values = np.zeros(real.shape, np.float32)
    values[real] = flat
    return values
