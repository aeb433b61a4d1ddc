"""What the answers that are written on the event loop have in common."""

import time

import msgspec

from rankvane.errors import ApiError
from rankvane.server.http.connection import Request, header_lines
from rankvane.server.metrics.workers import Metrics

JSON = b"content-type: application/json\r\n"
STATUS_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 415: {"Accept-Encoding": "gzip"}, 503: {"Retry-After": "1"}}


def refuse(request: Request, refusal: ApiError, route: str, metrics: Metrics, headers: bytes = JSON) -> None:
    headers += header_lines(STATUS_HEADERS.get(refusal.status, {}).items())
    request.connection.respond(refusal.status, headers, msgspec.json.encode(refusal.body()))
    metrics.refused(route, refusal.code)
    metrics.answered(route, refusal.status, [time.monotonic() - request.arrived_at])
