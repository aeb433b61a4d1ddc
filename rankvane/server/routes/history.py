"""The routes that erase a person and import past searches, behind the operator token."""

from collections.abc import Callable

import msgspec
from flask import Blueprint, Response, request

from rankvane.admin.erasure import abandon_archive, forget_person, report_forgetting
from rankvane.admin.imports import import_searches
from rankvane.contract.decoding import decode
from rankvane.contract.history import ForgetRequest, ImportRequest
from rankvane.server.routes.endpoint import json_response
from rankvane.store.redis.client import RedisClient

_FORGET = msgspec.json.Decoder(ForgetRequest)
_IMPORT = msgspec.json.Decoder(ImportRequest)


def add_history_routes(api: Blueprint, connect: Callable[[], RedisClient]) -> None:
    @api.post("/forget")
    def forget() -> Response:
        person = decode(_FORGET, request.get_data())
        with connect() as client:
            return json_response(forget_person(client, person), 202)

    @api.get("/forget/<name>")
    def get_forgetting(name: str) -> Response:
        with connect() as client:
            return json_response(report_forgetting(client, name))

    @api.delete("/archives/<name>")
    def delete_archive(name: str) -> Response:
        with connect() as client:
            abandon_archive(client, name)
        return json_response({"status": "deleted"})

    @api.post("/imports")
    def post_import() -> Response:
        part = decode(_IMPORT, request.get_data())
        with connect() as client:
            return json_response(import_searches(client, part), 202)
