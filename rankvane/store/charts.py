"""A surface's totals as time goes by, at four resolutions. Each keeps a fixed number of samples."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from rankvane.arrays import Records
from rankvane.event_detector.signals import READING
from rankvane.experiments.intervals import Interval
from rankvane.records.experiment import Experiment
from rankvane.records.log import encode
from rankvane.records.packing import codec
from rankvane.store.keys import LATENCIES, ShardKeys, results_key
from rankvane.store.log.reader import LogReader
from rankvane.store.redis.client import RedisClient
from rankvane.store.state.fenced import FencedTransaction
from rankvane.store.state.progress import ShardProgress

STEPS_S = 2, 60, 1800, 21_600
KEPT_SAMPLES, KEPT_BUSIEST, KEPT_READINGS = 360, 1000, 240
# The upper ends of the bins in which searches are counted by their time to answer. One more takes the rest.
LATENCY_BOUNDS_S = 0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5
_TRACE_FIELD = "#trace"


class Sample(msgspec.Struct, array_like=True):
    """A surface's totals at one time. A rate is the difference between any two samples."""

    time_ms: int
    decisions: int
    clicks: int
    lag_s: float
    lift: tuple[float | None, float | None, float | None]
    latencies: list[int]
    """Of all surfaces."""


class StoredTracePoint(NamedTuple):
    """How an experiment stood."""

    time_ms: int
    impressions: int
    arms: dict[str, Interval]


_SAMPLE = msgspec.msgpack.Decoder(Sample)


class ChartTransaction(FencedTransaction):
    """Writes the samples and traces that the charts show."""

    def __init__(self, reader: LogReader, progress: ShardProgress) -> None:
        super().__init__(reader, progress, progress.holder, ("timeline_turn", progress.timeline_turn))

    def add_sample(self, step_s: int, sample: Sample) -> None:
        self._write("RPUSH", f"{self._keys.timeline}{step_s}", encode(sample))
        self._write("LTRIM", f"{self._keys.timeline}{step_s}", -KEPT_SAMPLES, -1)

    def store_trace(self, experiment: Experiment, trace: Sequence[StoredTracePoint]) -> None:
        self._write("HSET", f"{self._keys.results}{experiment.number}", _TRACE_FIELD, encode(trace))


def read_samples(client: RedisClient, surface: str, step_s: int, count: int = KEPT_SAMPLES) -> list[Sample]:
    """Return the latest samples at one resolution, oldest first."""
    return list(map(_SAMPLE.decode, client.one("LRANGE", f"{ShardKeys(surface).timeline}{step_s}", -count, -1)))


def read_trace(client: RedisClient, experiment: Experiment) -> list[StoredTracePoint]:
    stored = client.one("HGET", results_key(experiment), _TRACE_FIELD)
    return msgspec.msgpack.decode(stored, type=list[StoredTracePoint]) if stored else []


def add_latencies(client: RedisClient, counts: Sequence[int]) -> None:
    if any(counts):
        client.call(*[("HINCRBY", LATENCIES, at, count) for at, count in enumerate(counts) if count])


def read_latencies(client: RedisClient) -> list[int]:
    return [int(each or 0) for each in client.one("HMGET", LATENCIES, *range(len(LATENCY_BOUNDS_S) + 1))]


def read_busiest(client: RedisClient, surface: str, count: int) -> dict[str, float]:
    """Return the `count` most searched queries with their searches, or all of them for zero."""
    flat = client.one("ZRANGE", ShardKeys(surface).busiest, 0, count - 1, "REV", "WITHSCORES")
    return {query.decode(): float(searches) for query, searches in zip(flat[::2], flat[1::2], strict=True)}


def read_readings(client: RedisClient, surface: str) -> Records:
    """Return the detector's READING records, oldest first."""
    stored = client.one("LRANGE", ShardKeys(surface).readings, 0, -1)
    return np.frombuffer(b"".join(map(codec.decompress, stored)), READING)
