"""What rules have fixed on a page, whatever the policy. Only this file knows what each constraint means."""

import msgspec
import numpy as np

from rankvane.arrays import Flags


class Constraints(msgspec.Struct, frozen=True, gc=False):
    pins: dict[int, int]
    """From a candidate's index to its place on this page. A place beyond the page's end is on a later page."""

    def __or__(self, other: "Constraints") -> "Constraints":
        return Constraints(other.pins | self.pins)

    def free(self, candidates: int) -> Flags:
        """Say of each candidate whether a policy may move it."""
        free = np.ones(candidates, bool)
        free[list(self.pins)] = False
        return free

    def held_back(self, page_size: int) -> int:
        """Count the candidates that must not be on a page of this size."""
        return sum(place >= page_size for place in self.pins.values())

    def apply(self, order: list[int]) -> list[int]:
        """Put pinned candidates in their places, or last if the list is too short, and keep the rest in order.

        >>> Constraints({0: 1, 3: 9}).apply([3, 2, 1, 0])
        [2, 0, 1, 3]
        """
        placed = [index for index in order if index not in self.pins]
        for index in sorted(self.pins, key=self.pins.__getitem__):
            placed.insert(self.pins[index], index)
        return placed


UNCONSTRAINED = Constraints({})
