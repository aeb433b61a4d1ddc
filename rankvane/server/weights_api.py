"""The routes for a ranker's weights, behind the operator token."""

from collections.abc import Callable
from typing import Literal

import msgspec
from flask import Blueprint, Response, request

from rankvane.contract.decoding import decode
from rankvane.contract.weights import ExportFormat, Rollback, exported
from rankvane.engine.reports import find_surface
from rankvane.engine.weights import find_ranker, order_weights, report_weights, sample_features
from rankvane.errors import Refusal, invalid
from rankvane.server.responses import asked_surface, json_response
from rankvane.store.deployment import load_deployment
from rankvane.store.link import Link

_ROLLBACK = msgspec.json.Decoder(Rollback)


class _Asked(msgspec.Struct):
    ranker: str | None = None
    version: int | None = None
    format: ExportFormat | None = None


def _asked() -> _Asked:
    try:
        return msgspec.convert(request.args.to_dict(), _Asked, strict=False)
    except msgspec.ValidationError as error:
        raise invalid(str(error)) from None


def add_weights_routes(api: Blueprint, connect: Callable[[], Link]) -> None:
    @api.get("/weights")
    def get_weights() -> Response:
        asked = _asked()
        with connect() as link:
            surface = find_surface(load_deployment(link), asked_surface())
            report = report_weights(link, surface, find_ranker(surface, asked.ranker), asked.version)
        if asked.format and not report.weights:
            raise Refusal(409, "no_weights", "this ranker has no weight for any feature yet")
        return json_response(exported(report.weights, asked.format, surface.owner) if asked.format else report)

    @api.post("/weights/<any(freeze, unfreeze, rollback):action>")
    def change_weights(action: Literal["freeze", "unfreeze", "rollback"]) -> Response:
        version = decode(_ROLLBACK, request.get_data()).version if action == "rollback" else 0
        with connect() as link:
            surface = find_surface(load_deployment(link), asked_surface())
            ranker = find_ranker(surface, _asked().ranker)
            done = order_weights(link, surface, ranker, action, version)
            return json_response(report_weights(link, surface, ranker), 200 if done else 202)

    @api.get("/features")
    def get_features() -> Response:
        with connect() as link:
            return json_response(sample_features(link, find_surface(load_deployment(link), asked_surface())))
