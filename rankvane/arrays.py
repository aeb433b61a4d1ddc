"""Array types and the few NumPy idioms that every layer uses."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Keys = NDArray[np.uint64]
Flags = NDArray[np.bool_]
Records = NDArray[Any]


def text_key(text: str) -> int:
    return xxh3_64_intdigest(text.encode())


def text_keys(texts: Iterable[str]) -> Keys:
    """Return the 64-bit hash of each text, as `text_key` does, without a Python call per text."""
    return np.fromiter(map(xxh3_64_intdigest, map(str.encode, texts)), np.uint64)


def locate(known: Keys, wanted: Keys) -> Ints:
    """Return the index in `known` of each wanted key, or -1.

    >>> locate(np.array([7, 3], np.uint64), np.array([3, 9, 7], np.uint64)).tolist()
    [1, -1, 0]
    """
    if not len(known):
        return np.full(wanted.shape, -1)
    order = known.argsort()
    found: Ints = order.take(known.take(order).searchsorted(wanted), mode="clip")
    found[known.take(found) != wanted] = -1
    return found


def within_runs(lengths: Ints) -> Ints:
    """Number the items of consecutive runs from zero.

    >>> within_runs(np.array([2, 0, 3])).tolist()
    [0, 1, 0, 1, 2]
    """
    starts: Ints = (lengths.cumsum() - lengths).repeat(lengths)
    return np.arange(len(starts)) - starts
