"""Cut a log into the parts that a server imports."""

from collections.abc import Collection, Iterator
from itertools import groupby

import msgspec
import numpy as np
from xxhash import xxh3_128

from rankvane.contract.history import MAX_IMPORTED_RESULTS, ImportRequest, PastSearch
from rankvane.contract.messages import MAX_BATCH
from rankvane.evaluation.slates import Log, in_order


def parts_of(log: Log, surface: str, kinds: Collection[str]) -> Iterator[ImportRequest]:
    """Cut a log into requests. An id hashes all searches so far, so a log keeps its ids as it grows."""
    digest, waiting, ids, results = xxh3_128(), list[PastSearch](), list[str](), 0
    for search in _searches(log, kinds):
        if len(waiting) == MAX_BATCH or results + len(search.results) > MAX_IMPORTED_RESULTS:
            yield ImportRequest(ids[-1], waiting, surface, ids[:-1])
            waiting, ids, results = [], [], 0
        digest.update(msgspec.json.encode((search.query, search.offset, search.results, search.rewards.get("click"))))
        waiting.append(search)
        ids.append(digest.hexdigest())
        results += len(search.results)
    if waiting:
        yield ImportRequest(ids[-1], waiting, surface, ids[:-1])


def _searches(log: Log, kinds: Collection[str]) -> Iterator[PastSearch]:
    """A page with gaps or pins becomes one search for each run of positions between them."""
    for slates in log.batches(in_order):
        rewarded = {kind: (slates.reward(kind) > 0).tolist() for kind in kinds}
        documents, organic = slates.at_shown(slates.candidates).tolist(), slates.organic().tolist()
        queries, people = np.broadcast_to(slates.query, len(slates)).tolist(), slates.people.tolist()
        for row, (ids, positions) in enumerate(zip(documents, slates.positions.tolist(), strict=True)):
            runs = groupby(range(len(ids)), lambda at: (organic[row][at], positions[at] - at))  # noqa: B023
            for places in [list(run) for (kept, _), run in runs if kept]:
                start, stop = places[0], places[-1] + 1
                rewards = {
                    kind: [at for at, got in enumerate(flags[row][start:stop]) if got]
                    for kind, flags in rewarded.items()
                }
                results = [slates.names[each] for each in ids[start:stop]]
                given = {kind: indexes for kind, indexes in rewards.items() if indexes}
                yield PastSearch(
                    slates.queries[queries[row]], results, positions[start], given, people[row] >> 1 or None
                )
