"""The stored form of an entry's features. A decision has those of each candidate, or its numbers as one table."""

from collections.abc import Collection, Mapping, Sequence
from typing import Generic, TypeVar

import msgspec
import numpy as np

from rankvane.contract.messages import Features
from rankvane.contract.page import Page
from rankvane.policies.rankers.table import Numbers
from rankvane.policies.rankers.trace import RankerTrace
from rankvane.policies.sharing.features import ListFeatures
from rankvane.records.log import encode
from rankvane.records.packing import codec, pack_arrays, unpack_arrays

Row = TypeVar("Row")


class _Tabled(msgspec.Struct, Generic[Row]):
    names: list[str]
    values: bytes
    """float64, candidate after candidate, with NaN for what is missing."""
    texts: Sequence[Row]

    def numbers(self) -> Numbers:
        return Numbers(self.names, np.frombuffer(self.values).reshape(-1, len(self.names)))


_LAZILY = msgspec.msgpack.Decoder(list[list[msgspec.Raw] | _Tabled[msgspec.Raw]])
_Stored = list[dict[str, object]] | _Tabled[dict[str, object]]
_WHOLLY, _ONE = msgspec.msgpack.Decoder(list[_Stored]), msgspec.msgpack.Decoder(_Stored)
_PAGES = msgspec.msgpack.Decoder(list[msgspec.Raw])


def pack_features(pages: Sequence[Page]) -> bytes:
    stored = [
        _Tabled(page.numbers.names, page.numbers.values.tobytes(), page.features) if page.numbers else page.features
        for page in pages
    ]
    return codec.compress_quickly(encode(stored)) if any(stored) else b""


def unpack_features(packed: bytes, wanted: Mapping[int, list[int]]) -> list[Features]:
    """Return the features of only the `wanted` candidates, whose indexes are by their decision's place."""
    stored, found = _LAZILY.decode(codec.decompress(packed)) if packed else None, []
    for place, indexes in wanted.items():
        own = stored[place] if stored else []
        packed_rows = own.texts if isinstance(own, _Tabled) else own
        rows: list[Features] = [msgspec.msgpack.decode(packed_rows[index]) if packed_rows else {} for index in indexes]
        if isinstance(own, _Tabled):
            for row, numbers in zip(rows, own.numbers().values[indexes].tolist(), strict=True):
                row.update({name: each for name, each in zip(own.names, numbers, strict=True) if each == each})
        found += rows
    return found


def unpack_pages(packed: bytes) -> list[ListFeatures]:
    """Return each decision's table, if it has one, and its candidates' other features."""
    return list(map(_as_page, _WHOLLY.decode(codec.decompress(packed)))) if packed else []


def unpack_chosen_pages(packed: bytes, places: Sequence[int]) -> list[ListFeatures]:
    """Return `unpack_pages` for only the decisions at these places."""
    stored = _PAGES.decode(codec.decompress(packed))
    return [_as_page(_ONE.decode(stored[place])) for place in places]


def _as_page(stored: _Stored) -> ListFeatures:
    return (stored.numbers(), stored.texts) if isinstance(stored, _Tabled) else (None, stored)


def without_pages(packed: bytes, places: Collection[int]) -> bytes:
    """Return the packed features with none for the decisions at these places."""
    stored = _LAZILY.decode(codec.decompress(packed)) if packed else []
    return packed and codec.compress_quickly(encode([[] if at in places else each for at, each in enumerate(stored)]))


def pack_traces(traces: Sequence[RankerTrace]) -> bytes:
    return codec.compress_quickly(pack_arrays(traces)) if traces else b""


def unpack_traces(packed: bytes) -> list[RankerTrace]:
    return unpack_arrays(codec.decompress(packed), list[RankerTrace]) if packed else []
