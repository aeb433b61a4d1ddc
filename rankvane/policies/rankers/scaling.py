"""Admit new features to a model, and follow their scales."""

from collections.abc import Mapping

import numpy as np
from msgspec.structs import replace

from rankvane.arrays import Floats
from rankvane.policies.rankers.table import MAX_FEATURES
from rankvane.policies.rankers.weights import LEAST_RANGE, LinearWeights, RankerMemory, moved

_SCALE_MEMORY = 1000
# In scales. One search counts as no wider than this, so that a wild value cannot set a scale.
_WIDEST = 10
# While a scale is still rough, a starting weight stays as it is. Later the scaled one does, so a change of units heals.
_ROUGH = 200
# So many searches in a row, with a range that is twenty times off, mean new units.
_STRAYS, _FAR = 20, 3
# Most searches are far below the scale of a long tail, so it takes up to this many to show smaller units.
_STRAYS_BELOW = 200
_IDLE_SEARCHES = 20_000


def observe(
    model: LinearWeights, memory: RankerMemory, names: list[str], values: Floats, start: Mapping[str, float] | None
) -> LinearWeights:
    """Update the columns and scales from one search, whose `values` have a row for each candidate.

    A scale is the root mean square of the feature's ranges. With a smaller one, a slight weight on a long tail would
    decide every search that has an outlier. A feature with a weight in `start` has the geometric mean instead, so that
    the starting weights stand out from the exploration in a usual search.
    """
    ranges = np.ptp(values, axis=0).astype(float)
    varied = ranges > LEAST_RANGE
    columns = model.columns_of(names)[1:]
    if (new := np.flatnonzero(varied & (columns < 0))).size:
        model = _admit(model, memory, {names[at]: float(ranges[at]) for at in new.tolist()})
        columns = model.columns_of(names)[1:]
    columns, ranges = columns[varied & (columns > 0)], ranges[varied & (columns > 0)]
    given = np.array([bool(start.get(model.names[at - 1])) for at in columns.tolist()], bool) if start else np.False_
    away = np.sign(ranges - model.scales[columns]) * (abs(np.log(ranges / model.scales[columns])) > _FAR)
    strays = memory.strays[columns] = away + memory.strays[columns] * (away * memory.strays[columns] > 0)
    patience = np.where(given | (strays > 0), _STRAYS, (memory.seen[columns] / 2).clip(_STRAYS, _STRAYS_BELOW))
    if (new_units := abs(strays) >= patience).any():
        model.scales[columns[new_units]], memory.seen[columns[new_units]] = ranges[new_units], _ROUGH
    seen = memory.seen[columns] = memory.seen[columns] + 1
    memory.used[columns] = model.learned
    ratios, share = ranges / model.scales[columns], 1 / np.minimum(seen, _SCALE_MEMORY)
    change = np.where(given, ratios**share, np.sqrt(1 - share + share * np.minimum(ratios, _WIDEST) ** 2))
    model.scales[columns] *= change
    model.weights[columns] *= np.where(given & (seen < _ROUGH), change, 1)
    return model


def size_start(model: LinearWeights, memory: RankerMemory, weights: Mapping[str, float] | None, size: float) -> None:
    """Set the gain that brings the starting weights to `size`, for as long as any of their scales is rough."""
    if model.learned and not weights:
        return
    start = model.scales * [weights is None, *((weights or {}).get(name, 0) for name in model.names)]
    if not model.learned or (memory.seen[start != 0] < _ROUGH).any():
        gain = size / length if (length := float(np.linalg.norm(start))) else 1
        # What has been learned meanwhile keeps its effect.
        learned = np.where(np.isclose(model.weights, start, atol=0), 0, model.weights - start)
        model.weights = start + learned * (model.gain / gain)
        model.gain, memory.anchor = gain, None if memory.anchor is None else start


def _admit(model: LinearWeights, memory: RankerMemory, ranges: dict[str, float]) -> LinearWeights:
    kept = np.arange(len(model.weights))
    if len(model.names) + len(ranges) > MAX_FEATURES:
        kept = kept[(kept == 0) | (model.learned - memory.used < _IDLE_SEARCHES)]
    new = sorted(ranges, key=lambda name: name not in model.unseen)[: MAX_FEATURES + 1 - len(kept)]
    if not new:
        return model
    sources = np.append(kept, [-1] * len(new))
    memory.rearrange(sources)
    weights, scales = moved(model.weights, sources), moved(model.scales, sources)
    scales[len(kept) :] = [ranges[name] for name in new]
    weights[len(kept) :] = scales[len(kept) :] * [model.unseen.get(name, 0) for name in new]
    return replace(
        model,
        names=[model.names[at - 1] for at in kept[1:].tolist()] + new,
        weights=weights,
        scales=scales,
        unseen={name: weight for name, weight in model.unseen.items() if name not in new},
        directions=None,
    )
