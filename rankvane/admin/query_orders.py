"""Work out queries' learned orders from what is stored, with no search to go by."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Floats, Ints, Records
from rankvane.core.hashing import Keyring
from rankvane.models.counters.codec import unpack_table
from rankvane.models.counters.model import COUNTERS
from rankvane.models.sharing.priors import QueryLists, Shared, SharedPriors
from rankvane.models.state import QUERIES
from rankvane.policies.counters.positions import band_of
from rankvane.policies.counters.posterior import Counts, estimate, exposure_of
from rankvane.policies.counters.prior import Prior
from rankvane.policies.counters.table import DOCUMENT, SETTLED, Table, is_witnessed
from rankvane.records.surface import Surface
from rankvane.store.redis.client import RedisClient
from rankvane.store.state.models import ExpendableState, RedisState


class Orders(NamedTuple):
    """A query's incoming and learned orders, with the posterior of each result's click rate."""

    table: Table
    rows: Ints
    """For each incoming rank that has been shown, the document that last had it."""
    learned: Ints
    """Indexes into `rows`, best first."""
    rate: Floats
    shape: Floats
    gain: float


def read_orders(
    client: RedisClient, surface: Surface, keyring: Keyring, queries: Sequence[str]
) -> tuple[list[Orders], Shared]:
    """Return each query's orders, and what the pools say of their `rows`."""
    keys, first_shard = list(map(keyring.query_key, queries)), ExpendableState(client, surface)
    prior = COUNTERS.load(first_shard, surface, None)
    stored: dict[int, bytes | None] = {}
    for shard in surface.shards:
        own = [key for key in keys if surface.shard_of(key) == shard.shard]
        stored.update(zip(own, RedisState(client, shard).get(QUERIES, own), strict=True))
    tables = [unpack_table([stored[key]]) for key in keys]
    rows = [_by_rank(table.documents) for table in tables]
    documents = np.zeros((len(keys), max(map(len, rows), default=0)), DOCUMENT)
    for padded, key, table, own_rows in zip(documents, keys, tables, rows, strict=True):
        padded[: len(own_rows)] = table.documents[own_rows]
        padded["key"][: len(own_rows)] ^= np.uint64(key)
    values, whole = documents["log_value"].astype(np.float32), np.zeros(len(keys), bool)
    lists = QueryLists(keys, queries, documents["key"], documents["rank"], values, whole)
    shared = SharedPriors(first_shard, keyring.query_key).read(prior, lists)
    shared.disregard(np.array([table.queries["phase"][0] != SETTLED for table in tables], bool))
    return [_orders(*each, surface, prior) for each in zip(tables, rows, shared.adjustments, strict=True)], shared


def _by_rank(documents: Records) -> Ints:
    newest = (~documents["seen_at"]).argsort(kind="stable")
    newest = newest[documents["impressions"][newest] > 0]
    rows: Ints = newest[np.unique(documents["rank"][newest], return_index=True)[1]]
    return rows


def _orders(table: Table, rows: Ints, adjustments: Records, surface: Surface, prior: Prior) -> Orders:
    documents, queries = table.documents[rows], table.queries
    counts, values = Counts(exposure_of(prior, documents), documents["events"]), documents["log_value"].astype(float)
    weights, adjustments = surface.reward_weights, adjustments[: len(rows)]
    posterior = estimate(prior, weights, documents["rank"], queries, documents, [counts], adjustments, values)
    # A rate that may have changed counts as it does in a search without exploration.
    rate = posterior.rate + documents["doubt"] * (documents["changed_rate"] - posterior.rate)
    posterior = posterior._replace(rate=rate, mean=rate * posterior.per_click)
    learned = (-posterior.mean * np.exp(values) * is_witnessed(queries)).argsort(kind="stable")
    on_a_page = round(documents["shown"].sum() / max(documents["shown"][:, 0].sum(), 1))
    looks = prior.bias_by_band[band_of(np.arange(len(rows)))] * (np.arange(len(rows)) < max(on_a_page, 1))
    gain = float(looks @ posterior.rate[learned] / (looks @ posterior.rate)) - 1 if len(rows) else 0
    return Orders(table, rows, learned, posterior.rate, posterior.shape, round(gain, 4))
