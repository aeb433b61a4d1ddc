"""JSON in, with every fault turned into a refusal that names its cause."""

import re
from typing import TypeVar

import msgspec

from rankvane.contract.messages import MAX_BATCH
from rankvane.errors import Refusal, invalid

T = TypeVar("T")
Body = bytes | msgspec.Raw

# Unlike a list, this stops at the first item too many.
_Batch = msgspec.defstruct(
    "_Batch",
    [(f"item{at}", msgspec.Raw, msgspec.Raw()) for at in range(MAX_BATCH)],
    array_like=True,
    forbid_unknown_fields=True,
)
_BATCH = msgspec.json.Decoder(_Batch)
_ESCAPE = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE)
_NOT_FINITE = re.compile(rb'((?:"(?:[^"\\]|\\.?)*+"?|[^"NI])*+)(NaN|Infinity|.|$)', re.DOTALL)
_MOST_REPAIRS = 100_000

is_array = re.compile(rb"\s*\[").match


def decode(decoder: msgspec.json.Decoder[T], body: Body, repair: bool = True) -> T:
    try:
        return decoder.decode(body)
    except msgspec.ValidationError as error:
        raise invalid(str(error)[:300].replace("Number out of range", "Number is NaN, infinite or too large")) from None
    except RecursionError:
        raise Refusal(400, "invalid_json", "the JSON is nested too deeply") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        if repair:
            return decode(decoder, _localised(bytes(body)), repair=False)
        raise Refusal(400, "invalid_json", f"the body is not valid JSON: {error}") from None


def _localised(body: bytes) -> bytes:
    """NaN and half an emoji, which common encoders write, stop the parser dead.

    As a number out of range and as invalid UTF-8, each is named and spoils only its own item of an array.
    """
    if b"NaN" in body or b"Infinity" in body:
        body = _NOT_FINITE.sub(
            lambda found: found[1] + b"1e999" if len(found[2]) > 1 else found[0], body, _MOST_REPAIRS
        )
    return _ESCAPE.sub(lambda escape: b"\xff" if escape[1] else escape[0], body, _MOST_REPAIRS)


def split_array(body: bytes) -> list[msgspec.Raw]:
    """Its items, undecoded, so that a bad one spoils no other."""
    try:
        return list(filter(len, msgspec.structs.astuple(decode(_BATCH, body))))
    except Refusal as refusal:
        raise (
            invalid(f"the array has more than {MAX_BATCH:,} items") if refusal.code == "invalid_request" else refusal
        ) from None
