"""Request bodies may come compressed with gzip."""

import zlib

from rankvane.errors import ApiError

_GZIP_ONLY = 16 + zlib.MAX_WBITS


def inflate(body: bytes, encoding: bytes, most_bytes: int) -> bytes | None:
    """Return the plain body, or None as soon as it passes `most_bytes`."""
    if encoding not in (b"gzip", b"x-gzip"):
        raise ApiError("unsupported_encoding", "`Content-Encoding`: send the body plain or as `gzip`")
    stream = zlib.decompressobj(_GZIP_ONLY)
    try:
        plain = stream.decompress(body, most_bytes + 1)
    except zlib.error as error:
        raise ApiError("invalid_gzip", f"the body is not valid gzip: {error}") from None
    if len(plain) > most_bytes:
        return None
    if stream.unused_data or not stream.eof:
        raise ApiError("invalid_gzip", "the body is not exactly one whole gzip stream")
    return plain
