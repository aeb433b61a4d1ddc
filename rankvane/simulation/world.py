"""A search engine's traffic, with the truth known."""

from dataclasses import dataclass

import numpy as np

from rankvane.arrays import Floats, Ints

# How closely the caller's scores follow the truth: a correlation with log attraction.
RANKINGS = {"good": 0.8, "poor": 0.3}


@dataclass(frozen=True)
class World:
    attraction: Floats
    """One row a query, most searched first; one column a candidate, in the caller's order."""
    shown: int


def zipf_draws(queries: int, count: int, rng: np.random.Generator) -> Ints:
    popularity = 1 / np.arange(1, queries + 1)
    return rng.choice(queries, count, p=popularity / popularity.sum())


def ranked_world(attraction: Floats, quality: float, shown: int, rng: np.random.Generator) -> World:
    """Put each query's documents in the order of a ranker that sees the truth through noise."""
    truth = np.log(attraction)
    truth -= truth.mean(axis=1, keepdims=True)
    scores = quality * truth + np.sqrt(1 - quality**2) * truth.std() * rng.standard_normal(truth.shape)
    return World(np.take_along_axis(attraction, (-scores).argsort(), axis=1), shown)


def default_attraction(queries: int, candidates: int, rng: np.random.Generator) -> Floats:
    """A few attractive documents and many dull ones, 0.11 on average."""
    return rng.beta(1, 8, (queries, candidates))
