"""One step of learning, wherever the state is kept. The learner and the simulator both learn here."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from rankvane.arrays import Keys
from rankvane.contract.history import Imported
from rankvane.engine.coaching import RankerShelf, coach
from rankvane.engine.counting import count
from rankvane.engine.detector import Detector
from rankvane.engine.importing import imported_lesson
from rankvane.engine.influence import RepeatCounter
from rankvane.engine.lesson import Lesson
from rankvane.engine.phases import Phases
from rankvane.engine.refitting import refit_prior
from rankvane.engine.settling import exp3_gains, reallocate, settled_decisions, training_examples
from rankvane.policies.counters.prior import Prior
from rankvane.policies.counters.tally import GAIN
from rankvane.policies.glm.blocks import Blocks
from rankvane.policies.glm.model import Glm
from rankvane.policies.glm.training import Memory, train
from rankvane.store.changes import Changes
from rankvane.store.records import Entry, Outcomes
from rankvane.store.summary import Summary
from rankvane.store.surface import Surface


class Shelf(RankerShelf, Protocol):
    """Learned state, to be read."""

    def read_queries(self, query_keys: Sequence[int]) -> Sequence[bytes | None]: ...

    def sample_queries(self, count: int) -> Sequence[bytes]: ...

    def read_glm(self) -> tuple[Glm, Memory]: ...

    def read_evidence(self, documents: Keys, width: int) -> Blocks: ...


def study(
    lesson: Lesson,
    closed: Sequence[tuple[Entry, Outcomes]],
    surface: Surface,
    state: tuple[Prior, Summary],
    shelf: Shelf,
    repeats: RepeatCounter,
    detector: Detector,
    now_ms: int,
    open_decisions: int,
    handed: Sequence[tuple[Entry, Outcomes]] = (),
) -> Changes:
    """`closed` has entries that an earlier step counted, and `handed` those of other shards. It updates the summary."""
    prior, summary = state
    changes = Changes(prior=refit_prior(prior, summary, now_ms, shelf.sample_queries) if surface.is_first else None)
    prior = changes.prior or prior
    phases = Phases(prior, summary.segments, shelf.read_queries)
    detector.step(lesson, surface, phases, summary, changes)
    changes.rewritten = phases.rewritten
    events = detector.casebook.events.values()
    if parts := [order for order in lesson.orders if isinstance(order, Imported) and order.searches]:
        past = imported_lesson(parts, surface, now_ms)
        table, _ = count(past, np.zeros(0, GAIN), surface, prior, Summary(), repeats, events, phases.read_queries)
        phases.write(table)
        summary.imported += sum(len(part.searches) for part in parts)
    settled = settled_decisions(closed)
    if surface.is_first:
        everything = settled + settled_decisions(handed)
        if everything:
            changes.allocation = reallocate(everything, surface, summary, open_decisions * surface.shard_count)
        if "glm" in surface.sources and (examples := training_examples(everything)):
            changes.glm = train(*shelf.read_glm(), examples, now_ms, shelf.read_evidence)
        if surface.rankers:
            changes.rankers = coach(everything, lesson.orders, surface, summary, shelf, now_ms + lesson.skew_ms)
    gains = exp3_gains(settled, surface.reward_weights, prior)
    if lesson.entries or len(lesson.rewards) or len(gains):
        counted = count(lesson, gains, surface, prior, summary, repeats, events, phases.read_queries)
        changes.table, changes.weights = counted
    return changes
