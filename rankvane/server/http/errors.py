"""How an `ApiError` becomes an HTTP answer."""

import time

import msgspec

from rankvane.errors import ApiError
from rankvane.server.http.connection import Request, header_lines
from rankvane.server.metrics.workers import Metrics

JSON = b"content-type: application/json\r\n"
STATUS_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 415: {"Accept-Encoding": "gzip"}, 503: {"Retry-After": "1"}}
_CODES = {
    400: ["invalid_gzip", "invalid_http", "invalid_json", "invalid_request"],
    401: ["unauthorized"],
    404: [
        "no_ranker",
        "unknown_archive",
        "unknown_decision",
        "unknown_erasure",
        "unknown_event",
        "unknown_experiment",
        "unknown_surface",
        "unknown_version",
    ],
    405: ["method_not_allowed"],
    408: ["timeout"],
    409: [
        "experiment_running",
        "experiment_stopped",
        "fixed_weights",
        "no_weights",
        "no_winner",
        "shards_fixed",
        "too_many_experiments",
        "too_many_surfaces",
    ],
    410: ["window_closed"],
    413: ["too_large"],
    415: ["unsupported_encoding"],
    422: ["not_shown", "unknown_type"],
    431: ["headers_too_large"],
    500: ["internal_error"],
    503: ["busy", "draining", "not_stored", "redis_unavailable"],
}
STATUS_OF = {code: status for status, codes in _CODES.items() for code in codes}


def refuse(request: Request, error: ApiError, route: str, metrics: Metrics, headers: bytes = JSON) -> None:
    """Answer a request with an error, and count it."""
    status = STATUS_OF[error.code]
    headers += header_lines(STATUS_HEADERS.get(status, {}).items())
    request.connection.respond(status, headers, msgspec.json.encode(error.body()))
    metrics.refused(route, error.code)
    metrics.answered(route, status, [time.monotonic() - request.arrived_at])
