"""The operator routes for a ranker's weights."""

from typing import Any, Literal

from rankvane.admin.weights import command_weights, find_ranker, report_weights, sample_features
from rankvane.contract.weights import ExportFormat, FeatureSample, Rollback, WeightsReport, exported
from rankvane.errors import ApiError
from rankvane.records.surface import Surface
from rankvane.server.routes.endpoint import Endpoint
from rankvane.store.redis.client import RedisClient

_ERRORS = 400, 404, 409


@Endpoint("GET", "/weights", "Read or export a ranker's weights", _ERRORS)
def get_weights(
    client: RedisClient,
    surface: Surface,
    ranker: str | None = None,
    version: int | None = None,
    format: ExportFormat | None = None,
) -> WeightsReport | dict[str, Any]:
    report = report_weights(client, surface, find_ranker(surface, ranker), version)
    if format and not report.weights:
        raise ApiError("no_weights", "this ranker has no weight for any feature yet")
    return exported(report.weights, format, surface.owner) if format else report


@Endpoint("POST", "/weights/freeze", "Stop a ranker's learning and exploring", _ERRORS, statuses=[200, 202])
def freeze(client: RedisClient, surface: Surface, ranker: str | None = None) -> tuple[WeightsReport, int]:
    return _command(client, surface, ranker, "freeze")


@Endpoint("POST", "/weights/unfreeze", "Let it learn again", _ERRORS, statuses=[200, 202])
def unfreeze(client: RedisClient, surface: Surface, ranker: str | None = None) -> tuple[WeightsReport, int]:
    return _command(client, surface, ranker, "unfreeze")


@Endpoint("POST", "/weights/rollback", "Go back to a version", _ERRORS, statuses=[200, 202])
def rollback(
    client: RedisClient, surface: Surface, body: Rollback, ranker: str | None = None
) -> tuple[WeightsReport, int]:
    return _command(client, surface, ranker, "rollback", body.version)


@Endpoint("GET", "/features", "Sample logged features", [404])
def get_features(client: RedisClient, surface: Surface) -> FeatureSample:
    return sample_features(client, surface)


def _command(
    client: RedisClient,
    surface: Surface,
    label: str | None,
    action: Literal["freeze", "unfreeze", "rollback"],
    version: int = 0,
) -> tuple[WeightsReport, int]:
    ranker = find_ranker(surface, label)
    applied = command_weights(client, surface, ranker, action, version)
    return report_weights(client, surface, ranker), 200 if applied else 202
