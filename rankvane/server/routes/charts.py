"""The routes that the dashboard draws from, behind the operator token."""

from collections.abc import Callable

import msgspec
from flask import Blueprint, Response, request

from rankvane.admin.experiments import find_experiment
from rankvane.admin.queries import detail_query, top_queries
from rankvane.admin.time_series import report_timeline, report_trace
from rankvane.contract.charts import RankerList, RankerName, Span
from rankvane.models.linear import named_rankers
from rankvane.server.routes.endpoint import asked_surface, found_surface, json_response, read_arguments
from rankvane.store.config.deployment import load_deployment
from rankvane.store.redis.client import RedisClient


class _Asked(msgspec.Struct):
    span_s: Span = 3600


def add_chart_routes(api: Blueprint, connect: Callable[[], RedisClient]) -> None:
    @api.get("/timeline")
    def get_timeline() -> Response:
        with connect() as client:
            return json_response(report_timeline(client, found_surface(client), read_arguments(_Asked).span_s))

    @api.get("/queries/top")
    def get_top_queries() -> Response:
        with connect() as client:
            return json_response(top_queries(client, asked_surface()))

    @api.get("/queries/detail")
    def get_query_detail() -> Response:
        with connect() as client:
            return json_response(detail_query(client, asked_surface(), request.args.get("query", "")))

    @api.get("/experiments/<name>/trace")
    def get_trace(name: str) -> Response:
        with connect() as client:
            return json_response(report_trace(client, find_experiment(client, name)))

    @api.get("/rankers")
    def list_rankers() -> Response:
        with connect() as client:
            surfaces = load_deployment(client).with_arm_states().values()
        named = ((each.name, *pair) for each in surfaces for pair in named_rankers(each).items())
        return json_response(RankerList([RankerName(name, label, ranker.learns) for name, label, ranker in named]))
