"""Turn a /select body into a page.

The worker remembers the feature names of recent requests, and decodes a request with the same names straight into an
array. That takes a third of the time that dictionaries do. Any other body is decoded as usual.
"""

import math
import struct
import time
from collections import deque
from collections.abc import Container, Sequence
from itertools import starmap
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import astuple

from rankvane.contract.bounds import LARGE_BYTES, check_feature_names, within_bounds
from rankvane.contract.decoding import Body, decode
from rankvane.contract.messages import Candidate, Candidates, Features, FeatureText, SelectRequest
from rankvane.contract.page import Page, lay_out
from rankvane.policies.rankers.table import MAX_FEATURES, Numbers

_REQUEST = msgspec.json.Decoder(SelectRequest)
_LEAST_BYTES = 2000
_MOST_SCHEMAS = 4
_NEW_SCHEMA_EVERY_S = 1


class _Schema:
    """A decoder for requests whose candidates have only these feature names."""

    def __init__(self, numbers: list[str], texts: list[str]) -> None:
        fields = [(f"number{at}", float | bool, math.nan) for at in range(len(numbers))]
        fields += [(f"text{at}", FeatureText | None, None) for at in range(len(texts))]  # type: ignore[misc]
        names = {field[0]: name for field, name in zip(fields, numbers + texts, strict=True)}
        features = msgspec.defstruct("Features", fields, rename=names, forbid_unknown_fields=True, gc=False)
        candidate = msgspec.defstruct("Candidate", [("features", features)], bases=(Candidate,))
        candidates: Any = Candidates[candidate]  # type: ignore[valid-type]
        request = msgspec.defstruct("Request", [("candidates", candidates)], bases=(SelectRequest,))
        self._decode = msgspec.json.Decoder(request).decode
        self._names, self._texts, self._pack = numbers, texts, struct.Struct(f"{len(numbers)}d").pack

    def read(self, body: Body, ranking_by_numbers: Container[str]) -> Page | None:
        try:
            request: Any = self._decode(body)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return None
        sent, width = request.candidates, len(self._names)
        rows = [astuple(each.features) for each in sent]
        packed = b"".join([self._pack(*row[:width]) for row in rows] if self._texts else starmap(self._pack, rows))
        values, only_numbers = np.ndarray((len(sent), width), float, packed), request.surface in ranking_by_numbers
        # A ranker's table is dense anyway. Elsewhere, one that is mostly gaps would swell the log.
        if not only_numbers and 2 * np.count_nonzero(np.isnan(values)) >= values.size:
            return None
        request.candidates = [each.id if each.value is None else Candidate(each.id, None, each.value) for each in sent]
        page = lay_out(request)
        page.numbers = Numbers(self._names, values)
        if self._texts and not only_numbers:
            named = (zip(self._texts, row[width:], strict=True) for row in rows)
            page.features = [{name: text for name, text in pairs if text is not None} for pairs in named]
        return page if len(page.ids) == len(sent) else None


class RequestDecoder:
    """One worker's decoder of /select bodies."""

    def __init__(self) -> None:
        self._schemas: deque[_Schema] = deque(maxlen=_MOST_SCHEMAS)
        self._added_at = 0.0

    def page(self, body: Body, ranking_by_numbers: Container[str]) -> Page:
        """Decode a body. `ranking_by_numbers` names the surfaces that use only numeric features."""
        if len(body) < _LEAST_BYTES:
            return lay_out(decode(_REQUEST, body))
        if large := len(body) > LARGE_BYTES:
            body = within_bounds(body)
        for schema in self._schemas:
            if page := schema.read(body, ranking_by_numbers):
                return page
        page = lay_out(decode(_REQUEST, body))
        if large:
            check_feature_names(page.features)
        if page.features and time.monotonic() > self._added_at + _NEW_SCHEMA_EVERY_S:
            self._added_at = time.monotonic()
            self._add_schema(page.features, page.request.surface in ranking_by_numbers)
        return page

    def _add_schema(self, rows: Sequence[Features], only_numbers: bool) -> None:
        textual = {name: isinstance(value, str) for row in rows for name, value in row.items() if value is not None}
        numbers, texts = ([name for name in textual if textual[name] == which] for which in (False, True))
        # msgspec matches a field's name only if JSON needs no escape for it.
        plain = all(name.isprintable() and not {'"', "\\"} & set(name) for name in textual)
        dense = only_numbers or 2 * sum(map(len, rows)) > len(rows) * len(textual)
        if numbers and plain and dense and len(textual) <= MAX_FEATURES:
            self._schemas.appendleft(_Schema(numbers, texts))
