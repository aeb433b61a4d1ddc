"""Read a column of dates and times as people write them."""

import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from dateutil import parser

from rankvane.errors import CommandError

_SHORT_DATE = re.compile(r"(\d{1,2})([./-]) ?(\d{1,2})\2 ?(\d{4}|\d{2})(?!\d)")
_EPOCH = re.compile(r"(\d{9,10}|\d{12,13}|\d{15,16}|\d{18,19})(\.\d+)?")
_SPREADSHEET_DAYS = re.compile(r"[2-7]\d{4}([.,]\d+)?")
_SPREADSHEET_START = datetime(1899, 12, 30)
_NO_DATE = datetime(1, 1, 1)


def is_time(cell: str) -> bool:
    return any(_parse(cell, day_first) for day_first in (False, True))


def read_times(file: Path, cells: Sequence[tuple[int, str]], day_first: bool | None) -> list[datetime]:
    """Parse cells that come with their lines' numbers. Either all the times have a zone, or none has."""
    if day_first is None:
        day_first = _is_day_first(file, cells)
    times: list[datetime] = []
    for line, cell in cells:
        time = _parse(cell, day_first)
        if not time:
            raise CommandError(f"{file}, line {line}: {cell!r} is not a date and time, such as 2027-01-31 14:05.")
        if times and bool(time.tzinfo) != bool(times[0].tzinfo):
            raise CommandError(f"{file}, line {line}: {cell!r} and the first row do not both have a time zone.")
        times.append(time)
    return times


def _is_day_first(file: Path, cells: Sequence[tuple[int, str]]) -> bool:
    dates = [(line, found) for line, cell in cells if (found := _SHORT_DATE.match(cell))]
    for _, date in dates:
        if max(int(date[1]), int(date[3])) > 12:
            return int(date[1]) > 12
    for line, date in dates:
        # Wherever dates have dots, the day comes first.
        if date[2] != "." and int(date[1]) != int(date[3]):
            raise CommandError(
                f"{file}, line {line}: in {date[0]!r} the day or the month could be first. "
                "Pass --day-first or --month-first."
            )
    return True


def _parse(cell: str, day_first: bool) -> datetime | None:
    if epoch := _EPOCH.fullmatch(cell):
        return datetime.fromtimestamp(float(cell) / 1000 ** ((len(epoch[1]) - 9) // 3), UTC)
    if _SPREADSHEET_DAYS.fullmatch(cell):
        return _SPREADSHEET_START + timedelta(seconds=round(float(cell.replace(",", ".")) * 86_400))
    with suppress(ValueError):
        return datetime.fromisoformat(cell)
    if date := _SHORT_DATE.match(cell):
        day, month = (date[1], date[3]) if day_first else (date[3], date[1])
        cell = f"{date[4].rjust(3, '0').rjust(4, '2')}-{int(month):02}-{int(day):02}{cell[date.end() :]}"
        if int(month) > 12:
            return None
    with suppress(ValueError, OverflowError), warnings.catch_warnings(action="ignore"):
        time = parser.parse(cell, default=_NO_DATE)
        return time if time.year > _NO_DATE.year else None
    return None
