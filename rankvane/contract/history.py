"""Requests that erase a person's past, or bring in past searches."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from rankvane.contract.messages import DEFAULT_SURFACE, MAX_BATCH, MAX_CANDIDATES, Count, Id, Query, Text

MAX_IMPORTED_RESULTS = 20_000


class ForgetRequest(Struct, forbid_unknown_fields=True):
    user: Id | None = None
    session: Id | None = None

    def __post_init__(self) -> None:
        if (self.user in (None, "")) == (self.session in (None, "")):
            raise ValueError("name either a `user` or a `session`")


class ForgetReport(Struct):
    """`archived`: the archive has nothing of theirs, and will get nothing. `done`: nor has the log in Redis."""

    id: str
    state: Literal["pending", "archived", "done"]


class PastSearch(Struct, forbid_unknown_fields=True):
    """`rewards` has, for each type, the indexes of the results that got it."""

    query: Query
    results: Annotated[list[Text], Meta(min_length=1, max_length=MAX_CANDIDATES)]
    offset: Count = 0
    rewards: dict[Text, list[Count]] = {}

    def __post_init__(self) -> None:
        if len(set(self.results)) < len(self.results):
            raise ValueError("`results` has an id twice")
        if any(index >= len(self.results) for indexes in self.rewards.values() for index in indexes):
            raise ValueError("`rewards` has an index beyond the results")


class ImportRequest(Struct, forbid_unknown_fields=True):
    """A part with an `id` that the surface has had before is not counted again."""

    id: Text
    searches: Annotated[list[PastSearch], Meta(min_length=1, max_length=MAX_BATCH)]
    surface: Text = DEFAULT_SURFACE

    def __post_init__(self) -> None:
        if sum(len(each.results) for each in self.searches) > MAX_IMPORTED_RESULTS:
            raise ValueError(f"`searches` has more than {MAX_IMPORTED_RESULTS:,} results in all")


class ImportAnswer(Struct):
    status: Literal["accepted", "repeat"]


class Imported(Struct, tag=True):
    """As the learner gets it."""

    searches: list[tuple[int, PastSearch]]
    """Each with its query's key."""
