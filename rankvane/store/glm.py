"""The stored forms of the logistic model."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from rankvane.policies.glm.blocks import Blocks
from rankvane.records.packing import unpack_arrays

T = TypeVar("T")


def unpack(stored: bytes | None, kind: type[T]) -> T:
    """A `Glm` or a `Memory`, which is a new one if nothing is stored."""
    return kind() if stored is None else unpack_arrays(stored, kind)


def pack_evidence(blocks: Blocks) -> list[bytes]:
    """Each row is a shift, then the precision up to the diagonal. So a narrower block is a prefix of a wider."""
    rows, columns = np.tril_indices(blocks.shift.shape[1], 1, blocks.shift.shape[1] + 1)
    whole = np.concatenate([blocks.shift[..., None], blocks.precision], axis=-1)
    return [block.tobytes() for block in whole[:, rows, columns]]


def unpack_evidence(stored: Sequence[bytes | None], width: int) -> Blocks:
    rows, columns = np.tril_indices(width, 1, width + 1)
    flat = np.frombuffer(b"".join([(each or b"").ljust(8 * len(rows), b"\0") for each in stored]))
    whole = np.zeros((len(stored), width, width + 1))
    whole[:, rows, columns] = flat.reshape(len(stored), len(rows))
    lower = whole[..., 1:]
    return Blocks(lower + np.tril(lower, -1).mT, whole[..., 0].copy())
