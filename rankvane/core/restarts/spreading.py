"""Tell the queries that are related to a changed one what its results' rates have become."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from rankvane.arrays import text_keys
from rankvane.event_detector.events import Event, Spreading
from rankvane.models.batches import TrainingBatch
from rankvane.models.sharing.pools import read_profiles
from rankvane.models.sharing.priors import QueryLists, SharedPriors
from rankvane.models.sharing.related import likenesses
from rankvane.models.state import State
from rankvane.policies.counters.posterior import stored_attraction
from rankvane.policies.counters.table import DOCUMENT, Table

_MOST_DOCUMENTS = 50


def related_to(event: Event, table: Table, batch: TrainingBatch, pools: State) -> dict[int, float]:
    """Return the keys of the queries that the pools take to behave as this one does, each with its likeness."""
    documents = table.documents[None]
    keys, values = documents["key"] ^ np.uint64(event.key), documents["log_value"].astype(np.float32)
    lists = QueryLists([event.key], [event.query], keys, documents["rank"], values, np.zeros(1, bool))
    return likenesses(pools, event.key, SharedPriors(pools, batch.hash_text).read(batch.prior, lists))


def spreadings(event: Event, table: Table, batch: TrainingBatch, pools: State) -> Iterator[tuple[int, Spreading]]:
    """Yield what each shard is to be told, with its number. An event that was labelled false is retracted."""
    rates, _ = stored_attraction(batch.prior, table.documents, table.queries)
    changed = np.flatnonzero(table.documents["own_shape"] * (event.label != "false"))
    # The best results now, and the best before.
    changed = changed[(-np.maximum(rates, table.documents["hint"])[changed]).argsort()[:_MOST_DOCUMENTS]]
    documents = [(table.names[at], int(table.documents["rank"][at]), float(rates[at])) for at in changed.tolist()]
    followers = defaultdict(list)
    for each in read_profiles(pools, list(event.related)):
        if each.text:
            followers[batch.surface.shard_of(each.key)].append((each.key, each.text, event.related[each.key]))
    for shard, own in followers.items():
        yield shard, Spreading(own, documents, max(batch.until_ms - event.since_ms, 0))


def take_hints(table: Table, spreading: Spreading) -> None:
    """Make another query's new rates the hints of this one's documents. Any that it has never shown gets a row."""
    names, ranks, rates = zip(*spreading.documents, strict=True)
    keys = text_keys(names) ^ table.queries["key"]
    unshown = np.flatnonzero(table.rows(keys)["key"] == 0)
    added = np.zeros(len(unshown), DOCUMENT)
    added["key"], added["rank"] = keys[unshown], np.array(ranks)[unshown]
    added["seen_at"] = table.documents["seen_at"].max()
    table.documents, table.names = np.concatenate([table.documents, added]), table.names + [names[at] for at in unshown]
    table.queries["documents"] += len(added)
    hints = dict(zip(keys.tolist(), rates, strict=True))
    table.documents["hint"] = [hints.get(key, 0) for key in table.documents["key"].tolist()]
