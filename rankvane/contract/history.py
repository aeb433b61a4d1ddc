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


class ForgetReport(Struct, omit_defaults=True):
    """`archived`: no archive has anything of theirs, or will get it. `done`: nor has Redis.

    `archives` says by id where those are that no learner has begun on, and `error` why one cannot be finished.
    """

    id: str
    state: Literal["pending", "archived", "done"]
    archives: dict[str, str] = {}
    error: str | None = None
    note: str | None = None


class PastSearch(Struct, forbid_unknown_fields=True):
    """`rewards` has, for each type, the indexes of the results that got it. `user` lets repeats count for less."""

    query: Query
    results: Annotated[list[Text], Meta(min_length=1, max_length=MAX_CANDIDATES)]
    offset: Count = 0
    rewards: dict[Text, list[Count]] = {}
    user: Id | None = None

    def __post_init__(self) -> None:
        if len(set(self.results)) < len(self.results):
            raise ValueError("`results` has an id twice")
        if any(index >= len(self.results) for indexes in self.rewards.values() for index in indexes):
            raise ValueError("`rewards` has an index beyond the results")


class ImportRequest(Struct, forbid_unknown_fields=True):
    """A part with an `id` that the surface has had before is not counted again.

    `prefix_ids` has the `id` that it would have had with only its first search, its first two, and so on. If one of
    those has come before, only the searches after it count.
    """

    id: Text
    searches: Annotated[list[PastSearch], Meta(min_length=1, max_length=MAX_BATCH)]
    surface: Text = DEFAULT_SURFACE
    prefix_ids: list[Text] = []

    def __post_init__(self) -> None:
        if self.prefix_ids and len(self.prefix_ids) != len(self.searches) - 1:
            raise ValueError("`prefix_ids` needs one id for each search but the last")
        if sum(len(each.results) for each in self.searches) > MAX_IMPORTED_RESULTS:
            raise ValueError(f"`searches` has more than {MAX_IMPORTED_RESULTS:,} results in all")


class ImportAnswer(Struct):
    status: Literal["accepted", "repeat"]
    repeats: int
    """How many of the searches had come before."""


class Imported(Struct, tag="Imported"):
    """As the learner gets it."""

    searches: list[tuple[int, PastSearch]]
    """Each with its query's key."""
