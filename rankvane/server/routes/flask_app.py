"""The Flask application, which serves every route but /select, /click and the probes."""

import logging
import time

from flask import Flask, Response, g, request
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4
from werkzeug.exceptions import HTTPException, MethodNotAllowed

from rankvane.errors import ApiError
from rankvane.server.config import WorkerConfig
from rankvane.server.http.errors import STATUS_HEADERS, STATUS_OF
from rankvane.server.metrics.workers import Metrics, scrape
from rankvane.server.routes.dashboard import dashboard
from rankvane.server.routes.endpoint import json_response
from rankvane.server.routes.openapi import openapi_document
from rankvane.server.routes.operator import operator_api
from rankvane.store.redis.connection import StoreUnavailable

log = logging.getLogger(__name__)


def create_flask_app(config: WorkerConfig, metrics: Metrics) -> Flask:
    app = Flask("rankvane", static_folder=None)
    app.url_map.merge_slashes = False
    app.register_blueprint(operator_api(config))
    app.register_blueprint(dashboard)

    @app.get("/metrics", endpoint="metrics")
    def prometheus() -> Response:
        return Response(scrape(config.redis_url), content_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/openapi.json")
    def openapi() -> Response:
        return json_response(openapi_document())

    @app.errorhandler(Exception)
    def refuse(error: Exception) -> Response:
        api_error = _as_api_error(error)
        status = (error.code or 400) if isinstance(error, HTTPException) else STATUS_OF[api_error.code]
        metrics.refused(_route(), api_error.code)
        response = json_response(api_error.body(), status)
        response.headers.update(STATUS_HEADERS.get(status, {}))
        if isinstance(error, MethodNotAllowed):
            response.allow.update(error.valid_methods or ())
        return response

    @app.before_request
    def begin() -> None:
        g.started = time.perf_counter()

    @app.after_request
    def measure(response: Response) -> Response:
        metrics.answered(_route(), response.status_code, [time.perf_counter() - g.started])
        return response

    return app


def _route() -> str:
    return request.blueprint or request.endpoint or "other"


def _as_api_error(error: Exception) -> ApiError:
    if isinstance(error, ApiError):
        return error
    if isinstance(error, StoreUnavailable):
        return ApiError("redis_unavailable", f"Redis is not answering: {error}")
    if isinstance(error, HTTPException):
        code = error.name.lower().replace(" ", "_")
        return ApiError(code, f"{error.name}: /openapi.json lists the routes")
    log.error("A request failed", exc_info=error)
    return ApiError("internal_error", "the server's log has the cause")
