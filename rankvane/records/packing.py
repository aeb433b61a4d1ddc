"""Bytes for stored records. Compression lets counters keep a wide, simple layout that is mostly zeros."""

import threading
from io import BytesIO
from typing import Any, TypeVar

import msgspec
import numpy as np
import zstandard

T = TypeVar("T")

_ARRAY = 1


class _Codec(threading.local):
    """A zstandard context must not be shared between threads."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1).compress
        self.compress_quickly = zstandard.ZstdCompressor(level=-1).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


codec = _Codec()
plain_size = zstandard.frame_content_size


def _pack_array(array: Any) -> object:
    # A NumPy scalar goes where a plain number is expected.
    if isinstance(array, np.generic):
        return array.item()
    stream = BytesIO()
    np.save(stream, array, allow_pickle=False)
    return msgspec.msgpack.Ext(_ARRAY, stream.getbuffer())


def _unpack_array(code: int, data: memoryview) -> Any:
    return np.load(BytesIO(data), allow_pickle=False)


# MessagePack, with each array in NumPy's own format.
pack_arrays = msgspec.msgpack.Encoder(enc_hook=_pack_array).encode


def unpack_arrays(stored: bytes, kind: type[T]) -> T:
    return msgspec.msgpack.decode(stored, type=kind, ext_hook=_unpack_array, dec_hook=lambda _, array: array)
