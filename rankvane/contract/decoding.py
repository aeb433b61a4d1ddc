"""Decode JSON, and turn every fault into an `ApiError` that names its cause."""

import re
from functools import cache
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from rankvane.contract.messages import MAX_BATCH
from rankvane.errors import ApiError, invalid

T = TypeVar("T")
Body = bytes | msgspec.Raw

_ESCAPE = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE)
_MOST_REPAIRS = 100_000

is_array = re.compile(rb"\s*\[").match


def decode(decoder: msgspec.json.Decoder[T], body: Body, repair: bool = True) -> T:
    """Decode a body. With `repair`, invalid JSON is tried once more after `localised`."""
    try:
        return decoder.decode(body)
    except msgspec.ValidationError as error:
        raise invalid(str(error)[:300].replace("Number out of range", "Number is NaN, infinite or too large")) from None
    except RecursionError:
        raise ApiError("invalid_json", "the JSON is nested too deeply") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        if repair:
            return decode(decoder, localised(bytes(body)), repair=False)
        raise ApiError("invalid_json", f"the body is not valid JSON: {error}") from None


def localised(body: bytes) -> bytes:
    """Rewrite NaN and half an emoji, which common encoders write and which would stop the parser.

    As a number out of range and as invalid UTF-8, each is named and spoils only its own item of an array.
    """
    if b"NaN" in body or b"Infinity" in body:
        codes, bare = np.frombuffer(body, np.uint8), outside_strings(body)
        # The top bit marks the first letter of those that are no part of a string.
        marks = ((codes == ord("N")) | (codes == ord("I"))) & bare
        body = (codes | marks.view(np.uint8) * np.uint8(0x80)).tobytes()
        body = body.replace(b"\xcea\xce", b"1e999", _MOST_REPAIRS).replace(b"\xc9nfinity", b"1e999", _MOST_REPAIRS)
    return _ESCAPE.sub(lambda escape: b"\xff" if escape[1] else escape[0], body, _MOST_REPAIRS)


def outside_strings(body: bytes) -> NDArray[np.bool_]:
    """Say of each byte whether it is outside every JSON string."""
    if b"\\" in body:
        body = body.replace(b"\\\\", b"..").replace(b'\\"', b"..")
    inside: NDArray[np.bool_] = np.logical_xor.accumulate(np.frombuffer(body, np.uint8) == ord('"'))
    return ~inside


@cache
def _array_decoder(most: int) -> msgspec.json.Decoder[Any]:
    """Return a decoder of arrays that, unlike a list's, stops at the first item too many."""
    items = [(f"item{at}", msgspec.Raw, msgspec.Raw()) for at in range(most)]
    return msgspec.json.Decoder(msgspec.defstruct("Items", items, array_like=True, forbid_unknown_fields=True))


def split_array(body: Body, most: int = MAX_BATCH, name: str = "the array") -> list[msgspec.Raw]:
    """Return a JSON array's items undecoded, so that a bad one spoils no other."""
    try:
        return list(filter(len, msgspec.structs.astuple(decode(_array_decoder(most), body))))
    except ApiError as error:
        if error.code != "invalid_request":
            raise
        raise invalid(f"{name} has more than {most:,} items") from None
