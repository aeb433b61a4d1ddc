"""Exp3's weights. Each is kept as a `gain` in its document's counters."""

from collections.abc import Iterator

import numpy as np

from rankvane.arrays import text_key
from rankvane.models.base import Model, Needs
from rankvane.models.batches import SearchBatch, SettledDecision, TrainingBatch
from rankvane.models.counters.codec import put_counted, read_table
from rankvane.models.state import State
from rankvane.policies.base import Policy, Prediction
from rankvane.policies.counters.positions import band_of
from rankvane.policies.counters.posterior import query_levels
from rankvane.policies.counters.tally import GAIN, add_gains
from rankvane.policies.exp3 import PRIOR_POWER, Exp3
from rankvane.records.log import unpack_ids


class Exp3Model(Model[None]):
    """Predicts log weights from the prior and the gains, and adds to the gains as decisions settle."""

    source, scope, needs = "exp3", "shard", Needs(settled=True)

    def predict(self, parameters: None, policy: Policy, searches: SearchBatch) -> Prediction:
        beliefs, experience = searches.beliefs()
        expected = searches.counters.prior.mean_by_rank.take(searches.ranks(), mode="clip")
        # Values are in the rewards that the gains were made of, so there is no multiplier.
        log_weights = PRIOR_POWER * np.log(expected) + beliefs["gain"]
        return searches.prediction(beliefs["document"], log_weights, beliefs["stddev"], experience)

    def learn(self, state: State, batch: TrainingBatch) -> None:
        gains = np.array([gain for each in batch.settled if each.events for gain in _gains(each, batch)], GAIN)
        if len(gains):
            table = read_table(state, np.unique(gains["query"]).tolist())
            add_gains(table, gains)
            table.queries["level"] = query_levels(batch.prior, table)
            put_counted(state, table)


def _gains(settled: SettledDecision, batch: TrainingBatch) -> Iterator[tuple[int, int, float, int]]:
    policy, decision, weights = settled.entry.policy, settled.decision, batch.surface.reward_weights
    free = decision.constraints.free(decision.size)
    rewards = {index: reward for index, reward in settled.rewards(weights).items() if reward and free[index]}
    if not (rewards and isinstance(policy, Exp3)) or decision.holdout:
        return
    looks = batch.prior.bias_by_band[band_of(np.flatnonzero(free[settled.shown()]) + decision.offset)]
    experience = memoryview(settled.entry.experience).cast("f")[settled.place]
    rng = np.random.default_rng(decision.seed)
    gains = policy.gain_per_reward(settled.location(), free.nonzero()[0].tolist(), looks / looks.max(), experience, rng)
    most, ids = sum(weights) * max(decision.values or [1]), unpack_ids(decision.listing.packed_ids)
    for index, reward in rewards.items():
        yield decision.query_key, text_key(ids[index]), settled.weight * gains[index] * reward / most, settled.time_ms
