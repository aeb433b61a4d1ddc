"""Turn logged traces and their clicks into a step of a ranker's learning."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from rankvane.arrays import Flags, Ints
from rankvane.policies.rankers.base import Ranker
from rankvane.policies.rankers.scaling import observe, size_start
from rankvane.policies.rankers.trace import ClickedSearch, RankerTrace
from rankvane.policies.rankers.weights import LinearWeights, RankerMemory, moved, rank_feature

# Steps that were all judged from one place point the same way. This many may be taken in full.
_STEPS_IN_FLIGHT = 1000
# Impressions are as wide as the model, however few features they had. One step takes about so many cells.
_STEP_CELLS = 4_000_000


class Feedback(NamedTuple):
    """One search that had a click."""

    trace: RankerTrace
    row: int
    size: int
    shown: Ints
    clicked: Flags
    pinned: Collection[int] = ()
    weight: float = 1


def train(ranker: Ranker, model: LinearWeights, memory: RankerMemory, feedback: Sequence[Feedback]) -> LinearWeights:
    """Return the weights after learning from the feedback. `memory` is changed in place, and `model` is used up."""
    for each in feedback:
        model = observe(model, memory, each.trace.names, each.trace.values[each.row, : each.size], ranker.weights)
    if not model.names:
        return model
    size_start(model, memory, ranker.weights, ranker.start_size)
    for some in _steps(feedback, len(model.weights)):
        first, model.learned = model.learned, model.learned + len(some)
        ranker.learn(model, memory, [_impression(ranker, model, each, at) for at, each in enumerate(some, first)])
    return model


def _steps(feedback: Sequence[Feedback], width: int) -> Iterator[Sequence[Feedback]]:
    start = cells = 0
    for stop, each in enumerate(feedback, 1):
        # It has a row for each candidate, and at most one for each pair of a click and a shown result.
        cells += width * (each.size + int(np.count_nonzero(each.clicked)) * len(each.shown))
        if cells >= _STEP_CELLS or stop == len(feedback):
            yield feedback[start:stop]
            start, cells = stop, 0


def _impression(ranker: Ranker, model: LinearWeights, feedback: Feedback, learned: int) -> ClickedSearch:
    trace, row, size, shown, clicked, pinned, weight = feedback
    values = trace.values[row, :size]
    # The table's column for each of the model's. Features that the model does not know land in the spare one.
    sources = np.full(len(model.weights) + 1, -1)
    sources[model.columns_of(trace.names)] = np.arange(len(trace.names) + 1)
    whole = np.column_stack([rank_feature(size) * (ranker.weights is None), values])
    free: slice | Ints = slice(size)
    if pinned:
        free, ours = np.setdiff1d(np.arange(size), list(pinned)), ~np.isin(shown, list(pinned))
        shown, clicked = free.searchsorted(shown[ours]), clicked[ours]
    return ClickedSearch(
        moved(whole[free], sources[:-1]) / model.scales,
        shown,
        clicked,
        trace.scores[row][:, free],
        None if trace.owners is None else trace.owners[row, free],
        None if trace.directions is None else moved(trace.directions[row], sources[:-1]),
        weight,
        weight * min(_STEPS_IN_FLIGHT / max(learned - trace.learned, 1), 1),
        xxh3_64_intdigest(values.tobytes()),
    )
