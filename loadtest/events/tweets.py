"""The volume detector on the tweet counts of the Numenta Anomaly Benchmark, against its labelled windows."""

import json
from datetime import datetime, timedelta
from itertools import product
from pathlib import Path

import numpy as np

from loadtest.results import Result
from rankvane.arrays import Floats, Ints
from rankvane.event_detector.rise import WARM_UP_BUCKETS
from rankvane.event_detector.volume import TUNED, Tuning
from rankvane.simulation.shifting.scanning import alarms_of, volume_scores
from rankvane.tabular.series import Series, read_series

TUNINGS = [Tuning(*each) for each in product((1000, 2000, 4000, 8000, 16000, 32000), (1, 1.1, 1.2, 1.35, 1.5))]
# A z-score looks back a day, a week or to the start, and waits as long as the detector does or for a day.
Z_SPANS = 288, 2016, 10**9
Z_WAITS = WARM_UP_BUCKETS, 288
Z_THRESHOLDS = np.geomspace(3, 60, 120)


def run(folder: Path | None) -> list[Result]:
    if not (folder and (folder / "windows.json").exists()):
        return [Result("skipped", "pass --data with the folder that has the series and their windows.json")]
    results, ours, theirs, allowed, labelled = [], [], [], [], 0
    for name, spans in json.loads((folder / "windows.json").read_text()).items():
        series = read_series(next(folder.glob(f"{name}*")))
        windows = [tuple(map(datetime.fromisoformat, span)) for span in spans]
        ours.append(tally(series, windows, volume_scores(series, Tuning(*np.array([*TUNINGS, TUNED]).T[:2]))))
        scores = [z_scores(series, *each)[:, None] / Z_THRESHOLDS for each in product(Z_SPANS, Z_WAITS)]
        theirs.append(tally(series, windows, np.hstack(scores)))
        allowed.append((series.times[-1] - series.times[0]) / timedelta(days=5))
        (found, others), labelled = ours[-1][-1], labelled + len(windows)
        measured = f"{found} of {len(windows)} windows; {others} other alarms, {others / allowed[-1]:.2f} in five days"
        results.append(Result(name, measured, "at most 1 in five days", others <= allowed[-1]))

    return [*results, *compare(np.array(ours), np.array(theirs), np.array(allowed), labelled)]


def compare(ours: Ints, theirs: Ints, allowed: Floats, labelled: int) -> list[Result]:
    """Both have a tally for each series and setting, and our last setting is the shipped one."""
    grid, our_sums, their_sums = ours[:, :-1], ours[:, :-1].sum(axis=0), theirs.sum(axis=0)
    held_out = np.zeros((2, 2), int)
    for own, their_own, budget in zip(grid, theirs, allowed.sum() - allowed, strict=True):
        chosen = best(our_sums - own, budget)
        held_out += own[chosen], their_own[best(their_sums - their_own, (our_sums - own)[chosen, 1])]

    def words(found: int, others: int) -> str:
        return f"{found} of {labelled} windows; {others} other alarms, {others / allowed.sum():.2f} in five days"

    results = []
    for what, (found, others) in ("shipped constants", ours[:, -1].sum(axis=0)), ("each left out", held_out[0]):
        rival = their_sums[best(their_sums, others)]
        met = found > rival[0] and found >= 0.75 * labelled
        results.append(Result(what, words(found, others), "75%, and more than the z-score", met))
        results.append(Result("  best z-score in hindsight", words(*rival), f"at most {others} other alarms"))
    (fewest, least), (most, worst) = our_sums.min(axis=0), our_sums.max(axis=0)
    return [
        *results,
        Result("  z-score, each left out", words(*held_out[1]), "as many other alarms on the other four"),
        Result(f"all {len(TUNINGS)} tunings", f"{fewest} to {most} windows; {least} to {worst} other alarms"),
    ]


def tally(series: Series, windows: list[tuple[datetime, ...]], scores: Floats) -> Ints:
    """Return the windows found and the other alarms, for each column of scores."""
    tallies = []
    for alarms in alarms_of(series, scores):
        hits = [[start <= alarm.time <= end for start, end in windows] for alarm in alarms]
        tallies.append((sum(map(any, zip(*hits, strict=True))), sum(not any(each) for each in hits)))
    return np.array(tallies)


def best(tallies: Ints, most_others: float) -> int:
    """Return the setting with the most windows within a budget of other alarms, and then with the fewest of those."""
    found, others = tallies.T
    return int(np.lexsort((others, -found, np.maximum(others - most_others, 0)))[0])


def z_scores(series: Series, span: int, wait: int) -> Floats:
    """Score each count by the mean and deviation of up to `span` before it."""
    counts, ends = np.array(series.counts, float), np.arange(len(series.counts))
    starts, sums = np.maximum(ends - span, 0), np.cumsum([[0, *counts], [0, *counts**2]], axis=1)
    mean, square = (sums[:, ends] - sums[:, starts]) / np.maximum(ends - starts, 1)
    scores: Floats = (counts - mean) / np.sqrt(np.maximum(square - mean**2, 1e-9)) * (ends >= wait)
    return scores
