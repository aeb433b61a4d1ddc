"""A request's candidates, tidied."""

from collections.abc import Iterable, Sequence
from typing import cast

from msgspec import Struct

from rankvane.contract.constraints import UNCONSTRAINED, Constraints
from rankvane.contract.messages import (
    MAX_CANDIDATES_WITHOUT_K,
    MAX_ID_LENGTH,
    Candidate,
    Features,
    Id,
    SelectAnswer,
    SelectRequest,
)
from rankvane.errors import invalid
from rankvane.policies.rankers.table import Numbers

_ONLY_TEXT = {str}


class Page(Struct, gc=False):
    """A request as the policies see it: distinct candidates, and how many of them to show."""

    request: SelectRequest
    sent_ids: list[Id]
    """As the caller wrote them, without repeats."""
    ids: list[str]
    size: int
    """How many results the answer holds."""
    constraints: Constraints = UNCONSTRAINED
    """Set by `core.rules`."""
    values: list[float] | None = None
    features: Sequence[Features] = ()
    """Empty if no candidate has any."""
    numbers: Numbers | None = None
    """With these, `features` has only the strings: see `request_decoder`."""

    def results(self, order: Iterable[int]) -> list[Id]:
        """Return the ids at these indexes, as the caller wrote them."""
        sent_ids = self.sent_ids
        return [sent_ids[index] for index in order]

    def degraded_answer(self) -> SelectAnswer:
        """Return the caller's order with the constraints applied, for when nothing can be logged."""
        return SelectAnswer(None, self.results(self.constraints.apply(list(range(len(self.ids))))[: self.size]), True)


def lay_out(request: SelectRequest) -> Page:
    """Turn a request into a page, dropping repeated candidates."""
    candidates = request.candidates
    kinds = set(map(type, candidates))
    detailed = Candidate in kinds
    sent_ids = cast("list[Id]", candidates)
    if detailed:
        sent_ids = [each.id if isinstance(each, Candidate) else each for each in candidates]
    ids = cast("list[str]", sent_ids)
    if kinds != _ONLY_TEXT:
        ids = list(map(str, sent_ids))
        if max(map(len, ids), default=0) > MAX_ID_LENGTH:
            raise invalid(f"`candidates`: an id is longer than {MAX_ID_LENGTH} characters")
    if len(set(ids)) < len(ids):
        firsts: dict[str, Id | Candidate] = {}
        for key, candidate in zip(ids, candidates, strict=True):
            firsts.setdefault(key, candidate)
        request.candidates = list(firsts.values())
        return lay_out(request)

    k = request.k
    if k is None and len(ids) > MAX_CANDIDATES_WITHOUT_K:
        raise invalid(f"`k` is required above {MAX_CANDIDATES_WITHOUT_K} candidates: say how many will really be shown")
    page = Page(request, sent_ids, ids, len(ids) if k is None else min(k, len(ids)))
    if detailed:
        details = [each if isinstance(each, Candidate) else Candidate(each) for each in candidates]
        if any(each.value is not None for each in details):
            page.values = [1.0 if each.value is None else each.value for each in details]
        if any(each.features for each in details):
            page.features = [each.features or {} for each in details]
    return page
