"""Run the live volume detector over one series, with a row for a bucket."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

import msgspec
import numpy as np
from matplotlib.dates import date2num

from rankvane.event_detector.episodes import EPISODE, FEATURES, follow_episodes
from rankvane.event_detector.volume import VOLUME, score_volume
from rankvane.simulation.plots import plotting
from rankvane.tabular.series import Series


class VolumeAlarm(msgspec.Struct):
    """One alarm. `value` is the count that sounded it, and `score` the volume feature's peak."""

    time: datetime
    value: float
    score: float


def scan(series: Series, advance: Callable[[int], None] = lambda rows: None) -> list[VolumeAlarm]:
    times_ms = np.array([time.replace(tzinfo=time.tzinfo or UTC).timestamp() * 1000 for time in series.times])
    steps = np.diff(times_ms)
    elapsed = [1, *np.maximum(steps / np.median(steps), 1).round().astype(int).tolist()]
    volume, episode, features = np.zeros(1, VOLUME), np.zeros(1, EPISODE), np.zeros((1, len(FEATURES)))
    alarms: dict[int, VolumeAlarm] = {}
    for row, count in enumerate(series.counts):
        features[:, 0] = score_volume(volume, np.array([count]), 1, max(int(times_ms[row]), 0), elapsed[row])
        follow_episodes(episode, features, row, elapsed[row])
        if episode["left"][0]:
            began, peak = int(episode["began"][0]), float(episode["peak"][0, 0])
            alarms[began] = VolumeAlarm(series.times[began], series.counts[began], round(peak, 2))
        advance(1)
    return list(alarms.values())


def save_plot(series: Series, alarms: list[VolumeAlarm], title: str, file: Path) -> None:
    with plotting(file, title, "", "count") as axes:
        axes.plot(date2num(series.times), series.counts, linewidth=0.7, label="volume")  # type: ignore[no-untyped-call]
        times = date2num([alarm.time for alarm in alarms])  # type: ignore[no-untyped-call]
        axes.scatter(times, [alarm.value for alarm in alarms], color="crimson", zorder=3, label="alarm")
        axes.xaxis_date()
