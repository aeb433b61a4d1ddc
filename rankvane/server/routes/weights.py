"""The routes for a ranker's weights, behind the operator token."""

from collections.abc import Callable
from typing import Literal

import msgspec
from flask import Blueprint, Response, request

from rankvane.admin.weights import command_weights, find_ranker, report_weights, sample_features
from rankvane.contract.decoding import decode
from rankvane.contract.weights import ExportFormat, Rollback, exported
from rankvane.errors import ApiError
from rankvane.server.routes.endpoint import found_surface, json_response, read_arguments
from rankvane.store.redis.client import RedisClient

_ROLLBACK = msgspec.json.Decoder(Rollback)


class _Asked(msgspec.Struct):
    ranker: str | None = None
    version: int | None = None
    format: ExportFormat | None = None


def add_weights_routes(api: Blueprint, connect: Callable[[], RedisClient]) -> None:
    @api.get("/weights")
    def get_weights() -> Response:
        asked = read_arguments(_Asked)
        with connect() as client:
            surface = found_surface(client)
            report = report_weights(client, surface, find_ranker(surface, asked.ranker), asked.version)
        if asked.format and not report.weights:
            raise ApiError("no_weights", "this ranker has no weight for any feature yet")
        return json_response(exported(report.weights, asked.format, surface.owner) if asked.format else report)

    @api.post("/weights/<any(freeze, unfreeze, rollback):action>")
    def change_weights(action: Literal["freeze", "unfreeze", "rollback"]) -> Response:
        version = decode(_ROLLBACK, request.get_data()).version if action == "rollback" else 0
        with connect() as client:
            surface = found_surface(client)
            ranker = find_ranker(surface, read_arguments(_Asked).ranker)
            done = command_weights(client, surface, ranker, action, version)
            return json_response(report_weights(client, surface, ranker), 200 if done else 202)

    @api.get("/features")
    def get_features() -> Response:
        with connect() as client:
            return json_response(sample_features(client, found_surface(client)))
