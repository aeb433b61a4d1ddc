"""What the Flask routes have in common."""

import time

import msgspec
from flask import Response, request

from rankvane.contract.messages import DEFAULT_SURFACE
from rankvane.engine.catalog import REFRESH_S


def json_response(answer: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(answer), status, content_type="application/json")


def once_obeyed(answer: object) -> Response:
    """By the time the caller hears back, every worker has had its look at the new settings."""
    time.sleep(2 * REFRESH_S)
    return json_response(answer)


def asked_surface() -> str:
    return request.args.get("surface") or DEFAULT_SURFACE
