"""Judge a set of features by cross-validation: each fold is ranked by weights that were fitted on the others."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from rankvane.arrays import Floats, Ints
from rankvane.errors import CommandError
from rankvane.evaluation.estimates import folds_of
from rankvane.evaluation.slates import BATCH_CELLS, Log, Slates
from rankvane.evaluation.targets import Occasion, Target, by_weights
from rankvane.policies.counters.positions import BAND_COUNT, band_of

FOLDS = 5
_PENALTY = 1e-3


def fit_feature_sets(
    log: Log, sets: Sequence[list[str]], metric: str, advance: Callable[[int], None]
) -> list[tuple[Target, dict[str, float]]]:
    """Return each set's cross-validated policy, and its weights on the whole log.

    The fit is of the reward on the features, less their means in the search, with a constant for each position.
    """
    names = list(dict.fromkeys(name for each in sets for name in each))
    size, present, seen = len(names) + BAND_COUNT, set[str](), 0
    products = np.zeros((FOLDS, size + 1, size + 1))
    for slates in _parts(log, len(names)):
        present.update(slates.features.names if slates.features else ())
        values, real, listed = _values(slates, names), slates.shown >= 0, (slates.candidates >= 0)[..., None]
        values -= (values * listed).sum(axis=1, keepdims=True) / np.maximum(listed.sum(axis=1, keepdims=True), 1)
        shown = np.take_along_axis(values, slates.shown[..., None], axis=1)[real]
        bands = np.eye(BAND_COUNT)[band_of(slates.positions[real])]
        rows = np.column_stack([shown, bands, slates.reward(metric)[real]])
        folds = folds_of(slates.people, seen, FOLDS)[real.nonzero()[0]]
        for fold in range(FOLDS):
            products[fold] += rows[folds == fold].T @ rows[folds == fold]
        seen += len(slates)
        advance(len(slates))
    if unknown := [name for name in names if name not in present]:
        raise CommandError(
            f"--features: the log has no {unknown[0]!r}. It has {', '.join(sorted(present)[:30]) or 'none'}."
        )
    whole, found = products.sum(axis=0), []
    for each in sets:
        columns = np.array([*map(names.index, each), *range(len(names), size)])
        by_fold = np.array([_solve(whole - held, columns)[: len(each)] for held in products])
        found.append((_target(each, by_fold), dict(zip(each, _solve(whole, columns).tolist(), strict=False))))
    return found


def _solve(products: Floats, columns: Ints) -> Floats:
    own = products[np.ix_(columns, columns)]
    sizes = np.sqrt(own.diagonal()) + 1e-100
    penalised = own / sizes / sizes[:, None] + _PENALTY * np.eye(len(own))
    weights: Floats = np.linalg.solve(penalised, products[columns, -1] / sizes) / sizes
    return weights


def _parts(log: Log, features: int) -> Iterator[Slates]:
    """Yield the log in parts that are small enough for a table of so many features."""
    for slates in log.batches():
        step = max(BATCH_CELLS // (slates.candidates.shape[1] * features), 1)
        yield from (slates.part(slice(at, at + step)) for at in range(0, len(slates), step))


def _values(slates: Slates, names: list[str]) -> Floats:
    shape = len(slates), slates.candidates.shape[1], len(names)
    return slates.features.table(shape[0] * shape[1], names).reshape(shape) if slates.features else np.zeros(shape)


def _target(names: list[str], by_fold: Floats) -> Target:
    def chances(occasion: Occasion) -> Floats:
        slates = occasion.slates
        return by_weights(slates, names, by_fold[folds_of(slates.people, occasion.seen, FOLDS)])

    return chances
