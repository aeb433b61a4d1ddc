"""What the Flask routes have in common."""

import msgspec
from flask import Response, request

from rankvane.contract.messages import DEFAULT_SURFACE


def json_response(answer: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(answer), status, content_type="application/json")


def asked_surface() -> str:
    return request.args.get("surface") or DEFAULT_SURFACE
