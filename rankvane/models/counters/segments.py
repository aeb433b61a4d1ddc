"""Which segment a search is in, and which segments get counters."""

from collections.abc import Sequence

import numpy as np

from rankvane.arrays import Keys, text_key
from rankvane.contract.messages import SelectRequest
from rankvane.models.counters.repeats import RepeatCounter

MAX_SEGMENTS = 500
# A value that never recurs, such as an id, takes no place.
_SEARCHES_TO_ENTER = 3
_IDLE_S = 3600


def segment_of(request: SelectRequest, fields: Sequence[str]) -> int:
    """Return the key of a request's segment, or zero if it has none of the fields."""
    context = request.context or {}
    values = [request.region if name == "region" and request.region else context.get(name) for name in fields]
    if all(value is None for value in values):
        return 0
    return text_key(repr([(name, _plain(value)) for name, value in sorted(zip(fields, values, strict=True))]))


def _plain(value: str | float | None) -> str | None:
    """
    >>> _plain(7.0) == _plain("7"), _plain(" US") == _plain("us"), _plain(True) == _plain("true")
    (True, True, True)
    """
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return None if value is None else str(value).strip().casefold()


def admitted(segments: Keys, known: dict[int, int], now_s: int, repeats: RepeatCounter) -> Keys:
    """Return `segments`, with zero for those that get no counters. Update `known`, when each was last seen."""
    distinct = set(segments.tolist()) - {0}
    known.update(dict.fromkeys(distinct & known.keys(), now_s))
    new = segments[np.isin(segments, np.array(list(distinct - known.keys()), np.uint64))]
    if len(new):
        idle = sorted((key for key in known if known[key] < now_s - _IDLE_S), key=known.__getitem__, reverse=True)
        for segment in dict.fromkeys(new[repeats.count(new) >= _SEARCHES_TO_ENTER].tolist()):
            if len(known) >= MAX_SEGMENTS:
                if not idle:
                    break
                del known[idle.pop()]
            known[segment] = now_s
    return segments * np.isin(segments, np.array(list(known), np.uint64))
