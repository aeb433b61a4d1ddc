"""Which of a turn's queries go on the list of the busiest."""

from collections import Counter
from itertools import chain

from rankvane.models.batches import TrainingBatch
from rankvane.policies.counters.table import Table, is_common

_MOST_A_STEP, _MOST_READ = 100, 2000


def busiest_queries(batch: TrainingBatch, counted: Table) -> dict[str, int]:
    headers = counted.queries
    common = set(headers["key"][is_common(headers)].tolist())
    decisions = list(chain.from_iterable(entry.decisions for _, entry in batch.entries))
    stride = len(decisions) // _MOST_READ + 1
    searches = Counter([each.query for each in decisions[::stride] if each.listing[0] in common and not each.erased])
    return {query: count * stride for query, count in searches.most_common(_MOST_A_STEP)}
