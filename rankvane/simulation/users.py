"""Simulated users decide what to click from the attraction of the results that they are shown."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rankvane.arrays import Flags, Floats

READS_ON = 0.85


class User(Protocol):
    """A user is a way of reading results. Its arrays have a row for each search and a column for each position."""

    def examination(self, attraction: Floats) -> Floats:
        """Return the chance that each position is looked at."""

    def click(self, attraction: Floats, rng: np.random.Generator) -> Flags:
        """Draw the clicks of each search."""


@dataclass(frozen=True)
class PositionBased:
    """This user looks at position p with chance p ** -steepness, whatever else is on the page."""

    steepness: float = 1.0

    def examination(self, attraction: Floats) -> Floats:
        """Return the chance that each position is looked at, which is the same in every search."""
        return np.broadcast_to(np.arange(1.0, attraction.shape[1] + 1) ** -self.steepness, attraction.shape)

    def click(self, attraction: Floats, rng: np.random.Generator) -> Flags:
        """Draw a click on each result, independently of the others."""
        return rng.random(attraction.shape) < self.examination(attraction) * attraction


@dataclass(frozen=True)
class Cascade:
    """This user reads from the top, stops at the first click, and otherwise reads on with chance `patience`."""

    patience: float = 0.9

    def examination(self, attraction: Floats) -> Floats:
        """Return the chance that the user gets as far as each position."""
        reads_on = (self.patience * (1 - attraction[:, :-1])).cumprod(axis=1)
        return np.hstack([np.ones((len(attraction), 1)), reads_on])

    def click(self, attraction: Floats, rng: np.random.Generator) -> Flags:
        """Draw at most one click for each search."""
        chances = self.examination(attraction) * attraction
        passed = rng.random((len(attraction), 1)) < chances.cumsum(axis=1)
        return np.diff(passed, axis=1, prepend=False)


@dataclass(frozen=True)
class Satisfiable:
    """This user reads from the top until a click satisfies them, and otherwise reads on with chance `READS_ON`."""

    satisfaction: Floats
    """The chance that a click on each shown result ends the search."""

    def examination(self, attraction: Floats) -> Floats:
        """Return the chance that the user gets as far as each position."""
        return Cascade(READS_ON).examination(attraction * self.satisfaction)

    def click(self, attraction: Floats, rng: np.random.Generator) -> Flags:
        """Draw each search's clicks, down to where its user is satisfied or gives up."""
        attracted = rng.random(attraction.shape) < attraction
        stops = rng.random(attraction.shape) >= READS_ON * (1 - attracted * self.satisfaction)
        clicks: Flags = attracted & (stops.cumsum(axis=1) == stops)
        return clicks


USERS: dict[str, User] = {"position": PositionBased(), "cascade": Cascade()}


def expected_clicks(user: User, attraction: Floats) -> Floats:
    """Return the number of clicks that each search gets on average."""
    clicks: Floats = (user.examination(attraction) * attraction).sum(axis=1)
    return clicks
