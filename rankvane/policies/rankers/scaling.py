"""Admit new features to a model, and follow their scales."""

import numpy as np
from msgspec.structs import replace

from rankvane.arrays import Floats
from rankvane.policies.rankers.model import Memory, Model, moved
from rankvane.policies.rankers.table import MAX_FEATURES

_SCALE_MEMORY = 1000
# While a scale is still rough, the raw weight stays as it is. Later the scaled one does, so a change of units heals.
_ROUGH = 200
_IDLE_SEARCHES = 20_000
_LEAST_RANGE = 1e-30


def observe(model: Model, memory: Memory, names: list[str], values: Floats) -> Model:
    """`values` has one row for each candidate of one search."""
    ranges = np.ptp(values, axis=0).astype(float)
    varied = ranges > _LEAST_RANGE
    columns = model.columns_of(names)[1:]
    if (new := np.flatnonzero(varied & (columns < 0))).size:
        model = _admit(model, memory, {names[at]: float(ranges[at]) for at in new.tolist()})
        columns = model.columns_of(names)[1:]
    columns, ranges = columns[varied & (columns > 0)], ranges[varied & (columns > 0)]
    seen = memory.seen[columns] = memory.seen[columns] + 1
    memory.used[columns] = model.learned
    # A geometric mean, which outliers hardly move.
    change = (ranges / model.scales[columns]) ** (1 / np.minimum(seen, _SCALE_MEMORY))
    model.scales[columns] *= change
    model.weights[columns] *= np.where(seen < _ROUGH, change, 1)
    return model


def _admit(model: Model, memory: Memory, ranges: dict[str, float]) -> Model:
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
    if memory.anchor is not None:
        memory.anchor[len(kept) :] = weights[len(kept) :]
    return replace(
        model,
        names=[model.names[at - 1] for at in kept[1:].tolist()] + new,
        weights=weights,
        scales=scales,
        unseen={name: weight for name, weight in model.unseen.items() if name not in new},
        directions=None,
    )
