"""One step of learning, wherever the state is kept. The learner and the simulator both learn here."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from rankvane.arrays import Keys
from rankvane.contract.history import Imported
from rankvane.core.restarts.detector import Detector
from rankvane.core.restarts.snapshots import Snapshots
from rankvane.models.batches import TrainingBatch
from rankvane.models.counters.counting import count
from rankvane.models.counters.imports import imported_batch
from rankvane.models.counters.prior import refit_prior
from rankvane.models.counters.repeats import RepeatCounter
from rankvane.models.glm import exp3_gains, reallocate, settled_decisions, training_examples
from rankvane.models.linear import RankerShelf, coach
from rankvane.policies.counters.prior import Prior
from rankvane.policies.counters.tally import GAIN
from rankvane.policies.glm.blocks import Blocks
from rankvane.policies.glm.model import Glm
from rankvane.policies.glm.training import GlmMemory, train
from rankvane.records.log import Entry, Outcomes
from rankvane.records.summary import Summary
from rankvane.records.surface import Surface
from rankvane.store.changes import Changes


class Shelf(RankerShelf, Protocol):
    """Learned state, to be read."""

    def read_queries(self, query_keys: Sequence[int]) -> Sequence[bytes | None]: ...

    def sample_queries(self, count: int) -> Sequence[bytes]: ...

    def read_glm(self) -> tuple[Glm, GlmMemory]: ...

    def read_evidence(self, documents: Keys, width: int) -> Blocks: ...


def study(
    batch: TrainingBatch,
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
    snapshots = Snapshots(prior, summary.segments, shelf.read_queries)
    detector.step(batch, surface, snapshots, summary, changes)
    changes.rewritten = snapshots.rewritten
    events = detector.event_log.events.values()
    if parts := [command for command in batch.commands if isinstance(command, Imported) and command.searches]:
        past = imported_batch(parts, surface, now_ms)
        table, _ = count(past, np.zeros(0, GAIN), surface, prior, Summary(), repeats, events, snapshots.read_queries)
        snapshots.write(table)
        summary.imported += sum(len(part.searches) for part in parts)
    settled = settled_decisions(closed)
    if surface.is_first:
        everything = settled + settled_decisions(handed)
        if everything:
            changes.allocation = reallocate(everything, surface, summary, open_decisions * surface.shard_count)
        if "glm" in surface.sources and (examples := training_examples(everything)):
            changes.glm = train(*shelf.read_glm(), examples, now_ms, shelf.read_evidence)
        if surface.rankers:
            changes.rankers = coach(everything, batch.commands, surface, summary, shelf, now_ms + batch.skew_ms)
    gains = exp3_gains(settled, surface.reward_weights, prior)
    if batch.entries or len(batch.rewards) or len(gains):
        counted = count(batch, gains, surface, prior, summary, repeats, events, snapshots.read_queries)
        changes.table, changes.weights = counted
    return changes
