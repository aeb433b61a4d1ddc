"""Counts for any number of keys in 256 KB: a count-min sketch (Cormode and Muthukrishnan 2005)."""

import msgspec
import numpy as np

from rankvane.arrays import Floats, Ints, Keys

_BITS = 15
_WIDTH = 1 << _BITS


class Sketch(msgspec.Struct):
    cells: Floats = msgspec.field(default_factory=lambda: np.zeros(2 * _WIDTH, np.float32))

    def add(self, keys: Keys) -> None:
        np.add.at(self.cells, _cells_of(keys), np.float32(1))

    def at_most(self, keys: Keys) -> Floats:
        """Return an upper bound on each key's count."""
        counts: Floats = self.cells[_cells_of(keys)].min(axis=0)
        return counts

    def at_least(self, keys: Keys) -> Floats:
        """Return each key's count, less what other keys may well have added."""
        typical = float(np.median(self.cells[:512]))
        counts: Floats = np.maximum(self.at_most(keys) - typical - 3 * typical**0.5, 0)
        return counts


def _cells_of(keys: Keys) -> Ints:
    bits = keys.view(np.int64)
    return np.stack([bits & (_WIDTH - 1), _WIDTH + (bits >> _BITS & (_WIDTH - 1))])
