"""The volume detector on the tweet counts of the Numenta Anomaly Benchmark, against its labelled windows."""

import json
from datetime import datetime, timedelta
from pathlib import Path

from loadtest.results import Result
from rankvane.simulation.shifting.scanning import scan
from rankvane.tabular.series import read_series


def run(folder: Path | None) -> list[Result]:
    if not (folder and (folder / "windows.json").exists()):
        return [Result("skipped", "pass --data with the folder that has the series and their windows.json")]
    results, found, labelled = [], 0, 0
    for name, spans in json.loads((folder / "windows.json").read_text()).items():
        series = read_series(next(folder.glob(f"{name}*")))
        windows = [tuple(map(datetime.fromisoformat, span)) for span in spans]
        hits = [[start <= alarm.time <= end for start, end in windows] for alarm in scan(series)]
        own, others = sum(map(any, zip(*hits, strict=True))), sum(not any(each) for each in hits)
        rate = others / ((series.times[-1] - series.times[0]) / timedelta(days=5))
        measured = f"{own} of {len(windows)} windows; {others} other alarms, {rate:.2f} in five days"
        results.append(Result(name, measured, "at most 1 in five days", rate <= 1))
        found, labelled = found + own, labelled + len(windows)
    return [*results, Result("windows found", f"{found} of {labelled}", "80%", found >= 0.8 * labelled)]
