"""Record how each surface and each experiment stands, for the dashboard's charts."""

from collections import Counter
from itertools import compress, islice

from msgspec.structs import astuple, replace

from rankvane.admin.experiment_results import trace_point
from rankvane.admin.surfaces import read_partitions, traffic_of
from rankvane.core.lift import measure_lift
from rankvane.models.batches import TrainingBatch
from rankvane.models.counters.codec import are_common
from rankvane.models.state import QUERIES, State
from rankvane.records.experiment import Experiment
from rankvane.records.surface import Surface
from rankvane.store.charts import STEPS_S, ChartTransaction, Sample, read_latencies, read_samples, read_trace
from rankvane.store.log.reader import LogReader
from rankvane.store.redis.client import RedisClient
from rankvane.store.state.experiment_results import read_results

# An experiment's trace gets a point whenever it has grown by this much, so a billion searches take 400 points.
_TRACE_GROWTH = 1.05
_MOST_LISTED, _MOST_READ = 100, 2000


class TimeSeriesRecorder:
    """Samples one surface's totals and its experiments. While nothing changes it writes nothing."""

    def __init__(self, client: RedisClient, name: str) -> None:
        self._client = client
        self._written = {step_s: next(iter(read_samples(client, name, step_s, 1)), None) for step_s in STEPS_S}
        self._seen = dict(self._written)

    def record(self, surface: Surface) -> None:
        client = self._client
        with_arms, shards = read_partitions(client, surface)
        progress = shards[0]
        decisions, clicks, _ = traffic_of(with_arms)
        value, low, high, *_ = astuple(measure_lift([each.summary() for each in shards], surface.lift_epoch))
        lag_s = max(each.backlog().lag_s for each in with_arms)
        sample = Sample(progress.clock.wall_ms, decisions, clicks, lag_s, (value, low, high), read_latencies(client))
        transaction = ChartTransaction(LogReader(client, surface.name), progress)
        for step_s in STEPS_S:
            seen = self._seen[step_s]
            if seen and seen.time_ms // (1000 * step_s) == sample.time_ms // (1000 * step_s):
                continue
            self._seen[step_s] = sample
            if not seen or sample != replace(seen, time_ms=sample.time_ms, latencies=sample.latencies):
                # The end of a quiet spell is written too, or new traffic would be spread over all of it.
                for each in filter(None, (None if seen is self._written[step_s] else seen, sample)):
                    transaction.add_sample(step_s, each)
                self._written[step_s] = sample
        for experiment in surface.experiments:
            self._record_trace(experiment, transaction, sample.time_ms)
        if transaction:
            transaction.apply()

    def _record_trace(self, experiment: Experiment, transaction: ChartTransaction, now_ms: int) -> None:
        trace, results = read_trace(self._client, experiment), read_results(self._client, experiment)
        if sum(each.searches for each in results.totals) > _TRACE_GROWTH * (trace[-1].impressions if trace else 0):
            transaction.store_trace(experiment, [*trace, trace_point(self._client, experiment, now_ms)])


def busiest_queries(batch: TrainingBatch, state: State) -> dict[str, int]:
    """Estimate the searches of the batch's busiest queries, among those whose text may be stored."""
    decisions = [each for _, entry in batch.entries for each in entry.decisions if not each.erased]
    stride = len(decisions) // _MOST_READ + 1
    searches = Counter([(each.query, each.query_key) for each in decisions[::stride]]).most_common(2 * _MOST_LISTED)
    common = are_common(state.get(QUERIES, [key for (_, key), _ in searches]))
    return {query: count * stride for (query, _), count in islice(compress(searches, common), _MOST_LISTED)}
