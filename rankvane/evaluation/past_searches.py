"""Cut a log into the parts that a server imports."""

from collections.abc import Collection, Iterator

import msgspec
import numpy as np
from xxhash import xxh3_128

from rankvane.contract.history import MAX_IMPORTED_RESULTS, ImportRequest, PastSearch
from rankvane.contract.messages import MAX_BATCH
from rankvane.evaluation.slates import Log, in_order


def parts_of(log: Log, surface: str, kinds: Collection[str]) -> Iterator[ImportRequest]:
    """A part's id is a hash of the searches up to its end, so the same log has the same ids however it was saved."""
    digest, waiting, results = xxh3_128(), list[PastSearch](), 0

    def part() -> ImportRequest:
        digest.update(
            msgspec.json.encode(
                [(each.query, each.offset, each.results, each.rewards.get("click")) for each in waiting]
            )
        )
        return ImportRequest(digest.hexdigest(), waiting, surface)

    for search in _searches(log, kinds):
        if len(waiting) == MAX_BATCH or results + len(search.results) > MAX_IMPORTED_RESULTS:
            yield part()
            waiting, results = [], 0
        waiting.append(search)
        results += len(search.results)
    if waiting:
        yield part()


def _searches(log: Log, kinds: Collection[str]) -> Iterator[PastSearch]:
    """A page with gaps becomes one search for each run of positions."""
    for slates in log.batches(in_order):
        rewarded = {kind: (slates.reward(kind) > 0).tolist() for kind in kinds}
        documents = np.where(slates.shown >= 0, slates.at_shown(slates.candidates), -1).tolist()
        queries = np.broadcast_to(slates.query, len(slates)).tolist()
        for row, (ids, positions) in enumerate(zip(documents, slates.positions.tolist(), strict=True)):
            end = len(ids) - ids.count(-1)
            starts = [at for at in range(end) if not at or positions[at] != positions[at - 1] + 1]
            for start, stop in zip(starts, [*starts[1:], end], strict=False):
                rewards = {
                    kind: [at for at, got in enumerate(flags[row][start:stop]) if got]
                    for kind, flags in rewarded.items()
                }
                results = [slates.names[each] for each in ids[start:stop]]
                yield PastSearch(
                    slates.queries[queries[row]], results, positions[start], {k: v for k, v in rewards.items() if v}
                )
