"""JSON in, with every fault turned into a refusal that names its cause."""

import re
from typing import TypeVar

import msgspec

from rankvane.contract.messages import MAX_BATCH
from rankvane.errors import Refusal, invalid

T = TypeVar("T")
Body = bytes | msgspec.Raw

_ITEMS = msgspec.json.Decoder(list[msgspec.Raw])
_ESCAPE = re.compile(rb"\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE)

is_array = re.compile(rb"\s*\[").match


def decode(decoder: msgspec.json.Decoder[T], body: Body) -> T:
    try:
        return decoder.decode(body)
    except msgspec.ValidationError as error:
        raise invalid(str(error)[:300]) from None
    except RecursionError:
        raise Refusal(400, "invalid_json", "the JSON is nested too deeply") from None
    except UnicodeDecodeError:
        raise Refusal(400, "invalid_json", "a string is not valid Unicode in UTF-8") from None
    except msgspec.DecodeError as error:
        # Half of a surrogate pair, left by cutting an emoji, stops the parser with a misleading message.
        # As invalid UTF-8 it is named properly, and spoils only its own item of an array.
        marked = _ESCAPE.sub(lambda escape: b"\xff" if escape[1] else escape[0], bytes(body))
        if len(marked) < len(body):
            return decode(decoder, marked)
        raise Refusal(400, "invalid_json", f"the body is not valid JSON: {error}") from None


def split_array(body: bytes) -> list[msgspec.Raw]:
    """Its items, undecoded, so that a bad one spoils no other."""
    items = decode(_ITEMS, body)
    if len(items) > MAX_BATCH:
        raise invalid(f"the array has {len(items):,} items; the limit is {MAX_BATCH:,}")
    return items
