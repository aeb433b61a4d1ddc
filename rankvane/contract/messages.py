"""Requests to /select and /click, and their answers."""

from typing import Annotated, Literal, TypeVar

from msgspec import Meta, Struct

MAX_BODY_BYTES = 8 * 1024 * 1024
MAX_BATCH = 1000
MAX_CANDIDATES = 1000
MAX_CANDIDATES_WITHOUT_K = 20
MAX_RANKINGS = 128
MAX_FIELDS = 512
MAX_FEATURE_NAMES = 10_000
MAX_ID_LENGTH = 512
MAX_POSITION = 1_000_000
MAX_VALUE = 1e15
DEFAULT_SURFACE = "default"
CLICK = "click"

T = TypeVar("T")
Text = Annotated[str, Meta(max_length=MAX_ID_LENGTH)]
Query = Annotated[str, Meta(max_length=1024)]
Id = Text | int
FeatureText = Annotated[str, Meta(max_length=1024)]
Features = Annotated[dict[Text, FeatureText | float | bool | None], Meta(max_length=MAX_FIELDS)]
Candidates = Annotated[list[T], Meta(max_length=MAX_CANDIDATES)]
Rankings = Annotated[dict[Text, Candidates[Id]], Meta(max_length=MAX_RANKINGS)]
Count = Annotated[int, Meta(ge=0, le=MAX_POSITION)]
Reason = Literal["pinned", "holdout", "experiment", "supplied", "caller_order", "best_known", "exploring"]
Pins = Annotated[dict[Text, Annotated[int, Meta(ge=1, le=MAX_POSITION)]], Meta(max_length=MAX_CANDIDATES)]


class Candidate(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """A result with more to it than its id. `value` is what a reward on it is worth."""

    id: Id
    features: Features | None = None
    value: Annotated[float, Meta(ge=0, le=MAX_VALUE)] | None = None


class SelectRequest(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """One viewing of a list. `candidates` are the caller's results, in the caller's order."""

    candidates: Candidates[Id | Candidate]
    query: Query | None = None
    k: Count | None = None
    surface: Text = DEFAULT_SURFACE
    user: Id | None = None
    session: Id | None = None
    region: Text | None = None
    context: Features | None = None
    rankings: Rankings | None = None
    offset: Count = 0
    pinned: Pins | None = None
    learn: bool = True
    explain: bool = False
    request_id: Id | None = None


class Explanation(Struct, omit_defaults=True):
    """Why one result is where it is. Positions count from 1 at the top of page 1."""

    id: Id
    position: int
    incoming_position: int
    reason: Reason
    estimate: float
    uncertainty: float
    prior: float
    impressions: int
    clicks: int
    features: dict[str, float] | None = None
    policy: str | None = None
    sources: dict[str, float] | None = None
    """What other queries' clicks multiply `prior` by, from each of `surface`, `words`, `results` and `cluster`."""


class RelatedQuery(Struct):
    """A query whose clicks are pooled with another's. `likeness` is the chance that the two behave alike."""

    query: str
    likeness: float


class SelectAnswer(Struct, omit_defaults=True, gc=False):
    """`degraded` means that nothing could be logged, and `results` is the caller's order."""

    decision_id: str | None
    results: list[Id]
    degraded: bool
    explain: list[Explanation] | None = None
    related: list[RelatedQuery] | None = None


class ClickRequest(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """A click, or another reward, on one shown result."""

    decision_id: Text
    document: Id
    type: Text = CLICK
    value: Annotated[float, Meta(ge=-MAX_VALUE, le=MAX_VALUE)] | None = None


class ClickAnswer(Struct, frozen=True):
    status: Literal["accepted"]


class ErrorDetail(Struct):
    code: str
    message: str


class ErrorAnswer(Struct):
    error: ErrorDetail
