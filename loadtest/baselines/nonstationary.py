"""Bandits that follow a shift from clicks alone. Each is told the true position bias, and learns without delay."""

import numpy as np
from scipy.special import rel_entr

from rankvane.arrays import Flags, Floats, Ints
from rankvane.simulation.queries.world import World
from rankvane.simulation.shifting.play import Round

# Splits are tried this many rounds back, which is within a fifth of any other split.
_LAGS = np.unique((1.4 ** np.arange(24)).astype(int))


def _kl(p: Floats, q: Floats) -> Floats:
    p, q = np.clip(p, 0, 1), np.clip(q, 1e-9, 1 - 1e-9)
    divergence: Floats = rel_entr(p, q) + rel_entr(1 - p, 1 - q)
    return divergence


class DiscountedThompson:
    """Beta(1, 1), with a query's counts multiplied by 1 - 1 / `memory` at each of its searches."""

    def __init__(self, world: World, bias: Floats, memory: float, seed: int) -> None:
        self._bias, self._kept = bias, 1 - 1 / memory
        self._counts = np.zeros((2, *world.attraction.shape))
        self._rng = np.random.default_rng(seed)

    def rank(self, traffic: Round) -> Ints:
        clicks, trials = self._counts[:, traffic.queries]
        draws: Floats = self._rng.beta(1 + clicks, 1 + np.maximum(trials - clicks, 0))
        return (-draws).argsort()[:, : len(self._bias)]

    def observe(self, queries: Ints, orders: Ints, clicks: Flags) -> None:
        self._counts *= self._kept ** np.bincount(queries, minlength=self._counts.shape[1])[:, None]
        np.add.at(self._counts[0], (queries[:, None], orders), clicks)
        np.add.at(self._counts[1], (queries[:, None], orders), self._bias[None, :])


class GlrKlUcb:
    """Besson and Kaufmann's bandit, with a restart of the whole query when any of its documents changes.

    `horizon` has each query's searches in the whole run.
    """

    def __init__(self, world: World, bias: Floats, horizon: Floats, rounds: int, seed: int) -> None:
        self._bias, self._horizon = bias, horizon
        queries = len(world.attraction)
        self._totals = np.zeros((rounds + 1, 2, *world.attraction.shape))
        self._round, self._restarted = 0, np.zeros(queries, int)
        self._searches, self._restarts = np.zeros(queries), np.zeros(queries)
        self._rng = np.random.default_rng(seed)

    def _since_restart(self, rounds: Ints) -> Floats:
        """Clicks and trials from each query's restart up to each of the rounds."""
        each = np.arange(len(self._restarted))
        counts: Floats = self._totals[np.maximum(rounds[:, None], self._restarted), :, each]
        return np.moveaxis(counts - self._totals[self._restarted, :, each], 2, 0)

    def rank(self, traffic: Round) -> Ints:
        [clicks], [trials] = self._since_restart(np.array([self._round]))
        mean = np.minimum(clicks / np.maximum(trials, 1e-9), 1)
        low, high, allowed = mean, np.ones_like(mean), np.log(self._searches + 2)[:, None]
        for _ in range(14):
            middle = (low + high) / 2
            inside = trials * _kl(mean, middle) <= allowed
            low, high = np.where(inside, middle, low), np.where(inside, high, middle)
        scores: Floats = high[traffic.queries]
        scores += 1e-6 * self._rng.random(scores.shape)
        forced_share = np.sqrt((self._restarts + 1) * np.log(self._horizon) / self._horizon)
        forced = np.flatnonzero(self._rng.random(len(scores)) < forced_share[traffic.queries])
        scores[forced, self._rng.integers(scores.shape[1], size=len(forced))] = 2
        return (-scores).argsort()[:, : len(self._bias)]

    def observe(self, queries: Ints, orders: Ints, clicks: Flags) -> None:
        self._round += 1
        totals = self._totals[self._round]
        totals[:] = self._totals[self._round - 1]
        np.add.at(totals[0], (queries[:, None], orders), clicks)
        np.add.at(totals[1], (queries[:, None], orders), self._bias[None, :])
        self._searches += np.bincount(queries, minlength=len(self._searches))

        whole = self._since_restart(np.array([self._round]))
        before = self._since_restart(self._round - _LAGS)
        mean = whole[0] / np.maximum(whole[1], 1e-9)
        odds = sum(part[1] * _kl(part[0] / np.maximum(part[1], 1e-9), mean) for part in (before, whole - before))
        threshold = 1.5 * np.log(whole[1] + 1) + 0.5 * np.log(self._horizon)[:, None]
        changed = (odds > threshold).any(axis=(0, 2))
        self._restarted[changed], self._searches[changed] = self._round, 0
        self._restarts += changed
