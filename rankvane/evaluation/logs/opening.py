"""Open a log of any kind."""

from itertools import islice
from pathlib import Path

from rankvane.errors import CommandError
from rankvane.evaluation.logs import plain_json
from rankvane.evaluation.logs.archive import read_archive
from rankvane.evaluation.logs.dsjson import read_dsjson
from rankvane.evaluation.logs.impressions import read_csv
from rankvane.evaluation.logs.ubi import read_ubi
from rankvane.evaluation.slates import Log
from rankvane.tabular.tables import read_lines


def open_log(
    location: str,
    form: str | None,
    metrics: list[str],
    surface: str | None = None,
    days: tuple[str, str] = ("", "~"),
    features: bool = False,
) -> Log:
    """Open a log that has these metrics. Without `form`, its format is told from the first lines."""
    file = Path(location)
    if form == "archive" or (not form and ("://" in location or file.is_dir() or file.suffix == ".parquet")):
        log = read_archive(location, surface, *days, features)
    elif days != ("", "~"):
        raise CommandError("--since and --until belong to the archive.")
    else:
        log = _read_file(file, form, metrics)
    if missing := [each for each in metrics if each not in log.metrics]:
        raise CommandError(f"{location} has no `{missing[0]}`. Its metrics are {', '.join(log.metrics)}.")
    return log


def _read_file(file: Path, form: str | None, metrics: list[str]) -> Log:
    start = "".join(islice(filter(str.strip, read_lines(file)), 20)).lstrip()
    if not form and start.startswith("{"):
        if '"_label_' in start or '"_multi"' in start:
            form = "dsjson"
        elif '"query_id"' in start and '"results"' not in start:
            form = "ubi" if '"user_query"' in start or '"action_name"' in start else "jsonl"
        else:
            form = "jsonl"
    if not form and start.startswith("["):
        raise CommandError(f"{file} is a JSON array. Save it as JSON Lines, with one record on each line.")
    if form == "jsonl":
        return plain_json.read_slates(file) if '"results"' in start else plain_json.read_rows(file, metrics)
    return read_dsjson(file) if form == "dsjson" else read_ubi(file) if form == "ubi" else read_csv(file, metrics)
