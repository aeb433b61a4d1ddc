"""A rough model of rewards for the doubly robust estimate. It has seen only earlier batches, so it cannot overfit."""

import numpy as np

from rankvane.arrays import Floats, Ints
from rankvane.evaluation.slates import Slates
from rankvane.policies.counters.positions import BAND_COUNT, band_of

_BITS = 20
# How many rewards it takes to believe that a document differs from the others at its position.
_STRENGTH = 3.0


class RewardModel:
    """Predicts a reward as a rate for its band of positions, times a factor for its query and document."""

    def __init__(self) -> None:
        self._bands = np.zeros((2, BAND_COUNT))
        self._pairs = np.zeros((2, 1 << _BITS), np.float32)
        self._rewarded = 0

    def by_position(self, slates: Slates) -> Floats:
        rates: Floats = (self._bands[0] / np.maximum(self._bands[1], 1))[band_of(slates.positions)]
        return rates

    def by_candidate(self, cells: Ints) -> tuple[Floats, Floats]:
        """Return each candidate's factor, and how many rewards it rests on."""
        earned, expected = self._pairs[0].take(cells), self._pairs[1].take(cells)
        unit = float(abs(self._bands[0].sum())) / max(self._rewarded, 1) or 1
        return (_STRENGTH * unit + abs(earned)) / (_STRENGTH * unit + expected), _STRENGTH + abs(earned) / unit

    def learn(self, slates: Slates, cells: Ints, rewards: Floats) -> None:
        real = slates.shown >= 0
        bands, own = band_of(slates.positions[real]), slates.at_shown(cells)[real]
        self._bands += np.bincount(bands, rewards[real], BAND_COUNT), np.bincount(bands, minlength=BAND_COUNT)
        self._rewarded += int(np.count_nonzero(rewards))
        np.add.at(self._pairs[0], own, rewards[real].astype(np.float32))
        np.add.at(self._pairs[1], own, abs(self.by_position(slates)[real]).astype(np.float32))


def cells_of(slates: Slates) -> Ints:
    """Return each candidate's cell in the model's hashed table of queries and documents."""
    return (slates.pair_keys() >> np.uint64(64 - _BITS)).astype(np.intp)
