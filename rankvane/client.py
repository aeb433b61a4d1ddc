"""A typed client for search frontends. Whatever happens to the server, `select` returns an order."""

import logging
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Self, TypedDict, Unpack

import httpx
import msgspec

from rankvane.contract.messages import CLICK, Candidate, ClickRequest, Features, Id, SelectAnswer, SelectRequest
from rankvane.contract.page import lay_out
from rankvane.core.rules import apply_rules
from rankvane.errors import ApiError

__all__ = ["Candidate", "Client", "SelectAnswer"]

log = logging.getLogger(__name__)

# After a time-out, searches skip the server for this long rather than each wait for it.
_REST_S = 1.0
_ANSWER = msgspec.json.Decoder(SelectAnswer)
# NumPy's scalars, which scores and ids often are, have `item`.
_encode = msgspec.json.Encoder(enc_hook=lambda scalar: scalar.item()).encode
_UNENCODABLE = AttributeError, TypeError, ValueError


class SelectOptions(TypedDict, total=False):
    """The optional fields of a /select request."""

    query: str | None
    k: int | None
    surface: str
    user: Id | None
    session: Id | None
    region: str | None
    context: Features | None
    rankings: dict[str, list[Id]] | None
    offset: int
    pinned: dict[str, int] | None
    learn: bool
    explain: bool
    request_id: Id | None


class Client:
    """A client that threads may share. Failures are logged as warnings on `rankvane.client`, never raised."""

    def __init__(self, url: str = "http://127.0.0.1:8400", api_key: str | None = None, timeout_s: float = 0.15) -> None:
        headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {api_key}"} if api_key else {})
        self._http = httpx.Client(headers=headers, timeout=timeout_s, trust_env=False)
        self._select_url, self._click_url = (httpx.URL(f"{url.rstrip('/')}/{route}") for route in ("select", "click"))
        self._resting_until = 0.0

    def select(self, candidates: Sequence[Id | Candidate], **options: Unpack[SelectOptions]) -> SelectAnswer:
        """Return the server's order or, failing that, the caller's with `degraded` true."""
        request = SelectRequest(list(candidates), **options)
        if (body := self._post(self._select_url, request)) is not None:
            try:
                return _ANSWER.decode(body)
            except msgspec.DecodeError as error:
                log.warning("%s does not answer as Rankvane does: %s", self._select_url, error)
        return _callers_order(request)

    def click(self, decision_id: str | None, document: Id, type: str = CLICK, value: float | None = None) -> bool:
        """Report a click or another reward, and return whether it was accepted. Sending it again is safe."""
        if decision_id is None:
            return False
        return self._post(self._click_url, ClickRequest(decision_id, document, type, value)) is not None

    def _post(self, url: httpx.URL, request: SelectRequest | ClickRequest) -> bytes | None:
        if isinstance(request, SelectRequest) and time.monotonic() < self._resting_until:
            return None
        try:
            response = self._http.post(url, content=_encode(request))
        except (httpx.HTTPError, *_UNENCODABLE) as error:
            if isinstance(error, httpx.TimeoutException) and isinstance(request, SelectRequest):
                self._resting_until = time.monotonic() + _REST_S
            log.warning("The request to %s failed: %r", url, error)
            return None
        if not response.is_success:
            log.warning("%s answered %s: %s", url, response.status_code, response.text[:500])
            return None
        return response.content

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def _callers_order(request: SelectRequest) -> SelectAnswer:
    # Through JSON and back, the request is exactly what the server would have seen.
    with suppress(ApiError, msgspec.DecodeError, *_UNENCODABLE):
        return apply_rules(lay_out(msgspec.json.decode(_encode(request), type=SelectRequest))).degraded_answer()
    # Even a request that the server would refuse gets its results back.
    ids = [
        each.id if isinstance(each, Candidate) else each.get("id") if isinstance(each, dict) else each
        for each in request.candidates
    ]
    return SelectAnswer(None, ids[: request.k], True)
