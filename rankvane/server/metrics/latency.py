"""The histogram of times to answer. Workers count it in plain counters, which take a whole batch in one step."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import accumulate

from prometheus_client.metrics_core import HistogramMetricFamily, Metric
from prometheus_client.utils import floatToGoString

from rankvane.store.charts import LATENCY_BOUNDS_S

BINS, SECONDS = "latency_bins", "latency_seconds"
_BOUNDS = [*map(floatToGoString, LATENCY_BOUNDS_S), "+Inf"]


def with_histogram(families: Iterable[Metric]) -> Iterator[Metric]:
    """Yield the same metrics, with the histogram in place of its counters."""
    counts: defaultdict[str, list[float]] = defaultdict(lambda: [0] * len(_BOUNDS))
    seconds: dict[str, float] = {}
    for family in families:
        if family.name.endswith(BINS):
            for sample in family.samples:
                counts[sample.labels["route"]][int(sample.labels["bin"])] = sample.value
        elif family.name.endswith(SECONDS):
            seconds = {sample.labels["route"]: sample.value for sample in family.samples}
        else:
            yield family
    histogram = HistogramMetricFamily("rankvane_request_duration_seconds", "Time to answer", labels=["route"])
    for route, bins in counts.items():
        histogram.add_metric([route], list(zip(_BOUNDS, accumulate(bins), strict=True)), seconds.get(route, 0))
    yield histogram
