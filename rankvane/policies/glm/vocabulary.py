"""Raw features to columns of numbers, with no schema. Columns and their scales are learned from traffic."""

from array import array
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain, compress, count, repeat
from typing import Any

import msgspec
import numpy as np

from rankvane.arrays import Floats, Ints, text_key

Row = Mapping[str, str | float | bool | None]
# A number's key is its name, and a boolean is the number 0 or 1. A string's key is its name and its value.
Key = str | tuple[str, str | None]

MAX_VALUES_OF_A_FIELD = 50
# A column that none of this many decisions has used can be given to a newcomer.
IDLE_DECISIONS = 20_000
_NOT_NUMBERS = {str, type(None)}
_WAITING_VALUES = 500
_SAMPLE = 100
_SCALE_MEMORY = 50_000
_OUTLIER = 5
_REACH = 6
# Where, in standard deviations, a number's two bumps peak. With the number itself they can bend its effect.
BUMPS = -0.6, 0.6


class Column(msgspec.Struct, array_like=True):
    name: str
    category: str | None = None
    bump: float | None = None
    born: int = 0
    """How many decisions had been learned from by then, as is `used`."""
    used: int = 0
    # The rest is for a number's own column.
    flag: bool = True
    """It has only been 0 or 1, and is taken as it is."""
    centre: float = 0
    scale: float = 1
    count: int = 0
    sample: list[float] = []

    @property
    def key(self) -> Key:
        return self.name if self.category is None else (self.name, self.category)

    def observe(self, values: Floats) -> None:
        """Follow the number's centre and scale, without letting outliers set them."""
        self.flag = self.flag and bool(np.isin(values, (0, 1)).all())
        self.count += len(values)
        if self.sample or self.count == len(values) or not self.scale:
            self.sample = (self.sample + values.tolist())[-10 * _SAMPLE :]
            low, middle, high = np.percentile(self.sample, [10, 50, 90]).tolist()
            self.centre, self.scale = middle, (high - low) / 2.56 or float(np.std(self.sample))
            if len(self.sample) >= _SAMPLE:
                self.sample = []
        else:
            away = np.clip(values - self.centre, -_OUTLIER * self.scale, _OUTLIER * self.scale) / self.scale
            rate = min(len(values) / min(self.count, _SCALE_MEMORY), 1)
            self.centre += rate * float(away.mean()) * self.scale
            self.scale *= (1 + rate * (float((away**2).mean()) - 1)) ** 0.5


class Vocabulary(msgspec.Struct, dict=True):
    capacity: int
    bends: bool
    """Whether numbers get bumps."""
    columns: list[Column] = []
    waiting: list[int] = []
    """Hashes of strings seen once. One that never comes again, such as an id, never takes a column."""

    def encode(self, rows: Sequence[Row]) -> Floats:
        """What is missing or unknown is 0, which for a number is its usual value."""
        if not (self.columns and rows):
            return np.zeros((len(rows), len(self.columns)), np.float32)
        index, centres, scales, flags, (bumps, sources, peaks) = self._tables
        keys, values = _flatten(rows)
        # Rows nearly always have the same keys, which then need looking up only once.
        period = keys[: len(rows[0])] if keys == keys[: len(rows[0])] * len(rows) else keys
        places = np.tile(np.fromiter(map(index.get, period, repeat(-1)), int), len(keys) // (len(period) or 1))
        standard = np.clip((values - centres[places]) / scales[places], -1e4, 1e4).astype(np.float32)
        # Straight near the centre and logarithmic in the tails, which suits prices and counts.
        squashed = np.where(flags[places], standard == 1, _REACH * np.tanh(np.arcsinh(standard / 2) * (2 / _REACH)))
        matrix = np.zeros((len(rows), len(self.columns) + 1), np.float32)
        matrix[np.arange(len(rows)).repeat(list(map(len, rows))), places] = squashed
        if len(bumps):
            matrix[:, bumps] = 2 * np.exp(-((matrix[:, sources] - peaks) ** 2)) - 1
        return matrix[:, :-1]

    @cached_property
    def _tables(self) -> tuple[dict[Key, int], Floats, Floats, Ints, tuple[list[int], list[int], Floats]]:
        """Each array ends with an entry for the unknown."""
        columns = [*self.columns, Column("")]
        index = {each.key: place for place, each in enumerate(self.columns) if each.bump is None}
        bumps = [place for place, each in enumerate(columns) if each.bump is not None and each.name in index]
        return (
            index,
            np.array([0 if each.flag else each.centre for each in columns], float),
            np.array([1 if each.flag else each.scale or np.inf for each in columns], float),
            np.array([each.flag for each in columns]),
            (
                bumps,
                [index[columns[at].name] for at in bumps],
                np.array([columns[at].bump for at in bumps], np.float32),
            ),
        )

    def observing(self, rows: Sequence[Row], now: int) -> "Vocabulary":
        """The vocabulary after these rows. `now` counts decisions. Columns never move."""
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
                    for peak in BUMPS:
                        after._place(Column(column.name, bump=peak, born=now, used=now))
        return after

    def _admit(self, newcomers: dict[Key, int], now: int) -> None:
        in_use = Counter(each.name for each in self.columns if each.used > now - IDLE_DECISIONS)
        waiting, once = set(self.waiting), []
        for key in sorted(newcomers, key=newcomers.__getitem__, reverse=True):
            name, category = (key, None) if isinstance(key, str) else key
            if not isinstance(key, str):
                if category is None or in_use[name] >= MAX_VALUES_OF_A_FIELD:
                    continue
                if newcomers[key] == 1 and text_key(repr(key)) not in waiting:
                    once.append(text_key(repr(key)))
                    continue
            if not self._place(Column(name, category, born=now, used=now)):
                break
            in_use[name] += 1
        self.waiting = (self.waiting + once)[-_WAITING_VALUES:]

    def _place(self, column: Column) -> bool:
        stalest = min(range(len(self.columns)), key=lambda at: self.columns[at].used, default=None)
        if stalest is not None and self.columns[stalest].used <= column.born - IDLE_DECISIONS:
            self.columns[stalest] = column
        elif len(self.columns) < self.capacity:
            self.columns.append(column)
        else:
            return False
        return True


def _flatten(rows: Sequence[Row]) -> tuple[list[Key], Floats]:
    keys: list[Any] = list(chain.from_iterable(rows))
    values: list[Any] = list(chain.from_iterable([row.values() for row in rows]))
    try:
        numbers = array("d", values)
    except TypeError:
        for at in compress(count(), map(_NOT_NUMBERS.__contains__, map(type, values))):
            keys[at], values[at] = (keys[at], values[at]), 1.0
        numbers = array("d", values)
    return keys, np.clip(np.frombuffer(numbers), -1e100, 1e100)
