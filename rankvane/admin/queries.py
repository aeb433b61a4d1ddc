"""Report what the counters have learned about single queries."""

import numpy as np

from rankvane.admin.events import report_events
from rankvane.admin.query_orders import read_orders
from rankvane.admin.surfaces import find_surface
from rankvane.contract.charts import QueryDetail, QueryRow, ResultReport, SignalSeries, TopQueries
from rankvane.contract.operator import DocumentReport, QueryReport
from rankvane.contract.times import moment
from rankvane.core.hashing import Keyring, normal_query
from rankvane.draws import gamma_quantile
from rankvane.event_detector.episodes import FEATURES
from rankvane.experiments.intervals import Interval
from rankvane.models.sharing.related import related_queries
from rankvane.policies.counters.table import since_restart
from rankvane.records.surface import Surface
from rankvane.store.charts import read_busiest, read_readings
from rankvane.store.config.deployment import load_deployment
from rankvane.store.keys import keys_of
from rankvane.store.log.clock import read_clock
from rankvane.store.redis.client import RedisClient
from rankvane.store.state.models import ExpendableState

_LISTED, _CONSIDERED = 25, 200
_MOST_RESULTS = 100
_Z_95 = 1.96


def report_query(client: RedisClient, surface_name: str, query: str) -> QueryReport:
    (surface, keyring), query = _surface_and_keyring(client, surface_name), normal_query(query)
    [(table, *_)], shared = read_orders(client, surface, keyring, [query])
    related = related_queries(ExpendableState(client, surface), keyring.query_key(query), shared)
    counts = zip(table.names, since_restart(table.documents).tolist(), strict=True)
    documents = {name: DocumentReport(*each) for name, each in counts if any(each)}
    return QueryReport(documents, int(table.queries["restarts"][0]), related)


def top_queries(client: RedisClient, surface_name: str) -> TopQueries:
    """Return the busiest queries, and those among them whose order has improved most."""
    surface, keyring = _surface_and_keyring(client, surface_name)
    listed = [pair for shard in surface.shards for pair in read_busiest(client, shard.name, _CONSIDERED).items()]
    busiest = dict(sorted(listed, key=lambda pair: -pair[1])[:_CONSIDERED])
    orders, _ = read_orders(client, surface, keyring, list(busiest))
    rows = [
        QueryRow(query, round(searches, 1), each.gain, int(each.table.queries["restarts"][0]))
        for (query, searches), each in zip(busiest.items(), orders, strict=True)
    ]
    improved = sorted((each for each in rows if each.gain > 0), key=lambda each: -each.gain)
    return TopQueries(rows[:_LISTED], improved[:_LISTED])


def detail_query(client: RedisClient, surface_name: str, query: str) -> QueryDetail:
    """Return a query's incoming and learned orders, its detector signals and its events."""
    (surface, keyring), query = _surface_and_keyring(client, surface_name), normal_query(query)
    key = keyring.query_key(query)
    [(table, rows, learned, rate, shape, gain)], shared = read_orders(client, surface, keyring, [query])
    low, high = (gamma_quantile(rate, shape**-0.5, np.array(z)) for z in (-_Z_95, _Z_95))
    intervals, documents = np.column_stack([rate, low, high]).astype(float).clip(max=1).round(4), table.documents[rows]
    impressions, clicks = since_restart(documents).T.tolist()
    results = [
        ResultReport(
            table.names[rows[at]],
            int(documents["rank"][at]) + 1,
            place + 1,
            Interval(*intervals[at].tolist()),
            impressions[at],
            clicks[at],
            shared.sources(0, at),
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
    related = related_queries(ExpendableState(client, surface), key, shared)
    return QueryDetail(query, gain, int(table.queries["restarts"][0]), results, signals, events, related)


def _surface_and_keyring(client: RedisClient, surface_name: str) -> tuple[Surface, Keyring]:
    deployment = load_deployment(client)
    surface = find_surface(deployment, surface_name)
    return surface, Keyring(deployment.secret, surface.name)
