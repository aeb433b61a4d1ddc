"""Bring candidates' features to one scale, whatever their units and however long their tails."""

from collections.abc import Container, Sequence

import numpy as np

from rankvane.arrays import Flags, Floats, Ints, text_key
from rankvane.policies.rankers.table import FeatureTable, Numbers, Rows, tabulate, uniform_numbers

# A column that every list with features has, so that they can take over from the incoming rank.
RANK = "\0rank"

MOST_FEATURES = 160

ListFeatures = tuple[Numbers | None, Rows]
"""One list's: its table of numbers if it has one, and each candidate's other features."""


def standardised(lists: Sequence[ListFeatures], ranks: Ints, known: Container[str] | None = None) -> FeatureTable:
    """Return each feature that is `known` with a mean of 0 and a variance of 1 in each list, and its tails drawn in.

    `ranks` has a row for each list, padded with -1. A string is a feature of its own for each value.
    """
    names, values = tabulate([_as_numbers(*each, known) for each in lists], ranks.shape[1])
    if known is not None:
        kept = [at for at, name in enumerate(names) if name in known]
        names, values = [names[at] for at in kept], values[..., kept]
    real, sizes = (ranks >= 0)[..., None], np.maximum((ranks >= 0).sum(axis=1), 1)[:, None, None]
    medians = np.take_along_axis(np.sort(np.where(real, values, np.inf), axis=1), sizes // 2, axis=1)
    apart = np.where(real, values - medians, 0).astype(np.float32)
    # A geometric mean, which outliers hardly move.
    logs = np.log(abs(apart) + (apart == 0)).sum(axis=1, keepdims=True)
    usual = np.exp(logs / np.maximum(np.count_nonzero(apart, axis=1, keepdims=True), 1))
    drawn_in = _centred(np.arcsinh(apart / usual.astype(float)).astype(np.float32), real, sizes)
    drawn_in /= np.sqrt((drawn_in**2).sum(axis=1, keepdims=True) / sizes) + 1e-9
    by_rank = _centred(-np.log1p(np.maximum(ranks, 0), dtype=np.float32)[..., None], real, sizes)
    by_rank *= drawn_in.any(axis=(1, 2), keepdims=True)
    return FeatureTable([RANK, *names], np.concatenate([by_rank, drawn_in], axis=2))


def feature_name(column: str) -> str:
    """Return the name by which the caller knows a column."""
    return "incoming_rank" if column == RANK else "features." + column.partition("\0")[0]


def _centred(values: Floats, real: Flags, sizes: Ints) -> Floats:
    centred: Floats = (values - (values * real).sum(axis=1, keepdims=True) / sizes.astype(np.float32)) * real
    return centred


def _as_numbers(numbers: Numbers | None, rows: Rows, known: Container[str] | None) -> Numbers | Rows:
    if numbers and not any(rows):
        return numbers
    if numbers:
        pairs = zip(numbers.values.tolist(), rows, strict=True)
        rows = [{**dict(zip(numbers.names, own, strict=True)), **row} for own, row in pairs]
    if uniform := uniform_numbers(rows):
        return uniform
    coded = [dict([_column(*each) for each in row.items()]) for row in rows]
    return coded if known is None else [{name: row[name] for name in row if name in known} for row in coded]


def _column(name: str, value: object) -> tuple[str, object]:
    return (f"{name}\0{text_key(value):x}", 1) if isinstance(value, str) else (name, value)
