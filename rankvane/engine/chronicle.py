"""Record how each surface and each experiment stands, for the dashboard's charts."""

from msgspec.structs import astuple, replace

from rankvane.engine.experiment_reports import deciding_interval, report_experiment
from rankvane.engine.lift import measure_lift
from rankvane.engine.reports import read_units, traffic_of
from rankvane.store.entries import LogReader
from rankvane.store.experiment import Experiment
from rankvane.store.link import Link
from rankvane.store.surface import Surface
from rankvane.store.timeline import STEPS_S, Look, Sample, TimelineCommit, read_latencies, read_samples, read_trace

# An experiment is looked at whenever it has grown by this much, so a billion searches take 400 looks.
_LOOK_GROWTH = 1.05


class Chronicle:
    """Of one surface. While nothing changes it writes nothing."""

    def __init__(self, link: Link, name: str) -> None:
        self._link = link
        self._written = {step_s: next(iter(read_samples(link, name, step_s, 1)), None) for step_s in STEPS_S}
        self._seen = dict(self._written)

    def record(self, surface: Surface) -> None:
        link = self._link
        family, shards = read_units(link, surface)
        books = shards[0]
        decisions, clicks, _ = traffic_of(family)
        value, low, high, *_ = astuple(measure_lift([each.summary() for each in shards], surface.lift_epoch))
        lag_s = max(each.backlog().lag_s for each in family)
        sample = Sample(books.clock.wall_ms, decisions, clicks, lag_s, (value, low, high), read_latencies(link))
        commit = TimelineCommit(LogReader(link, surface.name), books)
        for step_s in STEPS_S:
            seen = self._seen[step_s]
            if seen and seen.time_ms // (1000 * step_s) == sample.time_ms // (1000 * step_s):
                continue
            self._seen[step_s] = sample
            if not seen or sample != replace(seen, time_ms=sample.time_ms, latencies=sample.latencies):
                # The end of a quiet spell is written too, or new traffic would be spread over all of it.
                for each in filter(None, (None if seen is self._written[step_s] else seen, sample)):
                    commit.add_sample(step_s, each)
                self._written[step_s] = sample
        for experiment in surface.experiments:
            self._look_at(experiment, commit, sample.time_ms)
        if commit:
            commit.apply()

    def _look_at(self, experiment: Experiment, commit: TimelineCommit, now_ms: int) -> None:
        trace, look = read_trace(self._link, experiment), look_at(self._link, experiment, now_ms)
        if look.impressions > _LOOK_GROWTH * (trace[-1].impressions if trace else 0):
            commit.store_trace(experiment, [*trace, look])


def look_at(link: Link, experiment: Experiment, now_ms: int) -> Look:
    report = report_experiment(link, experiment)
    return Look(now_ms, report.impressions, {arm: deciding_interval(report, arm) for arm in list(report.arms)[1:]})
