"""The routes behind the operator token."""

import msgspec
from flask import Blueprint, Response, request

from rankvane.admin.queries import report_query
from rankvane.admin.surfaces import find_surface, report_status, report_surface
from rankvane.contract.decoding import decode
from rankvane.contract.operator import SurfaceList
from rankvane.contract.settings import Settings, check_name
from rankvane.errors import ApiError
from rankvane.server.config import WorkerConfig, bears
from rankvane.server.routes.charts import add_chart_routes
from rankvane.server.routes.endpoint import asked_surface, json_response, once_applied
from rankvane.server.routes.events import add_event_routes
from rankvane.server.routes.experiments import add_experiment_routes
from rankvane.server.routes.history import add_history_routes
from rankvane.server.routes.weights import add_weights_routes
from rankvane.store.config.deployment import load_deployment, put_surface
from rankvane.store.redis.client import RedisClient

_REDIS_TIMEOUT_S = 1
_SETTINGS = msgspec.json.Decoder(Settings)


def operator_api(config: WorkerConfig) -> Blueprint:
    api = Blueprint("api", __name__, url_prefix="/api")

    def connect() -> RedisClient:
        return RedisClient(config.redis_url, _REDIS_TIMEOUT_S)

    @api.before_request
    def authorise() -> None:
        if not bears(request.headers.get("Authorization", "").encode(), config.operator_token.encode()):
            raise ApiError("unauthorized", "this route needs the operator token as `Authorization: Bearer`")

    @api.get("/surfaces")
    def list_surfaces() -> Response:
        with connect() as client:
            surfaces = load_deployment(client).surfaces.values()
            return json_response(SurfaceList([report_surface(client, surface) for surface in surfaces]))

    @api.get("/surfaces/<path:name>")
    def get_surface(name: str) -> Response:
        with connect() as client:
            return json_response(report_surface(client, find_surface(load_deployment(client), name)))

    @api.put("/surfaces/<name>")
    def set_surface(name: str) -> Response:
        check_name(name)
        settings = decode(_SETTINGS, request.get_data())
        with connect() as client:
            return once_applied(report_surface(client, put_surface(client, name, settings)))

    @api.get("/queries")
    def get_query() -> Response:
        with connect() as client:
            return json_response(report_query(client, asked_surface(), request.args.get("query", "")))

    @api.get("/status")
    def get_status() -> Response:
        with connect() as client:
            return json_response(report_status(client))

    add_chart_routes(api, connect)
    add_event_routes(api, connect)
    add_experiment_routes(api, connect)
    add_weights_routes(api, connect)
    add_history_routes(api, connect)
    return api
