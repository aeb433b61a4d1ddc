"""Prometheus metrics. Every label is a fixed word or a name that the operator chose."""

import os
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from filelock import FileLock, Timeout
from prometheus_client import CollectorRegistry, Counter, generate_latest, values
from prometheus_client.metrics_core import Metric
from prometheus_client.multiprocess import MultiProcessCollector

from rankvane.contract.messages import CLICK, DEFAULT_SURFACE
from rankvane.server.metrics.latency import BINS, SECONDS, with_histogram
from rankvane.server.metrics.stored import StoreCollector
from rankvane.store.charts import LATENCY_BOUNDS_S

_FILE_BYTES = 1 << 19
_bin_of = partial(bisect_left, LATENCY_BOUNDS_S)


class Metrics:
    """One worker's share of the counters."""

    def __init__(self) -> None:
        # A new worker carries on in the files of one that died, so files do not pile up and no count drops.
        folder = Path(os.environ["PROMETHEUS_MULTIPROC_DIR"])
        slot, self._slot_lock = _claim_slot(folder)
        if not (file := folder / f"counter_{slot}.db").exists():
            # prometheus-client would map a sparse file, and on a full disk a new series would then kill the worker.
            file.write_bytes(bytes(_FILE_BYTES))
        values.ValueClass = values.MultiProcessValue(lambda: slot)  # type: ignore[no-untyped-call]

        def counter(name: str, text: str, *labels: str) -> Callable[..., Counter]:
            return cache(Counter(f"rankvane_{name}", text, labels, registry=None).labels)

        self._requests = counter("requests", "HTTP requests answered", "route", "status")
        self._errors = counter("errors", "Refused requests and array items", "route", "code")
        self._decisions = counter("decisions", "Decisions logged", "surface")
        self._degraded = counter("degraded_answers", "Searches answered in the caller's order", "cause")
        self._clicks = counter("clicks", "Clicks accepted, not counting repeats", "surface")
        self._conversions = counter("conversions", "Other rewards accepted", "surface", "type")
        self._refused = counter("refused_clicks", "Clicks and other rewards refused", "cause")
        self._latency_bins = counter(BINS, "Answers by bin of time", "route", "bin")
        self._latency_seconds = counter(SECONDS, "Their time in all", "route")
        self._search_latencies = [0] * (len(LATENCY_BOUNDS_S) + 1)
        # A series that starts at zero lets `increase` see its first event.
        for cause in "redis_unavailable", "redis_full", "overloaded", "internal_error":
            self._degraded(cause)
        for cause in "unknown_decision", "window_closed", "not_shown", "unknown_type", "not_stored":
            self._refused(cause)
        self._errors("select", "invalid_request")
        self._decisions(DEFAULT_SURFACE)
        self._clicks(DEFAULT_SURFACE)

    def answered(self, route: str, status: int, durations_s: Sequence[float]) -> None:
        self._requests(route, status).inc(len(durations_s))
        self._latency_seconds(route).inc(sum(durations_s))
        bins = list(map(_bin_of, durations_s))
        for each in set(bins):
            self._latency_bins(route, each).inc(count := bins.count(each))
            self._search_latencies[each] += count * (route == "select")

    def take_search_latencies(self) -> list[int]:
        """Return the searches in each latency bin since the last call."""
        taken, self._search_latencies = self._search_latencies, [0] * len(self._search_latencies)
        return taken

    def refused(self, route: str, code: str) -> None:
        self._errors(route, code).inc()
        if route == "click":
            self._refused(code).inc()

    def logged(self, surface: str, decisions: int) -> None:
        self._decisions(surface).inc(decisions)

    def degraded(self, cause: str, answers: int) -> None:
        self._degraded(cause).inc(answers)

    def accepted(self, surface: str, kind: str, rewards: int) -> None:
        (self._clicks(surface) if kind == CLICK else self._conversions(surface, kind)).inc(rewards)


def _claim_slot(folder: Path) -> tuple[int, FileLock]:
    slot = 0
    while True:
        lock = FileLock(folder / f"slot-{slot}.lock", blocking=False)
        try:
            lock.acquire()
        except Timeout:
            slot += 1
        else:
            return slot, lock


class _AllWorkers:
    def collect(self) -> Iterator[Metric]:
        return with_histogram(MultiProcessCollector(None).collect())  # type: ignore[no-untyped-call]


def scrape(redis_url: str) -> bytes:
    """Return all workers' metrics and the stored ones, in Prometheus's text format."""
    registry = CollectorRegistry()
    registry.register(_AllWorkers())
    registry.register(StoreCollector(redis_url))
    return generate_latest(registry)
