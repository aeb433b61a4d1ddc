"""The operator API: every `Endpoint` of the modules listed here, behind the operator token."""

from functools import partial

from flask import Blueprint, request

from rankvane.errors import ApiError
from rankvane.server.config import WorkerConfig, bears
from rankvane.server.routes import charts, events, experiments, history, surfaces, weights
from rankvane.server.routes.endpoint import Endpoint

_MODULES = surfaces, charts, events, experiments, weights, history
ENDPOINTS = [each for module in _MODULES for each in vars(module).values() if isinstance(each, Endpoint)]


def operator_api(config: WorkerConfig) -> Blueprint:
    api = Blueprint("api", __name__, url_prefix="/api")

    @api.before_request
    def authorise() -> None:
        if not bears(request.headers.get("Authorization", "").encode(), config.operator_token.encode()):
            raise ApiError("unauthorized", "this route needs the operator token as `Authorization: Bearer`")

    for each in ENDPOINTS:
        api.add_url_rule(
            each.path, each.function.__name__, partial(each.respond, config.redis_url), methods=[each.method]
        )
    return api
