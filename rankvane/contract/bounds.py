"""A large /select body is measured before it is decoded, since msgspec checks a length only after building it all.

The counts here are upper bounds that stop what would be slow. Decoding still applies the exact limits.
"""

from collections.abc import Iterable
from typing import Any

import msgspec
import numpy as np

from rankvane.contract.decoding import Body, decode, is_array, localised, outside_strings, split_array
from rankvane.contract.messages import (
    MAX_CANDIDATES,
    MAX_FEATURE_NAMES,
    MAX_FIELDS,
    MAX_ID_LENGTH,
    MAX_RANKINGS,
    Candidate,
    Features,
    SelectRequest,
)
from rankvane.errors import ApiError, invalid

# A smaller body decodes quickly whatever it holds, and has no room for too many feature names.
LARGE_BYTES = 60_000

_FIELDS = SelectRequest.__struct_fields__
_OUTLINE: msgspec.json.Decoder[Any] = msgspec.json.Decoder(
    msgspec.defstruct("Outline", [(name, msgspec.Raw, msgspec.Raw()) for name in _FIELDS], forbid_unknown_fields=True)
)
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_LONG_NUMBER = b"0" * (MAX_ID_LENGTH + 1)


def within_bounds(sent: Body) -> bytes:
    """Check the sizes in a body, and return it ready to decode, with any NaN already localised."""
    body = bytes(sent)
    try:
        outline = decode(_OUTLINE, body, repair=False)
    except ApiError as error:
        if error.code != "invalid_json":
            raise
        body = localised(body)
        outline = decode(_OUTLINE, body, repair=False)
    parts = {name: bytes(getattr(outline, name)) for name in _FIELDS}
    # The outline has only the last value of a repeated field, but decoding would build them all.
    if len(body) - sum(map(len, parts.values())) > LARGE_BYTES and (
        body.count(b",") - sum(part.count(b",") for part in parts.values()) >= len(_FIELDS)
    ):
        raise invalid("a field is repeated")
    for name, most in ("rankings", MAX_RANKINGS), ("pinned", MAX_CANDIDATES), ("context", MAX_FIELDS):
        if _has_more(parts[name], b":", most):
            raise invalid(f"`{name}` has more than {most:,} names")
    if _has_more(parts["rankings"], b",", MAX_RANKINGS * MAX_CANDIDATES):
        raise invalid(f"`rankings`: a list has more than {MAX_CANDIDATES:,} ids")
    if is_array(parts["candidates"]):
        for at, candidate in enumerate(split_array(parts["candidates"], MAX_CANDIDATES, "`candidates`")):
            if _has_more(bytes(candidate), b":", MAX_FIELDS + len(Candidate.__struct_fields__)):
                raise invalid(f"`candidates[{at}]` has more than {MAX_FIELDS} features")
    # Reading an integer takes time by the square of its length.
    zeros = body.translate(_DIGITS_AS_ZEROS)
    if _LONG_NUMBER in zeros and _LONG_NUMBER in _without_strings(zeros):
        raise invalid(f"a number has more than {MAX_ID_LENGTH} digits")
    return body


def check_feature_names(rows: Iterable[Features]) -> None:
    names: set[str] = set()
    for row in rows:
        names.update(row)
        if len(names) > MAX_FEATURE_NAMES:
            raise invalid(f"`candidates` have more than {MAX_FEATURE_NAMES:,} distinct feature names")


def _has_more(part: bytes, mark: bytes, most: int) -> bool:
    return len(part) > most and part.count(mark) > most and _without_strings(part).count(mark) > most


def _without_strings(part: bytes) -> bytes:
    return (np.frombuffer(part, np.uint8) * outside_strings(part)).tobytes()
