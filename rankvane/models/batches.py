"""What models are given: a batch of searches to predict, and a batch of the log to learn from."""

from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Flags, Floats, Ints, Keys, Records, text_key
from rankvane.contract.page import Page
from rankvane.draws import Draws
from rankvane.models.counters.beliefs import BELIEF, BeliefCache
from rankvane.models.counters.lists import document_keys
from rankvane.models.counters.repeats import RepeatCounter
from rankvane.policies.base import Link, Prediction
from rankvane.policies.counters.prior import Prior
from rankvane.policies.counters.table import Table
from rankvane.records.commands import Command, StoredStory
from rankvane.records.log import Decision, Entry, EntryId, Outcomes, unpack_ids
from rankvane.records.profile import ProfileUpdate
from rankvane.records.summary import Summary
from rankvane.records.surface import Surface


class SearchBatch(NamedTuple):
    """Searches that one policy answers together. Arrays have a row for each, padded to the longest list."""

    decisions: Sequence[Decision]
    pages: Sequence[Page]
    counters: BeliefCache
    explore: bool = True

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.decisions), max([decision.size for decision in self.decisions])

    def documents(self) -> Keys:
        return document_keys([decision.listing for decision in self.decisions])[0]

    def ranks(self) -> Ints:
        """Return each candidate's place in the caller's order, counted from the top of the first page."""
        ranks: Ints = np.arange(self.shape[1]) + np.array([decision.offset for decision in self.decisions])[:, None]
        return ranks

    def beliefs(self) -> tuple[Records, list[float]]:
        """Return the counters' BELIEF about each candidate, and how many searches each row's rest on."""
        shape, beliefs = self.shape, self.counters.beliefs(self.decisions)
        rows = [each.candidates.ljust(shape[1] * BELIEF.itemsize, b"\0") for each in beliefs]
        return np.ndarray(shape, BELIEF, b"".join(rows)), [each.experience for each in beliefs]

    def values(self) -> Floats | None:
        """Return each candidate's `value`, if any has one."""
        values = None
        for row, decision in enumerate(self.decisions):
            if decision.values:
                values = np.ones(self.shape, np.float32) if values is None else values
                values[row, : decision.size] = decision.values
        return values

    def free_places(self) -> tuple[Flags, list[int]]:
        """Return which candidates a policy may move, and how many of them each page may need."""
        free = np.arange(self.shape[1]) < np.array([decision.size for decision in self.decisions])[:, None]
        places = [decision.shown_count for decision in self.decisions]
        for row, decision in enumerate(self.decisions):
            if decision.pins:
                free[row, : decision.size] = own = decision.constraints.free(decision.size)
                places[row] = min(places[row], int(own.sum()))
        return free, places

    def prediction(
        self,
        documents: Keys,
        location: Floats,
        spread: Floats,
        experience: Sequence[float],
        multiplier: Floats | None = None,
        link: Link = "gamma",
    ) -> Prediction:
        """Complete a model's arrays with the sizes and the random draws of these searches."""
        sizes, seeds = [each.size for each in self.decisions], [each.seed for each in self.decisions]
        draws = Draws(np.array(seeds, np.uint64)[:, None], documents)
        return Prediction(link, location, spread, multiplier, np.array(experience, np.float32)[:, None], sizes, draws)


class Counted(NamedTuple):
    """How an entry's decisions were counted, so that their later rewards are counted alike."""

    weights: bytes | None
    """float32 for each, unless all are 1. Zero is for a robot's."""
    views: bytes | None
    """uint64 for each, unless all had their query's usual list."""


@dataclass
class TrainingBatch:
    """What one step of learning takes in. Its times are on the shard's clock."""

    surface: Surface
    summary: Summary
    """Models change it in place."""
    prior: Prior
    repeats: RepeatCounter
    now_ms: int
    entries: Sequence[tuple[EntryId, Entry]]
    """Those that are due to be counted."""
    rewards: Records
    """REWARD records, of these entries or of earlier ones."""
    after_ms: int
    """The time of the last entry that an earlier step counted."""
    until_ms: int
    """With this batch, all decisions before this time have been counted."""
    counted_earlier: Mapping[EntryId, Counted] = field(default_factory=dict)
    """For those earlier entries."""
    settled: Sequence["SettledDecision"] = ()
    """Decisions whose click window has closed. An earlier step has counted them."""
    open_decisions: int = 0
    skew_ms: int = 0
    """The time of day less the shard's time."""
    commands: Sequence[Command] = ()
    stories: Sequence[StoredStory] = ()
    counted: Table | None = None
    """Set by the counters: those of this batch's queries, segments and views, as they now are."""
    by_people: tuple[Flags, Flags] = field(default_factory=lambda: (np.zeros(0, bool), np.zeros(0, bool)))
    """Set by the counters: which of the decisions, and which of the rewards, were not set aside as a robot's."""
    hash_text: Callable[[str], int] = field(default=text_key)
    """The surface's keyed hash, for words."""
    has_features: bool = False
    """Whether any of `entries` may have features."""
    read_features: Callable[[Container[EntryId]], Iterable[tuple[EntryId, bytes]]] = field(default=lambda entries: ())
    """Reads the packed features of some of `entries`. It leaves out those that have none, or take too much room."""
    kept_share: float = 1
    """Below 1 while memory is short: how much of what has been learned can stay."""
    snapshots: Sequence[int] = ()
    """The keys under which confirmed changes keep the counts from before them."""
    profile_updates: list[ProfileUpdate] = field(default_factory=list)
    """Those that other shards have handed over. The counters add this shard's."""

    @cached_property
    def decisions(self) -> list[Decision]:
        return [decision for _, entry in self.entries for decision in entry.decisions]


class SettledDecision(NamedTuple):
    """One decision with everything that came of it."""

    entry: Entry
    time_ms: int
    """On its own shard's clock. `wall_ms` is the time of day, which all shards share."""
    wall_ms: int
    decision: Decision
    place: int
    first_shown: int
    first_candidate: int
    weight: float
    events: list[tuple[int, int]]
    """Each a document's key and a reward slot."""

    def shown(self) -> Ints:
        return np.frombuffer(self.entry.shown, np.uint16, self.decision.shown_count, 2 * self.first_shown)

    def location(self) -> Floats:
        return np.frombuffer(self.entry.location, np.float32, self.decision.size, 4 * self.first_candidate)

    def rewards(self, weights: Sequence[float]) -> dict[int, float]:
        """Return, by candidate's index, the weights of its events times its value."""
        if not self.events:
            return {}
        decision, rewards = self.decision, dict[int, float]()
        indexes = {text_key(name): index for index, name in enumerate(unpack_ids(decision.listing.packed_ids))}
        for document, slot in self.events:
            index = indexes[document]
            rewards[index] = rewards.get(index, 0) + weights[slot] * (decision.values[index] if decision.values else 1)
        return rewards


def settled_decisions(closed: Sequence[tuple[Entry, Outcomes]]) -> list[SettledDecision]:
    """Split closed entries into their decisions."""
    settled = []
    for entry, outcomes in closed:
        entry_id, events, stored_weights, *_ = outcomes
        weights = memoryview(stored_weights).cast("f") if stored_weights else [1.0] * len(entry.decisions)
        by_place: list[list[tuple[int, int]]] = [[] for _ in entry.decisions]
        for place, document, slot in events:
            by_place[place].append((document, slot))
        shown = candidates = 0
        for place, decision in enumerate(entry.decisions):
            settled.append(
                SettledDecision(
                    entry,
                    entry_id.ms,
                    outcomes.wall_ms,
                    decision,
                    place,
                    shown,
                    candidates,
                    weights[place],
                    by_place[place],
                )
            )
            shown, candidates = shown + decision.shown_count, candidates + decision.size
    return settled
