"""What the Flask routes have in common."""

import time
from typing import TypeVar

import msgspec
from flask import Response, request

from rankvane.admin.surfaces import find_surface
from rankvane.contract.messages import DEFAULT_SURFACE
from rankvane.errors import invalid
from rankvane.records.surface import Surface
from rankvane.serving.surfaces import REFRESH_S
from rankvane.store.config.deployment import load_deployment
from rankvane.store.redis.client import RedisClient

T = TypeVar("T")


def json_response(answer: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(answer), status, content_type="application/json")


def once_applied(answer: object) -> Response:
    """By the time the caller hears back, every worker has had its look at the new settings."""
    time.sleep(2 * REFRESH_S)
    return json_response(answer)


def asked_surface() -> str:
    return request.args.get("surface") or DEFAULT_SURFACE


def found_surface(client: RedisClient) -> Surface:
    return find_surface(load_deployment(client), asked_surface())


def read_arguments(kind: type[T]) -> T:
    try:
        return msgspec.convert(request.args.to_dict(), kind, strict=False)
    except msgspec.ValidationError as error:
        raise invalid(str(error)) from None
