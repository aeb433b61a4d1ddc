"""Run the live volume detector over one series, with a row for a bucket."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import numpy as np
from matplotlib.dates import date2num

from rankvane.arrays import Floats
from rankvane.event_detector.episodes import EPISODE, FEATURES, follow_episodes
from rankvane.event_detector.volume import STALE_BUCKETS, TUNED, VOLUME, Tuning, score_volume, start_over
from rankvane.simulation.plots import plotting
from rankvane.tabular.series import Series


class VolumeAlarm(msgspec.Struct):
    """One alarm. `value` is the count that sounded it, and `score` the volume feature's peak."""

    time: datetime
    value: float
    score: float


def scan(series: Series, advance: Callable[[int], None] = lambda rows: None) -> list[VolumeAlarm]:
    return alarms_of(series, volume_scores(series, advance=advance))[0]


def volume_scores(series: Series, tuning: Tuning = TUNED, advance: Callable[[int], None] = lambda rows: None) -> Floats:
    """Return a row of scores for each count, with a column for each of the tuning's values."""
    volume = np.zeros(np.broadcast(*tuning).size, VOLUME)
    traffic, scores = np.zeros_like(volume["usual"]), np.zeros((len(series.counts), len(volume)))
    for row, (count, time_ms, elapsed) in enumerate(zip(series.counts, *_clock(series), strict=True)):
        if elapsed > STALE_BUCKETS:
            start_over(volume)
        traffic[:, 0] = count
        # A gap in a file is no lull, so a row stands for one bucket.
        scores[row] = score_volume(volume, traffic, row, 1, max(time_ms, 0), tuning)
        advance(1)
    return scores


def alarms_of(series: Series, scores: Floats) -> list[list[VolumeAlarm]]:
    """Group each column of scores into episodes. An alarm has the time at which its score reached 1."""
    episodes, features = np.zeros(scores.shape[1], EPISODE), np.zeros((scores.shape[1], len(FEATURES)))
    peaks: list[dict[int, float]] = [{} for _ in episodes]
    for row, elapsed in enumerate(_clock(series)[1]):
        features[:, 0] = scores[row]
        follow_episodes(episodes, features, np.array(row), elapsed)
        for column in np.flatnonzero(episodes["left"]).tolist():
            peaks[column][int(episodes["began"][column])] = round(float(episodes["peak"][column, 0]), 2)
    return [[VolumeAlarm(series.times[at], series.counts[at], peak) for at, peak in each.items()] for each in peaks]


def _clock(series: Series) -> tuple[list[int], list[int]]:
    """Return each row's time, and how many buckets it is after the one before."""
    times_ms = [int(time.replace(tzinfo=time.tzinfo or UTC).timestamp() * 1000) for time in series.times]
    steps = np.diff(times_ms)
    return times_ms, [1, *np.maximum(steps / max(np.median(steps), 1), 1).round().astype(int).tolist()]


def save_plot(series: Series, alarms: list[VolumeAlarm], title: str, file: Path) -> None:
    with plotting(file, title, "", "count") as axes:
        axes.plot(date2num(series.times), series.counts, linewidth=0.7, label="volume")  # type: ignore[no-untyped-call]
        times = date2num([alarm.time for alarm in alarms])  # type: ignore[no-untyped-call]
        axes.scatter(times, [alarm.value for alarm in alarms], color="crimson", zorder=3, label="alarm")
        axes.xaxis_date()
