"""Fit one batch of impressions: Newton steps on one group of weights at a time, from the posterior so far."""

import numpy as np
import scipy

from rankvane.arrays import Floats, Ints, within_runs
from rankvane.policies.glm.blocks import Blocks, times

_SWEEPS = 6
# No step moves a logit further than this. A full Newton step overshoots where the curve is flat.
_LONGEST_STEP = 2.5
_SETTLED_STEP = 0.02


class Batch:
    """The impressions' outcomes, and their logits as the weights move."""

    def __init__(self, outcomes: Floats, weights: Floats, logits: Floats) -> None:
        self.outcomes, self.weights, self.logits = outcomes, weights, logits
        self.logit_variances: Floats = np.zeros(len(logits))

    def slopes(self) -> tuple[Floats, Floats]:
        """Return the log likelihood's gradient and curvature in each logit, averaged over its uncertainty.

        The average (MacKay's probit approximation) keeps a lucky few impressions from passing for certainty.
        """
        softening = 1 / np.sqrt(1 + np.pi / 8 * self.logit_variances)
        chance = scipy.special.expit(softening * self.logits)
        return self.weights * (self.outcomes - chance), self.weights * softening * chance * (1 - chance)


class Group:
    """Blocks of weights that share a prior. A subclass says how they reach the logits."""

    def __init__(self, blocks: Blocks, variances: Floats) -> None:
        self.blocks, self.variances = blocks, variances
        self.covariance = blocks.covariance(variances)
        self.means = times(self.covariance, blocks.shift)

    def logits(self) -> Floats:
        raise NotImplementedError

    def curvature(self, bends: Floats) -> Floats:
        raise NotImplementedError

    def step(self, batch: Batch) -> None:
        raise NotImplementedError

    def tally(self, columns: slice) -> Floats:
        """Return, for each block, the sum of these weights' squares and how many of them the data have settled."""
        settled = 1 - self.covariance.diagonal(axis1=1, axis2=2) / self.variances
        return np.column_stack([(self.means[:, columns] ** 2).sum(axis=1), settled[:, columns].sum(axis=1)])

    def finish(self, batch: Batch) -> None:
        self.blocks.absorb(self.variances, self.curvature(batch.slopes()[1]), self.means)
        self.covariance = self.blocks.covariance(self.variances)


class Disjoint(Group):
    """Blocks that each own some of the impressions: those of one document, or all of them."""

    def __init__(self, blocks: Blocks, variances: Floats, terms: Floats, owners: Ints, uncertain: bool) -> None:
        """`owners` is -1 for a impression that no block owns."""
        super().__init__(blocks, variances)
        self._size, self._uncertain = len(owners), uncertain
        order = np.flatnonzero(owners >= 0)
        order = order[owners[order].argsort(kind="stable")]
        counts = np.bincount(owners[order], minlength=len(blocks.shift))
        # Blocks with about as many impressions are padded to one shape, and so multiplied in one call.
        classes = np.ceil(np.log2(np.maximum(counts, 1)) / 2)
        places, padded = within_runs(counts), np.vstack([terms, np.zeros(terms.shape[1])])
        self._stacks: list[tuple[Ints, Ints, Floats]] = []
        for size_class in np.unique(classes):
            members = np.flatnonzero(classes == size_class)
            mine = classes[owners[order]] == size_class
            rows = np.full((len(members), counts[members].max()), -1)
            rows[members.searchsorted(owners[order[mine]]), places[mine]] = order[mine]
            self._stacks.append((members, rows, padded[rows]))

    def _spread(self, parts: list[Floats]) -> Floats:
        flat = np.zeros(self._size + 1)
        for (_, rows, _), part in zip(self._stacks, parts, strict=True):
            flat[rows] = part
        return flat[:-1]

    def logits(self) -> Floats:
        return self._spread([times(terms, self.means[members]) for members, _, terms in self._stacks])

    def curvature(self, bends: Floats) -> Floats:
        curvature = np.zeros_like(self.blocks.precision)
        for members, rows, terms in self._stacks:
            curvature[members] = (terms * bends[rows][..., None]).mT @ terms
        return curvature

    def step(self, batch: Batch) -> None:
        gradient, bends = batch.slopes()
        covariance = self.blocks.covariance(self.variances, self.curvature(bends))
        pull, moves, logit_variances = self.blocks.pull(self.variances, self.means), [], []
        for members, rows, terms in self._stacks:
            change = times(covariance[members], pull[members] + times(terms.mT, gradient[rows]))
            move = times(terms, change)
            share = _LONGEST_STEP / abs(move).max(axis=1, initial=_LONGEST_STEP, keepdims=True)
            self.means[members] += share * change
            moves.append(share * move)
            if self._uncertain:
                logit_variances.append(((terms @ covariance[members]) * terms).sum(axis=-1))
        batch.logits += self._spread(moves)
        if self._uncertain:
            batch.logit_variances = self._spread(logit_variances)


class Crossed(Group):
    """One block for each feature, over the context. All reach every impression, so they step in turn."""

    def __init__(self, blocks: Blocks, variances: Floats, features: Floats, context: Floats, searches: Ints) -> None:
        super().__init__(blocks, variances)
        self._features, self._context, self._searches = np.ascontiguousarray(features.T), context, searches

    def _by_search(self, values: Floats) -> Floats:
        return np.bincount(self._searches, values, len(self._context)).astype(float)

    def logits(self) -> Floats:
        logits: Floats = ((self.means @ self._context.T)[:, self._searches] * self._features).sum(axis=0)
        return logits

    def curvature(self, bends: Floats) -> Floats:
        context = self._context
        return np.array([(context.T * self._by_search(bends * each**2)) @ context for each in self._features])

    def step(self, batch: Batch) -> None:
        if not self._context.size:
            return
        gradient, bends = batch.slopes()
        covariance = self.blocks.covariance(self.variances, self.curvature(bends))
        changes, move = self.blocks.pull(self.variances, self.means), np.zeros(len(gradient))
        for block, feature in enumerate(self._features):
            left = self._by_search((gradient - bends * move) * feature)
            changes[block] = covariance[block] @ (changes[block] + left @ self._context)
            move += (self._context @ changes[block])[self._searches] * feature
        share = _LONGEST_STEP / abs(move).max(initial=_LONGEST_STEP)
        self.means += share * changes
        batch.logits += share * move


def fit(batch: Batch, groups: list[Group]) -> None:
    """Step each group in turn until the logits settle, then add the batch to the groups' evidence."""
    for _ in range(_SWEEPS):
        before = batch.logits.copy()
        for group in groups:
            group.step(batch)
        if np.std(batch.logits - before) < _SETTLED_STEP:
            break
    for group in groups:
        group.finish(batch)
