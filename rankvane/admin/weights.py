"""Read, freeze and roll back the weights of a surface's rankers."""

import time
from typing import Literal

import numpy as np

from rankvane.contract.times import moment
from rankvane.contract.weights import FeatureSample, PageSample, VersionReport, WeightsReport
from rankvane.errors import ApiError, invalid
from rankvane.models.linear import named_rankers, read_versions, read_weights
from rankvane.policies.rankers.base import Ranker
from rankvane.policies.rankers.table import FeatureTable, tabulate
from rankvane.policies.rankers.versions import WeightsCommand, weights_of_version
from rankvane.records.features import unpack_features, unpack_traces
from rankvane.records.log import Entry, unpack_entry
from rankvane.records.surface import Surface
from rankvane.store.keys import keys_of
from rankvane.store.log.reader import LogReader
from rankvane.store.redis.client import RedisClient, now_ms
from rankvane.store.state.commands import leave_command, waiting_commands
from rankvane.store.state.models import RedisState

_APPLIED_WITHIN_S = 3
_SAMPLE_PAGES, _SAMPLE_NUMBERS, _SAMPLE_ENTRIES = 1000, 500_000, 1000
_SAMPLE_CANDIDATES = 50


def find_ranker(surface: Surface, label: str | None) -> Ranker:
    """Return the surface's ranker. Among several, `label` names a portfolio's policy or an interleaved arm."""
    rankers = named_rankers(surface)
    if label is None and (len(rankers) == 1 or "" in rankers):
        return next(iter(rankers.values()))
    if not rankers:
        raise ApiError("no_ranker", f"surface {surface.name!r} has no policy with weights")
    if label not in rankers:
        raise invalid(f"`ranker`: it is one of {', '.join(filter(None, rankers)) or 'none, so leave it out'}")
    return rankers[label]


def report_weights(client: RedisClient, surface: Surface, ranker: Ranker, version: int | None = None) -> WeightsReport:
    state = RedisState(client, surface)
    present, versions = read_weights(state, ranker), read_versions(state, ranker)
    model = present if version is None else weights_of_version(version, ranker.start(), versions)
    if model is None:
        raise ApiError("unknown_version", f"`version`: {version} was never made, or is no longer kept")
    rank_share, *shares = (abs(model.weights) / (abs(model.weights).sum() or 1)).round(4).tolist()
    return WeightsReport(
        policy=ranker.name,
        weights=model.raw_weights(),
        incoming_rank=float(model.weights[0]),
        shares=dict(zip(model.names, shares, strict=True)),
        incoming_rank_share=rank_share,
        version=model.version,
        searches=model.learned,
        frozen=present.frozen,
        versions=[
            VersionReport(
                each.number,
                moment(each.time_ms),
                each.cause,
                each.model.learned,
                each.model.raw_weights(),
                float(each.model.weights[0]),
            )
            for each in reversed(versions)
        ],
    )


def command_weights(
    client: RedisClient,
    surface: Surface,
    ranker: Ranker,
    action: Literal["freeze", "unfreeze", "rollback"],
    version: int = 0,
) -> bool:
    """Queue a command for the learner, wait briefly, and return whether it has been applied yet."""
    if not ranker.learns:
        raise ApiError("fixed_weights", "a `linear` policy learns nothing; change its `weights` in the settings")
    report_weights(client, surface, ranker, version)
    command = WeightsCommand(ranker.key, now_ms(client, keys_of(surface).log), action, version)
    leave_command(client, surface.name, command)
    deadline = time.monotonic() + _APPLIED_WITHIN_S
    while (waiting := waiting_commands(client, surface.name)) and time.monotonic() < deadline:
        time.sleep(0.05)
    return not waiting


def sample_features(client: RedisClient, surface: Surface) -> FeatureSample:
    """Return the features of the oldest open decisions, for the first 50 candidates of each."""
    pages: list[PageSample] = []
    numbers, readers = 0, [LogReader(client, each.name) for each in surface.shards]
    for reader, logged in ((each, logged) for each in readers for logged in each.open_entries(_SAMPLE_ENTRIES)):
        [(_, packed, attachment)] = reader.read_packed([logged], [logged.id])
        for names, values in _tables(unpack_entry(packed, attachment)) if packed and attachment else ():
            if names and values.shape[1] > 1:
                pages.append(PageSample(names, values[0].astype(np.float32).tobytes()))
                numbers += values.size
        if len(pages) >= _SAMPLE_PAGES or numbers >= _SAMPLE_NUMBERS:
            break
    return FeatureSample(pages)


def _tables(entry: Entry) -> list[FeatureTable]:
    sizes = [min(decision.size, _SAMPLE_CANDIDATES) for decision in entry.decisions]
    for trace in unpack_traces(entry.traces):
        return [FeatureTable(trace.names, trace.values[None, at, : sizes[row]]) for at, row in enumerate(trace.rows)]
    rows = unpack_features(entry.features, {place: list(range(size)) for place, size in enumerate(sizes)})
    ends = np.cumsum(sizes).tolist()
    return [tabulate([rows[end - size : end]], size) for size, end in zip(sizes, ends, strict=True)]
