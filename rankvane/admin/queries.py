"""Report what the counters have learned about single queries."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rankvane.admin.events import report_events
from rankvane.admin.surfaces import find_surface
from rankvane.arrays import Floats, Ints
from rankvane.contract.charts import QueryDetail, QueryRow, ResultReport, SignalSeries, TopQueries
from rankvane.contract.operator import DocumentReport, QueryReport
from rankvane.contract.times import moment
from rankvane.core.hashing import Keyring, normal_query
from rankvane.draws import gamma_quantile
from rankvane.event_detector.episodes import FEATURES
from rankvane.experiments.intervals import Interval
from rankvane.models.counters.beliefs import is_witnessed
from rankvane.models.counters.codec import unpack_table
from rankvane.models.state import QUERIES
from rankvane.policies.counters.positions import band_of
from rankvane.policies.counters.posterior import Counts, estimate, exposure_of, stored_attraction
from rankvane.policies.counters.prior import Prior
from rankvane.policies.counters.table import Table
from rankvane.records.surface import Surface
from rankvane.store.charts import read_busiest, read_readings
from rankvane.store.config.deployment import load_deployment
from rankvane.store.keys import keys_of
from rankvane.store.log.clock import read_clock
from rankvane.store.redis.client import RedisClient
from rankvane.store.state.models import RedisState
from rankvane.store.state.progress import read_progress

_LISTED, _CONSIDERED = 25, 200
_MOST_RESULTS = 100
_Z_95 = 1.96


class _Orders(NamedTuple):
    """A query's incoming and learned orders, with the posterior of each result's click rate."""

    table: Table
    rows: Ints
    """For each incoming rank that has been shown, the document that last had it."""
    learned: Ints
    """Indexes into `rows`, best first."""
    rate: Floats
    shape: Floats
    gain: float


def report_query(client: RedisClient, surface_name: str, query: str) -> QueryReport:
    surface, keyring = _surface_and_keyring(client, surface_name)
    table = _counters(client, surface, keyring.query_key(normal_query(query)))
    counts = table.documents[["impressions", "clicks"]].tolist()
    documents = {name: DocumentReport(*each) for name, each in zip(table.names, counts, strict=True)}
    return QueryReport(documents, int(table.queries["restarts"][0]))


def top_queries(client: RedisClient, surface_name: str) -> TopQueries:
    """Return the busiest queries, and those among them whose order has improved most."""
    surface, keyring = _surface_and_keyring(client, surface_name)
    listed = [pair for shard in surface.shards for pair in read_busiest(client, shard.name, _CONSIDERED).items()]
    busiest = dict(sorted(listed, key=lambda pair: -pair[1])[:_CONSIDERED])
    keys, prior, rows = list(map(keyring.query_key, busiest)), read_progress(client, surface.name).prior(), []
    stored = _stored(client, surface, keys)
    for (query, searches), key in zip(busiest.items(), keys, strict=True):
        orders = _orders(unpack_table([stored[key]]), surface, prior)
        rows.append(QueryRow(query, round(searches, 1), orders.gain, int(orders.table.queries["restarts"][0])))
    improved = sorted((each for each in rows if each.gain > 0), key=lambda each: -each.gain)
    return TopQueries(rows[:_LISTED], improved[:_LISTED])


def detail_query(client: RedisClient, surface_name: str, query: str) -> QueryDetail:
    """Return a query's incoming and learned orders, its detector signals and its events."""
    (surface, keyring), query = _surface_and_keyring(client, surface_name), normal_query(query)
    key = keyring.query_key(query)
    prior = read_progress(client, surface.name).prior()
    table, rows, learned, rate, shape, gain = _orders(_counters(client, surface, key), surface, prior)
    low, high = (gamma_quantile(rate, shape**-0.5, np.array(z)) for z in (-_Z_95, _Z_95))
    intervals, documents = np.column_stack([rate, low, high]).astype(float).clip(max=1).round(4), table.documents[rows]
    results = [
        ResultReport(
            table.names[rows[at]],
            int(documents["rank"][at]) + 1,
            place + 1,
            Interval(*intervals[at].tolist()),
            *documents[["impressions", "clicks"]][at].tolist(),
        )
        for place, at in enumerate(learned.tolist())
        if min(place, at) < _MOST_RESULTS
    ]
    shard = surface.shards[surface.shard_of(key)]
    readings, clock = read_readings(client, shard.name), read_clock(client, keys_of(shard))
    readings = readings[readings["key"] == key]
    signals = SignalSeries(
        [moment(clock.to_wall(each)) for each in readings["time_ms"].tolist()],
        readings["searches"].tolist(),
        dict(zip(FEATURES, readings["features"].T.astype(float).round(2).tolist(), strict=True)),
    )
    events = [each for each in report_events(client, surface) if each.query == query]
    return QueryDetail(query, gain, int(table.queries["restarts"][0]), results, signals, events)


def _surface_and_keyring(client: RedisClient, surface_name: str) -> tuple[Surface, Keyring]:
    deployment = load_deployment(client)
    surface = find_surface(deployment, surface_name)
    return surface, Keyring(deployment.secret, surface.name)


def _stored(client: RedisClient, surface: Surface, keys: Sequence[int]) -> dict[int, bytes | None]:
    stored: dict[int, bytes | None] = {}
    for shard in surface.shards:
        own = [key for key in keys if surface.shard_of(key) == shard.shard]
        stored.update(zip(own, RedisState(client, shard).get(QUERIES, own), strict=True))
    return stored


def _counters(client: RedisClient, surface: Surface, key: int) -> Table:
    return unpack_table([_stored(client, surface, [key])[key]])


def _orders(table: Table, surface: Surface, prior: Prior) -> _Orders:
    newest = (~table.documents["seen_at"]).argsort(kind="stable")
    rows = newest[np.unique(table.documents["rank"][newest], return_index=True)[1]]
    documents = table.documents[rows]
    rate, shape = stored_attraction(prior, documents, table.queries)
    if not len(rows):
        return _Orders(table, rows, rows, rate, shape, 0)
    counts = Counts(exposure_of(prior, documents), documents["events"])
    values = documents["log_value"].astype(np.float32)
    multiplier = estimate(prior, surface.reward_weights, documents["rank"], table.queries, [counts], values)[
        0
    ] * np.exp(values)
    learned = (-multiplier * is_witnessed(table.queries)).argsort(kind="stable")
    on_a_page = round(documents["shown"].sum() / max(documents["shown"][:, 0].sum(), 1))
    looks = prior.bias_by_band[band_of(np.arange(len(rows)))] * (np.arange(len(rows)) < max(on_a_page, 1))
    return _Orders(table, rows, learned, rate, shape, round(float(looks @ rate[learned] / (looks @ rate)) - 1, 4))
