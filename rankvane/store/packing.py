"""Compression for stored records. It lets counters keep a wide, simple layout that is mostly zeros."""

import threading

import zstandard


class _Codec(threading.local):
    """A zstandard context must not be shared between threads."""

    def __init__(self) -> None:
        self.compress = zstandard.ZstdCompressor(level=1).compress
        self.compress_quickly = zstandard.ZstdCompressor(level=-1).compress
        self.decompress = zstandard.ZstdDecompressor().decompress


codec = _Codec()
plain_size = zstandard.frame_content_size
