"""Requests and answers about a ranker's weights."""

from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct

ExportFormat = Literal["solr", "opensearch"]


class VersionReport(Struct):
    """`searches` counts those with a click that it had learned from."""

    version: int
    time: datetime
    cause: str
    searches: int
    weights: dict[str, float]
    incoming_rank: float


class WeightsReport(Struct):
    """`weights` are for raw features. `incoming_rank` is the weight of -ln(rank) / 3, which no export can hold.

    `shares` is how much each moves a typical order, and `version` the latest, from which it may have learned on.
    """

    policy: str
    weights: dict[str, float]
    incoming_rank: float
    shares: dict[str, float]
    incoming_rank_share: float
    version: int
    searches: int
    frozen: bool
    versions: list[VersionReport]


class Rollback(Struct, forbid_unknown_fields=True):
    """Version 0 is where the ranker started."""

    version: Annotated[int, Meta(ge=0)]


class PageSample(Struct):
    """One logged search: a row for each candidate in the caller's order, as little-endian float32.

    A column may have been shifted by a constant.
    """

    names: list[str]
    values: bytes


class FeatureSample(Struct):
    pages: list[PageSample]


def exported(weights: dict[str, float], form: ExportFormat, name: str) -> dict[str, Any]:
    """Return the weights as the body for Solr's model store, or for OpenSearch's `_createmodel`."""
    if form == "solr":
        features = [{"name": feature} for feature in weights]
        model = "org.apache.solr.ltr.model.LinearModel"
        return {"class": model, "name": name, "features": features, "params": {"weights": weights}}
    definition = msgspec.json.encode(weights).decode()
    return {"model": {"name": name, "model": {"type": "model/linear", "definition": definition}}}
