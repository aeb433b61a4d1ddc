"""The surges of the last week by their time of day, so that a daily rush is expected."""

import numpy as np

from rankvane.arrays import Floats, Ints, Records

HOUR_MS = 3_600_000
_DAYS, _HOURS = 8, 24
RUSHES = np.dtype(
    [
        ("hour", "<u4"),  # of the latest bucket, from 1970
        ("hours", "<u4"),  # how many the history spans
        ("rates", "<f2", (_DAYS, _HOURS)),  # the logarithm of the searches a bucket in each hour's fastest surge
    ]
)
_YOUNG_DAYS = 3


def turn_to(rows: Records, hour: int) -> None:
    """Move on to this hour, and clear what it overwrites."""
    latest = int(rows["hour"].max(initial=0))
    for passed in range(max(latest, hour - _DAYS * _HOURS) + 1, hour + 1):
        rows["rates"][:, passed // _HOURS % _DAYS, passed % _HOURS] = 0
    rows["hours"] += (rows["hour"] > 0) * np.uint32(max(hour - latest, 0))
    rows["hour"] = hour


def note_rush(rows: Records, chosen: Ints, rates: Floats) -> None:
    """Note that some rows are surging now, at these searches a bucket."""
    hour = int(rows["hour"][0])
    np.maximum.at(rows["rates"][:, hour // _HOURS % _DAYS, hour % _HOURS], chosen, np.log1p(rates))


def daily_rush(rows: Records, chosen: Ints) -> Floats:
    """Return the rate that this time of day brought on two of the last seven days, or on one if few are known."""
    hours = int(rows["hour"][0]) - _HOURS * np.arange(1, _DAYS)[:, None] + np.arange(-1, 2)
    rates = rows["rates"][chosen[:, None, None], hours // _HOURS % _DAYS, hours % _HOURS].astype(np.float32)
    second, first = np.sort(rates.max(axis=2))[:, -2:].T
    return np.expm1(np.where(rows["hours"][chosen] < _YOUNG_DAYS * _HOURS, first, second))
