"""People who differ in how often they search and how readily they click."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Floats, Ints
from rankvane.contract.settings import DAY_S
from rankvane.errors import CommandError
from rankvane.tabular.tables import column_key, read_column, split_table
from rankvane.tabular.timestamps import read_times

_KINDS_OF_PEOPLE = 100_000
# A person's searches are spread among about this many of other people's.
_SPREAD_SEARCHES = 2000
_COLUMNS = {"user": ("user", "user_id", "session"), "clicks": ("clicks",), "time": ("timestamp", "time", "date")}


class Crowd(NamedTuple):
    """Simulated people. Each array has one item a person."""

    searches: Ints
    eagerness: Floats
    """What their chances of clicking are multiplied by."""

    def traffic(self, searches: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
        """Return who makes each search, in order of time, and how eagerly."""
        kinds = rng.integers(len(self.searches), size=int(2 * searches / self.searches.mean()) + 100)
        people = np.arange(len(kinds)).repeat(np.minimum(self.searches[kinds], searches))
        arrivals = people * self.searches.mean() + rng.exponential(_SPREAD_SEARCHES, len(people))
        people = people[arrivals.argsort()[:searches]]
        return people, self.eagerness[kinds[people]]


class LoggedCrowd(NamedTuple):
    """The crowd and the rates that a log of searches shows."""

    crowd: Crowd
    clicks_a_search: float
    searches_a_day: float | None


def simulated_crowd(rng: np.random.Generator) -> Crowd:
    """Draw a crowd in which half search once or twice, and one in a hundred over 30 times."""
    return Crowd(np.ceil(rng.lognormal(0.7, 1.2, _KINDS_OF_PEOPLE)).astype(int), rng.beta(1, 1.5, _KINDS_OF_PEOPLE))


def read_crowd(file: Path, day_first: bool | None, rng: np.random.Generator) -> LoggedCrowd:
    """Fit a crowd to a table with one row a search."""
    separator, lines = split_table(file)
    for start, (_, cells) in enumerate(lines[:20]):
        names = list(map(column_key, cells))
        at = {key: next((names.index(name) for name in each if name in names), -1) for key, each in _COLUMNS.items()}
        if min(at["user"], at["clicks"]) >= 0:
            lines = [line for line in lines[start:] if line[1] != cells and line[1][at["user"]]]
            break
    else:
        raise CommandError(f"{file} needs a header with the columns `user` and `clicks`, then one row for each search.")
    clicks, counts = [], read_column(file, lines, at["clicks"], "clicks", separator, "Correct it.")
    for (line, cells), count in zip(lines, counts, strict=True):
        if isinstance(count, str) or (count or 0) < 0:
            raise CommandError(f"{file}, line {line}: {cells[at['clicks']]!r} is not a number of clicks.")
        clicks.append(count or 0)
    numbers: dict[str, int] = {}
    whose = np.array([numbers.setdefault(cells[at["user"]], len(numbers)) for _, cells in lines], int)
    if len(numbers) < 20 or sum(clicks) < 20:
        raise CommandError(f"{file} has {len(numbers)} users and {sum(clicks):.0f} clicks. A plan needs 20 of each.")
    days = 0.0
    if at["time"] >= 0:
        times = read_times(file, [(line, cells[at["time"]]) for line, cells in lines], day_first)
        # Dates with no time of day cover their last day too.
        days = (max(times) - min(times)).total_seconds() / DAY_S + all(time.time() == times[0].time() for time in times)
    crowd = _fitted(np.bincount(whose), np.bincount(whose, clicks).astype(float), rng)
    return LoggedCrowd(crowd, sum(clicks) / len(lines), len(lines) / days if days else None)


def _fitted(searches: Ints, clicks: Floats, rng: np.random.Generator) -> Crowd:
    """Eagerness is drawn from each person's gamma posterior, since a raw rate would pass chance off as character."""
    expected = searches * clicks.sum() / searches.sum()
    shape = 1 / max(float(((clicks - expected) ** 2 - expected).sum() / (expected**2).sum()), 0.01)
    kinds = np.resize(np.arange(len(searches)), max(len(searches), _KINDS_OF_PEOPLE))
    return Crowd(searches[kinds], rng.gamma(shape + clicks[kinds]) / (shape + expected[kinds]))
