"""Read a `timestamp,value` file as people save it."""

from collections import defaultdict
from datetime import datetime
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from rankvane.errors import CommandError
from rankvane.tabular.tables import find_column, is_number, read_column, split_table
from rankvane.tabular.timestamps import is_time, read_times

_TIME_NAMES = "timestamp", "time", "datetime", "date"
_VALUE_NAMES = "value", "count"


class Series(NamedTuple):
    """Counts over time."""

    times: list[datetime]
    """Rising."""
    counts: list[float]


def read_series(file: Path, value: str | None = None, day_first: bool | None = None) -> Series:
    """Read a series. A row with no value is a gap, and rows with one time count as their mean."""
    separator, lines = split_table(file)
    rows = (at for at, (_, cells) in enumerate(lines[:20]) if any(map(is_number, cells)) and any(map(is_time, cells)))
    if (first := next(rows, None)) is None:
        raise CommandError(f"{file} has no rows of a date and a number, such as `2027-01-31 14:05,120`.")
    while first and any(map(is_time, lines[first - 1][1])):
        first -= 1
    sample = lines[first][1]
    names = lines[first - 1][1] if first else [f"column {at + 1}" for at in range(len(sample))]
    folded = [name.casefold() for name in names]
    # A header that comes again, as in files that were joined, is no row.
    lines = [line for line in lines[first:] if line[1] != names]

    dated = sorted((at for at, cell in enumerate(sample) if is_time(cell)), key=lambda at: is_number(sample[at]))
    time_at = next((at for at in dated if folded[at] in _TIME_NAMES), dated[0])
    time_columns = [time_at]
    if ":" not in sample[time_at]:
        time_columns += [at for at, cell in enumerate(sample) if ":" in cell and not is_time(cell)][:1]
    others = [at for at in range(len(names)) if at not in time_columns]
    choices = [find_column(file, names, value)] if value else [at for at in others if folded[at] in _VALUE_NAMES]
    choices = choices or [at for at in others if any(is_number(cells[at]) for _, cells in lines[:200])]
    if len(choices) != 1:
        raise CommandError(f"{file} has the columns {', '.join(names)}. Name the one with the counts: --value NAME.")

    counts = read_column(file, lines, choices[0], names[choices[0]], separator, "Correct it.")
    times = read_times(file, [(line, " ".join(row[at] for at in time_columns)) for line, row in lines], day_first)
    by_time = defaultdict(list)
    for (line, row), time, count in zip(lines, times, counts, strict=True):
        if isinstance(count, str) or (count and count < 0):
            raise CommandError(f"{file}, line {line}: {row[choices[0]]!r} is not a count, which is a number from 0.")
        if count is not None:
            by_time[time].append(count)
    if len(by_time) < 2:
        raise CommandError(f"{file} has fewer than two different times with a count.")
    return Series(sorted(by_time), [fmean(by_time[time]) for time in sorted(by_time)])
