"""Raw features to columns of numbers, with no schema. Columns and their scales are learned from traffic."""

import heapq
from array import array
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain, compress, count, repeat
from typing import Any

import msgspec
import numpy as np

from rankvane.arrays import Floats, Ints, text_key
from rankvane.policies.rankers.table import Numbers

Row = Mapping[str, str | float | bool | None]
# A number's key is its name, and a boolean is the number 0 or 1. A string's key is its name and its value's hash,
# since the model outlives any erasure.
Key = str | tuple[str, int | str | None]

MAX_VALUES_OF_A_FIELD = 50
# A column that none of this many decisions has used can be given to a newcomer.
IDLE_DECISIONS = 20_000
_NOT_NUMBERS = {str, type(None)}
_WAITING_VALUES = 500
_NEWCOMERS = 300
_FAIR_LEAD = 10
_SAMPLE = 100
# Fewer different values than this, as the hour of the day has, are no sign of new units.
_VARIED = 10
_SCALE_MEMORY = 50_000
_OUTLIER = 5
_REACH = 6
_FAR = 3
_SKEW = 4
_LARGEST = 1e100
# Where, in standard deviations, a number's two bumps peak. With the number itself they can bend its effect.
BUMPS = -0.6, 0.6


class Column(msgspec.Struct, array_like=True):
    """One input of the model: a number, a bump of a number, or one value of a string."""

    name: str
    category: int | str | None = None
    """A string's hash. Formats 1 and 2 have the string itself, until they are migrated."""
    bump: float | None = None
    born: int = 0
    """How many decisions had been learned from by then, as is `used`."""
    used: int = 0
    # The rest is for a number's own column.
    flag: bool = True
    """It has only been 0 or 1, and is taken as it is."""
    unit: float = 0
    """Set for a number with a long upper tail, such as a price, which is then taken by its logarithm."""
    centre: float = 0
    scale: float = 1
    count: int = 0
    """How many values the scale rests on; zero until a first sample is full."""
    sample: list[float] = []

    @property
    def key(self) -> Key:
        return self.name if self.category is None else (self.name, self.category)

    def observe(self, values: Floats) -> None:
        """Follow the number's centre and scale, without letting outliers set them."""
        self.flag = self.flag and bool(np.isin(values, (0, 1)).all())
        self.sample = self.sample + values[:: len(values) // _SAMPLE + 1].tolist()
        full = len(self.sample) >= _SAMPLE
        if not (self.count and self.scale) or (full and self._has_new_units()):
            low, middle, high = np.percentile(self.sample, [10, 50, 90]).tolist()
            skewed = low >= 0 < middle and high - middle > _SKEW * (middle - low) > 0
            self.unit = max(low, middle / 100) if skewed else 0
            sample = _unskewed(np.array(self.sample), self.unit)
            low, self.centre, high = np.percentile(sample, [10, 50, 90]).tolist()
            self.scale = (high - low) / 2.56 or (float(np.std(sample)) if np.ptp(sample) else 0)
            self.count = len(sample) * full
        else:
            self.count += len(values)
            reach = _OUTLIER * self.scale
            away = np.clip(_unskewed(values, self.unit) - self.centre, -reach, reach) / self.scale
            rate = min(len(values) / min(self.count, _SCALE_MEMORY), 1)
            self.centre += rate * float(away.mean()) * self.scale
            self.scale *= (1 + rate * (float((away**2).mean()) - 1)) ** 0.5
        if full:
            self.sample = []

    def _has_new_units(self) -> bool:
        """Say whether the values are now huddled or far away, which a running estimate is slow to follow."""
        sample = _unskewed(np.array(self.sample), self.unit)
        moved = np.ptp(sample) < self.scale / _OUTLIER or abs(np.median(sample) - self.centre) > _FAR * self.scale
        return bool(moved) and len(set(self.sample)) > _VARIED


def _unskewed(values: Floats, unit: Floats | float) -> Floats:
    """Return about the logarithm where there is a unit, and the values unchanged where it is zero."""
    if not np.any(unit):
        return values
    return np.where(unit, np.arcsinh(values / np.maximum(unit, 1e-100)), values)


class Vocabulary(msgspec.Struct, dict=True):
    """A bounded set of columns, and the encoding of raw features into them."""

    capacity: int
    bends: bool
    """Whether numbers get bumps."""
    columns: list[Column] = []
    waiting: list[int] = []
    """Hashes of strings seen once. One that never comes again, such as an id, never takes a column."""

    def encode(self, rows: Sequence[Row], tables: Iterable[tuple[Ints, Numbers]] = ()) -> Floats:
        """Return the rows as a matrix. What is missing or unknown is 0, which for a number is its usual value.

        Each of `tables` has further numbers for the rows of those indexes.
        """
        if not (self.columns and rows):
            return np.zeros((len(rows), len(self.columns)), np.float32)
        matrix = np.zeros((len(rows), len(self.columns) + 1), np.float32)
        if any(rows):
            keys, values = _flatten(rows)
            # Rows nearly always have the same keys, which then need looking up only once.
            period = keys[: len(rows[0])] if keys == keys[: len(rows[0])] * len(rows) else keys
            places = np.tile(self._places(period), len(keys) // len(period))
            matrix[np.arange(len(rows)).repeat(list(map(len, rows))), places] = self._squashed(values, places)
        for indexes, (names, values) in tables:
            places = self._places(names)
            matrix[indexes[:, None], places] = np.where(np.isnan(values), 0, self._squashed(values, places))
        bumps, sources, peaks = self._tables[-1]
        if len(bumps):
            matrix[:, bumps] = 2 * np.exp(-((matrix[:, sources] - peaks) ** 2)) - 1
        return matrix[:, :-1]

    def _places(self, keys: Sequence[Key]) -> Ints:
        return np.fromiter(map(self._tables[0].get, keys, repeat(-1)), int)

    def _squashed(self, values: Floats, places: Ints) -> Floats:
        """Standardise values and bound their tails, so that no outlier decides an order alone."""
        _, units, centres, scales, flags, _ = self._tables
        plain = _unskewed(values.clip(-_LARGEST, _LARGEST), units[places])
        standard = np.clip((plain - centres[places]) / scales[places], -1e4, 1e4).astype(np.float32)
        return np.where(flags[places], standard == 1, _REACH * np.tanh(np.arcsinh(standard / 2) * (2 / _REACH)))

    @cached_property
    def _tables(self) -> tuple[dict[Key, int], Floats, Floats, Floats, Ints, tuple[list[int], list[int], Floats]]:
        """Each array ends with an entry for the unknown."""
        columns = [*self.columns, Column("")]
        index = {each.key: place for place, each in enumerate(self.columns) if each.bump is None}
        bumps = [place for place, each in enumerate(columns) if each.bump is not None and each.name in index]
        peaks = np.array([columns[at].bump for at in bumps], np.float32)
        return (
            index,
            np.array([each.unit for each in columns], float),
            np.array([0 if each.flag else each.centre for each in columns], float),
            np.array([1 if each.flag else each.scale or np.inf for each in columns], float),
            np.array([each.flag for each in columns]),
            (bumps, [index[columns[at].name] for at in bumps], peaks),
        )

    def observing(self, rows: Sequence[Row], now: int) -> "Vocabulary":
        """Return the vocabulary after these rows. `now` counts decisions. Columns never move."""
        after = Vocabulary(self.capacity, self.bends, list(self.columns), self.waiting)
        keys, values = _flatten(rows)
        numbering = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        numbers = np.fromiter(map(numbering.__getitem__, keys), int, len(keys))
        counts = np.bincount(numbers, minlength=len(numbering))
        values, ends = values[numbers.argsort(kind="stable")], counts.cumsum()
        known = {each.key: each for each in self.columns if each.bump is None}
        for key in known.keys() & numbering.keys():
            known[key].used = now
        for bump in self.columns:
            if bump.bump is not None and bump.name in numbering:
                bump.used = now
        after._admit({key: int(counts[at]) for key, at in numbering.items() if key not in known}, now)
        for column in list(after.columns):
            if column.bump is None and column.category is None and (at := numbering.get(column.name)) is not None:
                was_flag = column.flag
                column.observe(values[ends[at] - counts[at] : ends[at]])
                if self.bends and was_flag and not column.flag:
                    after._add_bumps(column.name, now)
        return after

    def _add_bumps(self, name: str, now: int) -> None:
        for peak in BUMPS:
            if not any(each.name == name and each.bump == peak for each in self.columns):
                self._place(Column(name, bump=peak, born=now, used=now))

    def _admit(self, newcomers: dict[Key, int], now: int) -> None:
        waiting, once = set(self.waiting), []
        for key in heapq.nlargest(_NEWCOMERS, newcomers, key=newcomers.__getitem__):
            if isinstance(key, str):
                self._place(Column(key, born=now, used=now))
            elif key[1] is None:
                continue
            elif newcomers[key] > 1 or text_key(repr(key)) in waiting:
                self._place(Column(*key, born=now, used=now))
            else:
                once.append(text_key(repr(key)))
        self.waiting = (self.waiting + once)[-_WAITING_VALUES:]

    def _place(self, column: Column) -> None:
        """Take an idle column, or else a free one, or else the newest of a string field with more than its share."""
        columns = self.columns
        idle = [at for at, each in enumerate(columns) if each.used <= column.born - IDLE_DECISIONS]
        values = Counter(each.name for each in columns if each.category is not None)
        if idle:
            columns[idle[0]] = column
        elif values[column.name] >= MAX_VALUES_OF_A_FIELD and column.category is not None:
            return
        elif len(columns) < self.capacity:
            columns.append(column)
        elif values and max(values.values()) > values[column.name] + _FAIR_LEAD:
            [(widest, _)] = values.most_common(1)
            theirs = [at for at, each in enumerate(columns) if each.name == widest and each.category is not None]
            columns[max(theirs, key=lambda at: (columns[at].born, at))] = column


def _flatten(rows: Sequence[Row]) -> tuple[list[Key], Floats]:
    keys: list[Any] = list(chain.from_iterable(rows))
    values: list[Any] = list(chain.from_iterable([row.values() for row in rows]))
    try:
        numbers = array("d", values)
    except TypeError:
        for at in compress(count(), map(_NOT_NUMBERS.__contains__, map(type, values))):
            keys[at], values[at] = (keys[at], None if values[at] is None else text_key(values[at])), 1.0
        numbers = array("d", values)
    return keys, np.clip(np.frombuffer(numbers), -_LARGEST, _LARGEST)
