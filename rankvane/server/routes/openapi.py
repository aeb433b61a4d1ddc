"""The OpenAPI document. Its schemas come from the very types that validate requests."""

from functools import cache
from http import HTTPStatus
from typing import Annotated, Any

import msgspec

from rankvane import __version__
from rankvane.contract.charts import ExperimentTrace, QueryDetail, RankerList, Span, Timeline, TopQueries
from rankvane.contract.events import (
    EventList,
    EventRequest,
    FeedList,
    LabelRequest,
    News,
    NewsAnswer,
    OrderAnswer,
    ReviewList,
)
from rankvane.contract.experiments import ExperimentList, ExperimentReport, ExperimentSettings, Promotion
from rankvane.contract.history import ForgetReport, ForgetRequest, ImportAnswer, ImportRequest
from rankvane.contract.messages import (
    MAX_BATCH,
    ClickAnswer,
    ClickRequest,
    ErrorAnswer,
    SelectAnswer,
    SelectRequest,
)
from rankvane.contract.operator import QueryReport, Status, SurfaceList, SurfaceReport
from rankvane.contract.settings import Name, Settings
from rankvane.contract.weights import ExportFormat, FeatureSample, Rollback, WeightsReport

Json = dict[str, Any]

_BATCH = msgspec.Meta(max_length=MAX_BATCH)
_OPTIONAL_KEY: list[Json] = [{}, {"apiKey": []}]
_OPERATOR: list[Json] = [{"operatorToken": []}]


@cache
def openapi_document() -> Json:
    components: Json = {}

    def schema(kind: Any) -> Json:
        (reference,), found = msgspec.json.schema_components([kind], ref_template="#/components/schemas/{name}")
        components.update(found)
        return reference

    def content(*kinds: Any) -> Json:
        schemas = list(map(schema, kinds))
        return {"application/json": {"schema": schemas[0] if len(schemas) == 1 else {"anyOf": schemas}}}

    def operation(summary: str, answers: dict[int, Json], errors: list[int], **more: Any) -> Json:
        answers = answers | dict.fromkeys(errors, content(ErrorAnswer))
        responses = {str(code): {"description": HTTPStatus(code).phrase, "content": answers[code]} for code in answers}
        return {"summary": summary, "responses": responses, **more}

    def body(*kinds: Any) -> Json:
        return {"required": True, "content": content(*kinds)}

    def operator(summary: str, answer: Any, errors: list[int], status: int = 200, **more: Any) -> Json:
        return operation(summary, {status: content(answer)}, [401, 503, *errors], security=_OPERATOR, **more)

    def in_query(name: str, kind: Any = str) -> Json:
        return {"name": name, "in": "query", "schema": schema(kind)}

    def weights_order(summary: str, **more: Any) -> Json:
        answers = dict.fromkeys((200, 202), content(WeightsReport))
        return operation(summary, answers, [400, 401, 404, 409, 503], security=_OPERATOR, parameters=of_ranker, **more)

    select_answers = schema(SelectAnswer), schema(ErrorAnswer)
    click_answers = schema(ClickAnswer), schema(ErrorAnswer)
    select_batch, click_batch = (
        {"type": "array", "items": {"anyOf": each}} for each in (select_answers, click_answers)
    )
    query_parameters = [in_query("surface"), in_query("query")]
    of_ranker = [in_query("surface"), in_query("ranker")]
    on_surface = query_parameters[:1]
    named = [{"name": "name", "in": "path", "required": True, "schema": schema(Name)}]
    plain = {200: content(dict[str, str])}
    paths = {
        "/select": {
            "post": operation(
                "Order one list of results, or an array of lists",
                {200: {"application/json": {"schema": {"anyOf": [select_answers[0], select_batch]}}}},
                [400, 401, 404, 408, 413, 415, 503],
                requestBody=body(SelectRequest, Annotated[list[SelectRequest], _BATCH]),
                security=_OPTIONAL_KEY,
            )
        },
        "/click": {
            "post": operation(
                "Report a click or another reward, or an array of them",
                {202: content(ClickAnswer), 200: {"application/json": {"schema": click_batch}}},
                [400, 401, 404, 408, 410, 413, 415, 422, 503],
                requestBody=body(ClickRequest, Annotated[list[ClickRequest], _BATCH]),
                security=_OPTIONAL_KEY,
            )
        },
        "/api/surfaces": {"get": operator("List the surfaces", SurfaceList, [])},
        "/api/surfaces/{name}": {
            "parameters": named,
            "get": operator("Read a surface's settings and totals", SurfaceReport, [404]),
            "put": operator(
                "Create a surface or replace its settings",
                SurfaceReport,
                [400, 404, 409],
                requestBody=body(Settings),
            ),
        },
        "/api/queries": {"get": operator("Read a query's counters", QueryReport, [404], parameters=query_parameters)},
        "/api/queries/top": {
            "get": operator("List the busiest and the most improved", TopQueries, [404], parameters=on_surface)
        },
        "/api/queries/detail": {
            "get": operator(
                "Read a query's orders, signals and events", QueryDetail, [404], parameters=query_parameters
            )
        },
        "/api/timeline": {
            "get": operator(
                "Read a surface's figures over time",
                Timeline,
                [400, 404],
                parameters=[*on_surface, in_query("span_s", Span)],
            )
        },
        "/api/news": {"post": operator("Add stories", NewsAnswer, [400], 202, requestBody=body(News))},
        "/api/feeds": {"get": operator("Read how each feed last fared", FeedList, [])},
        "/api/events": {
            "get": operator("List a surface's events", EventList, [404], parameters=on_surface),
            "post": operator("Announce a new meaning", OrderAnswer, [400, 404], 202, requestBody=body(EventRequest)),
        },
        "/api/events/review": {"get": operator("List alarms to label", ReviewList, [404], parameters=on_surface)},
        "/api/events/{id}/label": {
            "parameters": [{"name": "id", "in": "path", "required": True, "schema": schema(int)}],
            "put": operator("Label an event", OrderAnswer, [400, 404], 202, requestBody=body(LabelRequest)),
        },
        "/api/experiments": {"get": operator("List the experiments", ExperimentList, [])},
        "/api/experiments/{name}": {
            "parameters": named,
            "get": operator("Read an experiment's results", ExperimentReport, [404]),
            "put": operator(
                "Start or ramp it", ExperimentReport, [400, 404, 409], requestBody=body(ExperimentSettings)
            ),
            "delete": operator("Delete a stopped experiment's results", dict[str, str], [404, 409]),
        },
        "/api/experiments/{name}/trace": {
            "parameters": named,
            "get": operator("Read its intervals over time", ExperimentTrace, [404]),
        },
        "/api/experiments/{name}/stop": {"parameters": named, "post": operator("Stop it", ExperimentReport, [404])},
        "/api/experiments/{name}/promote": {
            "parameters": named,
            "post": operator(
                "Make an arm the surface's policy",
                ExperimentReport,
                [400, 404, 409],
                requestBody={"content": content(Promotion)},
            ),
        },
        "/api/rankers": {"get": operator("List the policies that have weights", RankerList, [])},
        "/api/weights": {
            "get": operation(
                "Read or export a ranker's weights",
                {200: content(WeightsReport, dict[str, Any])},
                [400, 401, 404, 409, 503],
                security=_OPERATOR,
                parameters=[*of_ranker, in_query("version", int), in_query("format", ExportFormat)],
            )
        },
        "/api/weights/freeze": {"post": weights_order("Stop a ranker's learning and exploring")},
        "/api/weights/unfreeze": {"post": weights_order("Let it learn again")},
        "/api/weights/rollback": {"post": weights_order("Go back to a version", requestBody=body(Rollback))},
        "/api/features": {"get": operator("Sample logged features", FeatureSample, [404], parameters=on_surface)},
        "/api/forget": {"post": operator("Erase a person", ForgetReport, [400], 202, requestBody=body(ForgetRequest))},
        "/api/forget/{name}": {"parameters": named, "get": operator("Read how far that has come", ForgetReport, [404])},
        "/api/archives/{name}": {
            "parameters": named,
            "delete": operator("Stop waiting for an archive that is gone", dict[str, str], [404]),
        },
        "/api/imports": {
            "post": operator("Count past searches", ImportAnswer, [400, 404], 202, requestBody=body(ImportRequest))
        },
        "/api/status": {"get": operator("Read the learner's backlog", Status, [])},
        "/healthz": {"get": operation("Whether the process answers", plain, [])},
        "/readyz": {"get": operation("Whether to send it traffic", plain, [503])},
        "/metrics": {"get": operation("Prometheus metrics", {200: {"text/plain": {"schema": schema(str)}}}, [])},
        "/openapi.json": {"get": operation("This document", {200: content(dict[str, Any])}, [])},
    }
    bearer = {"type": "http", "scheme": "bearer"}
    return {
        "openapi": "3.1.0",
        "info": {"title": "Rankvane", "version": __version__},
        "paths": paths,
        "components": {"schemas": components, "securitySchemes": {"apiKey": bearer, "operatorToken": bearer}},
    }
