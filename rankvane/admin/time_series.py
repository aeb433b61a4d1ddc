"""Turn stored samples into series that can be drawn."""

import math

import numpy as np

from rankvane.admin.experiment_results import trace_point
from rankvane.arrays import Floats
from rankvane.contract.charts import ExperimentTrace, Timeline, TracePoint
from rankvane.contract.times import moment
from rankvane.records.experiment import Experiment
from rankvane.records.surface import Surface
from rankvane.store.charts import KEPT_SAMPLES, LATENCY_BOUNDS_S, STEPS_S, read_samples, read_trace
from rankvane.store.keys import keys_of
from rankvane.store.redis.client import RedisClient, now_ms


def report_timeline(client: RedisClient, surface: Surface, span_s: float) -> Timeline:
    """Return a surface's figures over the span, or over its life if that is shorter, in the finest step that fits."""
    now = now_ms(client, keys_of(surface).log)
    tiers = [read_samples(client, surface.owner, step_s) for step_s in STEPS_S]
    if not all(tiers):
        return Timeline(STEPS_S[0])
    span_ms = min(1000 * span_s, now - min(tier[0].time_ms for tier in tiers))
    at = next((at for at, step_s in enumerate(STEPS_S) if 1000 * step_s * KEPT_SAMPLES >= span_ms), -1)
    step_ms, latest = 1000 * STEPS_S[at], tiers[0][-1]
    samples = [latest]
    for each in reversed(tiers[at]):
        # Where the clock was stepped back, the later samples stand.
        if each.time_ms < samples[0].time_ms:
            samples.insert(0, each)
    # What came after the latest sample is unknown, until two steps without one show that it was nothing.
    end = latest.time_ms if now - latest.time_ms < 2000 * STEPS_S[0] + 1000 else now
    edges = end - step_ms * np.arange(min(math.ceil(max(span_ms, 0) / step_ms), KEPT_SAMPLES - 1), -1, -1)
    times = np.array([each.time_ms for each in samples])
    totals = np.array([(each.decisions, each.clicks, *each.latencies) for each in samples], float)
    decisions, clicks, *latencies = np.diff([np.interp(edges, times, column) for column in totals.T]).clip(min=0)
    standing = [samples[index] for index in (times.searchsorted(edges[1:], "right") - 1).clip(min=0)]
    busy = np.where(decisions > 0, 1, np.nan)
    return Timeline(
        step_s=STEPS_S[at],
        times=[moment(each) for each in edges[1:]],
        searches_per_s=_listed(decisions / STEPS_S[at]),
        clicks_per_search=_listed(clicks / (decisions * busy)),
        lift=[each.lift[0] for each in standing],
        lift_low=[each.lift[1] for each in standing],
        lift_high=[each.lift[2] for each in standing],
        lag_s=[each.lag_s for each in standing],
        median_ms=_listed(busy * _quantile_ms(np.transpose(latencies), 0.5)),
        p99_ms=_listed(busy * _quantile_ms(np.transpose(latencies), 0.99)),
    )


def report_trace(client: RedisClient, experiment: Experiment) -> ExperimentTrace:
    """Return an experiment's intervals over time, up to the present."""
    points = read_trace(client, experiment)
    present = trace_point(client, experiment, experiment.stopped_ms or now_ms(client))
    if points and present.impressions > points[-1].impressions:
        points.append(present._replace(time_ms=max(present.time_ms, points[-1].time_ms)))
    return ExperimentTrace([TracePoint(moment(each.time_ms), each.impressions, each.arms) for each in points])


def _quantile_ms(histograms: Floats, share: float) -> Floats:
    """Return each histogram's quantile, interpolated within its bin as Prometheus does.

    >>> _quantile_ms(np.array([[0, 0, 0, 10] + [0] * 10]), 0.5).tolist()
    [0.75]
    """
    bounds_ms = 1000 * np.array([0, *LATENCY_BOUNDS_S, LATENCY_BOUNDS_S[-1]])
    return np.array(
        [np.interp(share * row.sum(), [0, *row.cumsum()], bounds_ms) if row.any() else np.nan for row in histograms]
    )


def _listed(values: Floats) -> list[float | None]:
    return [None if np.isnan(each) else float(f"{each:.4g}") for each in values.tolist()]
