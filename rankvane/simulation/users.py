"""Simulated users. Each takes the attraction of shown results, one row a search and one column a position."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rankvane.arrays import Flags, Floats


class User(Protocol):
    def examination(self, attraction: Floats) -> Floats:
        """The chance that each position is looked at."""

    def click(self, attraction: Floats, rng: np.random.Generator) -> Flags: ...


@dataclass(frozen=True)
class PositionBased:
    """Looks at position p with chance p ** -steepness, whatever else is on the page."""

    steepness: float = 1.0

    def examination(self, attraction: Floats) -> Floats:
        return np.broadcast_to(np.arange(1.0, attraction.shape[1] + 1) ** -self.steepness, attraction.shape)

    def click(self, attraction: Floats, rng: np.random.Generator) -> Flags:
        return rng.random(attraction.shape) < self.examination(attraction) * attraction


@dataclass(frozen=True)
class Cascade:
    """Reads from the top and stops at the first click. Otherwise reads on with chance `patience`."""

    patience: float = 0.9

    def examination(self, attraction: Floats) -> Floats:
        reads_on = (self.patience * (1 - attraction[:, :-1])).cumprod(axis=1)
        return np.hstack([np.ones((len(attraction), 1)), reads_on])

    def click(self, attraction: Floats, rng: np.random.Generator) -> Flags:
        chances = self.examination(attraction) * attraction
        passed = rng.random((len(attraction), 1)) < chances.cumsum(axis=1)
        return np.diff(passed, axis=1, prepend=False)


USERS: dict[str, User] = {"position": PositionBased(), "cascade": Cascade()}


def expected_clicks(user: User, attraction: Floats) -> Floats:
    clicks: Floats = (user.examination(attraction) * attraction).sum(axis=1)
    return clicks
