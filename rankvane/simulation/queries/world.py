"""Make up a search engine's traffic, in which the truth is known."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from rankvane.arrays import Floats, Ints

# How closely the caller's scores follow the truth: a correlation with log attraction.
RANKINGS = {"good": 0.8, "poor": 0.3}

Tastes = Literal["own", "opposite", "same"]


@dataclass(frozen=True)
class World:
    """A world holds each candidate's chance of a click when it is looked at, and how many results are shown."""

    attraction: Floats
    """Each query has a row, the most searched first, and each candidate has a column, in the caller's order."""
    shown: int
    audiences: int = 1
    """With more than one, each query has a row for each in turn."""

    def size(self, row: int) -> int:
        """Return the number of candidates that the row's query has."""
        return int(self.attraction.shape[1])

    def draw_rows(self, count: int, rng: np.random.Generator) -> Ints:
        """Draw the row of each of `count` searches: a query by Zipf's law, and any of its audiences."""
        queries = zipf_draws(len(self.attraction) // self.audiences, count, rng)
        return queries * self.audiences + rng.integers(self.audiences, size=count)


def zipf_draws(queries: int, count: int, rng: np.random.Generator) -> Ints:
    """Draw `count` query numbers, of which the nth commonest comes in proportion to 1/n."""
    popularity = 1 / np.arange(1, queries + 1)
    return rng.choice(queries, count, p=popularity / popularity.sum())


def ranked_world(attraction: Floats, quality: float, shown: int, rng: np.random.Generator) -> World:
    """Put each query's documents in the order of a ranker that sees the truth through noise."""
    truth = np.log(attraction)
    truth -= truth.mean(axis=1, keepdims=True)
    scores = quality * truth + np.sqrt(1 - quality**2) * truth.std() * rng.standard_normal(truth.shape)
    return World(np.take_along_axis(attraction, (-scores).argsort(), axis=1), shown)


def default_attraction(queries: int, candidates: int, rng: np.random.Generator) -> Floats:
    """Draw a few attractive documents and many dull ones, with an attraction of 0.11 on average."""
    return rng.beta(1, 8, (queries, candidates))


def divided_world(world: World, audiences: int, rng: np.random.Generator, tastes: Tastes = "own") -> World:
    """Split the traffic among audiences. The first keeps the world's tastes, which the caller's order follows."""
    rows = [world.attraction]
    for audience in range(1, audiences):
        if tastes == "own":
            rows.append(rng.permuted(world.attraction, axis=1))
        elif tastes == "opposite" and audience % 2:
            places = world.attraction.argsort().argsort()
            rows.append(np.take_along_axis(-np.sort(-world.attraction), places, axis=1))
        else:
            rows.append(world.attraction)
    return World(np.stack(rows, axis=1).reshape(-1, world.attraction.shape[1]), world.shown, audiences)
