"""Find the few features, and their weights, that reproduce a ranking.

It is a logistic model of which of two candidates comes first. Features enter one at a time, for as long as they
improve it on searches that were held back.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array, vstack

from rankvane.arrays import Floats

_PAIRS = 40_000
_TRIED_EACH_STEP = 3
_LEAST_GAIN = 0.003
_PENALTY = 1e-6
# A few pairs that no feature explains, such as pinned ones, must not outweigh the rest.
_WORST_LOSS = 3


class Imitation(NamedTuple):
    """The weights that reproduce a ranking, and how well they do."""

    weights: dict[int, float]
    """By column, for raw features."""
    agreement: float
    """The share of held-back pairs that it puts in the same order."""
    losses: dict[int, float]
    """By column: the agreement that is lost when the others must do without it."""


def imitate(pages: Sequence[Floats | csr_array], rng: np.random.Generator) -> Imitation:
    """Fit weights to pages that each have a row for at least two candidates, in the order to imitate."""
    fitted, held = (_pairs(part, rng) for part in ([p for at, p in enumerate(pages) if at % 4], pages[::4]))
    sizes = abs(fitted).sum(axis=0) / np.maximum(np.diff(fitted.indptr), 1)
    sizes[sizes == 0] = 1
    for pairs in fitted, held:
        pairs.data /= sizes.repeat(np.diff(pairs.indptr))

    def trial(columns: list[int]) -> tuple[float, list[int], Floats]:
        weights = _fit(fitted[:, columns].toarray())
        return float(np.logaddexp(0, -held[:, columns] @ weights).clip(max=_WORST_LOSS).mean()), columns, weights

    def agreement(columns: list[int], weights: Floats) -> float:
        return float((1 + np.sign(held[:, columns] @ weights)).mean() / 2)

    loss, chosen, weights = trial([])
    while len(chosen) < fitted.shape[1]:
        best = min((trial([*chosen, each]) for each in _promising(fitted, chosen, weights)), key=lambda each: each[0])
        if best[0] > loss - _LEAST_GAIN:
            break
        loss, chosen, weights = best
    # An early choice may have been only a stand-in for later ones.
    while without := [trial([other for other in chosen if other != each]) for each in chosen]:
        best = min(without, key=lambda each: each[0])
        if best[0] > loss + _LEAST_GAIN:
            break
        _, chosen, weights = best
    whole, raw = agreement(chosen, weights), weights / abs(weights).max(initial=1e-300) / sizes[chosen]
    losses = {each: whole - agreement(*rest[1:]) for each, rest in zip(chosen, without, strict=True)}
    return Imitation(dict(zip(chosen, raw.tolist(), strict=True)), whole, losses)


def _pairs(pages: Sequence[Floats | csr_array], rng: np.random.Generator) -> csc_array:
    """Sample differences of an upper and a lower candidate. They are sparse, as features may be thousands."""
    uppers, lowers, start = [], [], 0
    for size in (page.shape[0] for page in pages):
        count = min(_PAIRS // len(pages) + 1, size**2)
        first = rng.integers(size, size=count)
        second = (first + rng.integers(1, size, size=count)) % size
        uppers.append(start + np.minimum(first, second))
        lowers.append(start + np.maximum(first, second))
        start += size
    rows = vstack(list(map(csr_array, pages)), "csr")
    pairs: csc_array = (rows[np.concatenate(uppers)] - rows[np.concatenate(lowers)]).tocsc()
    return pairs


def _error_chances(differences: Floats, weights: Floats) -> Floats:
    errors: Floats = (1 - np.tanh(differences @ weights / 2)) / 2
    return errors


def _fit(differences: Floats) -> Floats:
    weights, penalty = np.zeros(differences.shape[1]), _PENALTY * len(differences)
    for _ in range(25):
        errors = _error_chances(differences, weights)
        curvature = (differences.T * (errors * (1 - errors))) @ differences + penalty * np.eye(len(weights))
        step = np.linalg.solve(curvature, errors @ differences - penalty * weights)
        weights = weights + step
        if abs(step).max(initial=0) < 1e-3:
            break
    return weights


def _promising(differences: csc_array, chosen: list[int], weights: Floats) -> list[int]:
    """Return the features that are most worth trying next, by the score test, which needs no fit."""
    taken = differences[:, chosen].toarray()
    errors = _error_chances(taken, weights)
    spreads = errors * (1 - errors)
    shared = (taken.T * spreads) @ differences
    explained = (shared * np.linalg.lstsq(shared[:, chosen], shared)[0]).sum(axis=0) if chosen else 0
    fresh = np.maximum(spreads @ differences.power(2) - explained, 0)
    gains = (errors @ differences) ** 2 / (fresh + 1)
    return [each for each in (-gains).argsort().tolist() if each not in chosen][:_TRIED_EACH_STEP]
