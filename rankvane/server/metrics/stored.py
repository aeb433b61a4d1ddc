"""Metrics that are read from Redis at each scrape, so the learner's lag is right even when the learner is dead."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import get_args

from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric

from rankvane.admin.experiment_results import deciding_interval, report_experiment
from rankvane.admin.surfaces import read_partitions, status_from
from rankvane.contract.operator import Lift, Status
from rankvane.core.lift import measure_lift
from rankvane.event_detector.events import EventState
from rankvane.news.poller import listed_feeds
from rankvane.records.summary import Summary
from rankvane.store.config.deployment import Deployment, load_deployment
from rankvane.store.config.experiments import is_on_record
from rankvane.store.config.news import read_feeds
from rankvane.store.redis.client import RedisClient
from rankvane.store.redis.connection import StoreUnavailable

_TIMEOUT_S = 0.5


class StoreCollector:
    """A Prometheus collector of what Redis holds."""

    def __init__(self, redis_url: str) -> None:
        self._redis_url = redis_url

    def collect(self) -> Iterator[Metric]:
        try:
            with RedisClient(self._redis_url, _TIMEOUT_S) as client:
                stored = list(_read_metrics(client))
        except StoreUnavailable:
            stored = []
        yield GaugeMetricFamily("rankvane_redis_up", "Whether Redis answers", bool(stored))
        yield from stored


def _read_metrics(client: RedisClient) -> Iterator[Metric]:
    deployment, partitions, summaries = load_deployment(client), {}, {}
    for name, surface in deployment.surfaces.items():
        partitions[name], shards = read_partitions(client, surface)
        summaries[name] = [each.summary() for each in shards]
    yield from _health(status_from(client, partitions))
    yield from _lift(
        {name: measure_lift(summaries[name], each.lift_epoch) for name, each in deployment.surfaces.items()}
    )
    feeds = read_feeds(client)
    failing = sum(bool(feeds[url].error) for url in listed_feeds(deployment) if url in feeds)
    yield GaugeMetricFamily("rankvane_feeds_failing", "Feeds whose last poll failed", failing)
    yield _events(summaries)
    yield from _experiments(client, deployment)


def _gauge(
    name: str, text: str, labels: Sequence[str], samples: Iterable[tuple[Sequence[str], float | None]]
) -> Metric:
    gauge = GaugeMetricFamily(f"rankvane_{name}", text, labels=labels)
    for values, number in samples:
        if number is not None:
            gauge.add_metric(values, number)
    return gauge


def _health(status: Status) -> Iterator[Metric]:
    yield GaugeMetricFamily("rankvane_redis_used_bytes", "Redis's memory in use", status.redis_used_bytes)
    yield GaugeMetricFamily("rankvane_redis_max_bytes", "Redis's maxmemory, or 0", status.redis_max_bytes)
    yield GaugeMetricFamily("rankvane_archive_bytes", "The size of the archive", status.archive_bytes)
    days = math.inf if status.archive_days_until_full is None else status.archive_days_until_full
    yield GaugeMetricFamily("rankvane_archive_days_until_full", "Until it fills its disk, at its present pace", days)
    for name, text, field in (
        ("damaged_records", "Records that were ever set aside because they could not be decoded", "damaged"),
        ("click_level", "Recent clicks over the usual", "click_level"),
        ("robot_share", "The share of recent searches that were set aside as not human", "robot_share"),
        ("learner_up", "Whether a learner holds the lease", "learner"),
        ("learner_lag_seconds", "How far the learner is behind the log", "lag_s"),
        ("learner_lag_records", "Records that the learner has not read", "lag"),
        ("open_decisions", "Decisions that have not been settled", "open"),
        ("unarchived_records", "Settled decisions and late conversions that wait for the archive", "unarchived"),
    ):
        yield _gauge(name, text, ["surface"], (([key], getattr(each, field)) for key, each in status.surfaces.items()))
    failing = (([name], bool(each.archive_error)) for name, each in status.surfaces.items())
    yield _gauge("archive_failing", "Whether the last write to the archive failed", ["surface"], failing)


def _lift(lifts: Mapping[str, Lift]) -> Iterator[Metric]:
    for name, text, field in (
        ("lift", "The gain in clicks per search over the holdout, as a share", "value"),
        ("lift_low", "Its lower bound", "low"),
        ("lift_high", "Its upper bound", "high"),
    ):
        yield _gauge(name, text, ["surface"], (([key], getattr(each, field)) for key, each in lifts.items()))


def _events(summaries: Mapping[str, Sequence[Summary]]) -> Metric:
    events = CounterMetricFamily("rankvane_events", "Alarms that have entered each state", labels=["surface", "state"])
    for surface, state in product(summaries, get_args(EventState)):
        events.add_metric([surface, state], sum(each.events.get(state, 0) for each in summaries[surface]))
    return events


def _experiments(client: RedisClient, deployment: Deployment) -> Iterator[Metric]:
    """Yield the metrics of experiments that run or are still settling, and have not been deleted."""
    settling = [each for surface in deployment.surfaces.values() for each in surface.experiments]
    reports = [report_experiment(client, each) for each in settling if is_on_record(client, each)]
    for name, text, field in (
        ("running", "Whether it has not been stopped", lambda report: not report.stopped),
        ("missing_ranking", "Searches left out for lack of a ranking", lambda report: report.missing_ranking),
        ("sample_ratio_alarm", "Whether users are split unevenly", lambda report: report.sample_ratio_alarm),
    ):
        yield _gauge(f"experiment_{name}", text, ["experiment"], (([each.name], field(each)) for each in reports))
    for name, text, of_arm in (
        ("users", "People in the results", lambda report, arm: report.arms[arm].users),
        ("impressions", "Searches in the results", lambda report, arm: report.arms[arm].impressions),
        ("winner", "Whether the arm is the winner", lambda report, arm: report.winner == arm),
        ("arm_stopped", "Whether the guardrail stopped the arm", lambda report, arm: report.arms[arm].stopped),
        ("effect", "Lift or preference against the control", lambda *arm: deciding_interval(*arm).value),
        ("effect_low", "Its lower bound", lambda *arm: deciding_interval(*arm).low),
        ("effect_high", "Its upper bound", lambda *arm: deciding_interval(*arm).high),
    ):
        samples = (([each.name, arm], of_arm(each, arm)) for each in reports for arm in each.arms)
        yield _gauge(f"experiment_{name}", text, ["experiment", "arm"], samples)
