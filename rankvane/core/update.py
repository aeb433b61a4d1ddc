"""One step of learning, wherever the state is kept. The learner and the simulator both learn here."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rankvane.core.lift import count_lift
from rankvane.core.restarts.detector import Detector
from rankvane.models.batches import TrainingBatch, settled_decisions
from rankvane.models.counters.prior import refit_prior
from rankvane.models.registry import models_of, needs_of
from rankvane.models.state import State
from rankvane.records.log import Entry, Outcomes

Closed = Sequence[tuple[Entry, Outcomes]]


def update(
    batch: TrainingBatch, state: State, pools: State, detector: Detector, closed: Closed, handed: Closed = ()
) -> None:
    """Let each model learn. `pools` is the first shard's state.

    `closed` has the entries that settle now, and `handed` those that other shards settled.
    """
    surface, summary = batch.surface, batch.summary
    if surface.is_first:
        batch.prior = refit_prior(state, batch.prior, summary, batch.now_ms)
    counters, *others = models_of(surface)
    with detector.step(batch, state, pools):
        counters.learn(state, batch)
    batch.settled = settled_decisions(closed) if needs_of(surface).settled else []
    of_all_shards = replace(batch, settled=[*batch.settled, *settled_decisions(handed)])
    for model in others:
        if model.scope == "shard" or surface.is_first:
            model.learn(state, batch if model.scope == "shard" else of_all_shards)
    if batch.entries or len(batch.rewards):
        cohorts, (searches, rewards) = np.array([each.cohort for each in batch.decisions], int), batch.by_people
        clicks = batch.rewards["cohort"][rewards & (batch.rewards["slot"] == 0)]
        count_lift(summary, surface.lift_epoch, cohorts[searches], clicks.astype(int))
