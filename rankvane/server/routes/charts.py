"""The operator routes that the dashboard draws from."""

from rankvane.admin.experiments import find_experiment
from rankvane.admin.queries import detail_query, top_queries
from rankvane.admin.time_series import report_timeline, report_trace
from rankvane.contract.charts import ExperimentTrace, QueryDetail, RankerList, RankerName, Span, Timeline, TopQueries
from rankvane.contract.settings import Name
from rankvane.models.linear import named_rankers
from rankvane.records.surface import Surface
from rankvane.server.routes.endpoint import Endpoint
from rankvane.store.config.deployment import load_deployment
from rankvane.store.redis.client import RedisClient


@Endpoint("GET", "/timeline", "Read a surface's figures over time", [400, 404])
def get_timeline(client: RedisClient, surface: Surface, span_s: Span = 3600) -> Timeline:
    return report_timeline(client, surface, span_s)


@Endpoint("GET", "/queries/top", "List the busiest and the most improved", [404])
def get_top_queries(client: RedisClient, surface: str) -> TopQueries:
    return top_queries(client, surface)


@Endpoint("GET", "/queries/detail", "Read a query's orders, signals and events", [404])
def get_query_detail(client: RedisClient, surface: str, query: str = "") -> QueryDetail:
    return detail_query(client, surface, query)


@Endpoint("GET", "/experiments/<name>/trace", "Read its intervals over time", [404])
def get_trace(client: RedisClient, name: Name) -> ExperimentTrace:
    return report_trace(client, find_experiment(client, name))


@Endpoint("GET", "/rankers", "List the policies that have weights")
def list_rankers(client: RedisClient) -> RankerList:
    surfaces = load_deployment(client).with_arm_states().values()
    named = ((each.name, *pair) for each in surfaces for pair in named_rankers(each).items())
    return RankerList([RankerName(name, label, ranker.learns) for name, label, ranker in named])
