"""The OpenAPI document. Its schemas come from the very types that validate requests."""

from collections.abc import Sequence
from functools import cache
from http import HTTPStatus
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

import msgspec

from rankvane import __version__
from rankvane.contract.messages import MAX_BATCH, ClickAnswer, ClickRequest, ErrorAnswer, SelectAnswer, SelectRequest
from rankvane.records.surface import Surface
from rankvane.server.routes.endpoint import PATH_PARAMETER, Endpoint
from rankvane.server.routes.operator import ENDPOINTS

Json = dict[str, Any]


@cache
def openapi_document() -> Json:
    document = _Document()
    document.add_search_routes()
    for endpoint in ENDPOINTS:
        document.add_endpoint(endpoint)
    document.add_open_routes()
    bearer = {"type": "http", "scheme": "bearer"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Rankvane", "version": __version__},
        "paths": document.paths,
        "components": {"schemas": document.schemas, "securitySchemes": {"apiKey": bearer, "operatorToken": bearer}},
    }


class _Document:
    def __init__(self) -> None:
        self.paths: dict[str, Json] = {}
        self.schemas: Json = {}

    def add_endpoint(self, endpoint: Endpoint) -> None:
        more: Json = {"security": [{"operatorToken": []}]}
        if endpoint.body:
            required = {"required": True} if endpoint.needs_body else {}
            more["requestBody"] = required | {"content": _json(self._schema(endpoint.body.annotation))}
        if endpoint.in_query:
            more["parameters"] = [
                {"name": name, "in": "query", "schema": self._schema(str if kind is Surface else kind)}
                for name, kind in endpoint.in_query.items()
            ]
        answer = get_args(endpoint.answer)[0] if len(endpoint.statuses) > 1 else endpoint.answer
        answers = dict.fromkeys(endpoint.statuses, _json(self._schema(answer)))
        path = "/api" + PATH_PARAMETER.sub(r"{\1}", endpoint.path)
        self._add(
            endpoint.method.lower(), path, endpoint.summary, answers, sorted([401, 503, *endpoint.errors]), **more
        )
        if endpoint.in_path:
            self.paths[path]["parameters"] = [
                {"name": name, "in": "path", "required": True, "schema": self._schema(kind)}
                for name, kind in endpoint.in_path.items()
            ]

    def add_search_routes(self) -> None:
        def array_of(answer: Any) -> Json:
            return {"type": "array", "items": self._schema(answer | ErrorAnswer)}

        def add(path: str, summary: str, request: Any, answers: dict[int, Json], *errors: int) -> None:
            batch = Annotated[list[request], msgspec.Meta(max_length=MAX_BATCH)]
            body = {"required": True, "content": _json(self._schema(request | batch))}
            statuses = sorted([400, 401, 404, 408, 413, 415, 503, *errors])
            self._add("post", path, summary, answers, statuses, requestBody=body, security=[{}, {"apiKey": []}])

        answers = {200: _json({"anyOf": [self._schema(SelectAnswer), array_of(SelectAnswer)]})}
        add("/select", "Order one list of results, or an array of lists", SelectRequest, answers)
        answers = {202: _json(self._schema(ClickAnswer)), 200: _json(array_of(ClickAnswer))}
        add("/click", "Report a click or another reward, or an array of them", ClickRequest, answers, 410, 422)

    def add_open_routes(self) -> None:
        status = {200: _json(self._schema(dict[str, str]))}
        self._add("get", "/healthz", "Whether the process answers", status)
        self._add("get", "/readyz", "Whether to send it traffic", status, [503])
        self._add("get", "/metrics", "Prometheus metrics", {200: {"text/plain": {"schema": self._schema(str)}}})
        self._add("get", "/openapi.json", "This document", {200: _json(self._schema(dict[str, Any]))})

    def _add(
        self, method: str, path: str, summary: str, answers: dict[int, Json], errors: Sequence[int] = (), **more: Any
    ) -> None:
        answers = answers | dict.fromkeys(errors, _json(self._schema(ErrorAnswer)))
        responses = {str(code): {"description": HTTPStatus(code).phrase, "content": answers[code]} for code in answers}
        self.paths.setdefault(path, {})[method] = {"summary": summary, "responses": responses, **more}

    def _schema(self, kind: Any) -> Json:
        """Return a type's schema, and keep the named schemas that it refers to."""
        # msgspec takes no union of two kinds of object. `None` only marks an argument as optional.
        if get_origin(kind) in (Union, UnionType):
            choices = [self._schema(each) for each in get_args(kind) if each is not NoneType]
            return {"anyOf": choices} if len(choices) > 1 else choices[0]
        (schema,), named = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
        self.schemas.update(named)
        return schema


def _json(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}
