"""Learn from decisions whose click window has closed, clicked or not: the glm, exp3 and the portfolio."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Floats, Ints, Records, text_key, text_keys, within_runs
from rankvane.policies.counters.positions import band_of
from rankvane.policies.counters.prior import Prior
from rankvane.policies.counters.tally import GAIN
from rankvane.policies.exp3 import Exp3
from rankvane.policies.glm.training import Examples
from rankvane.policies.glm.vocabulary import Row
from rankvane.policies.portfolio import Portfolio, Record, shares
from rankvane.records.features import unpack_features
from rankvane.records.log import Decision, Entry, Outcomes, unpack_ids
from rankvane.records.packing import plain_size
from rankvane.records.summary import Allocation, Summary
from rankvane.records.surface import Surface

# Beyond these, a turn trains on an even sample. Traffic that heavy has evidence to spare, and time to none.
MAX_TRAINING_DECISIONS = 1000
_MAX_TRAINING_IMPRESSIONS = 10_000
_MAX_TRAINING_BYTES = 8 << 20
_DEEPEST_TRAINING_PLACE = 100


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
        """By candidate's index: the weights of its events, times its value."""
        if not self.events:
            return {}
        decision, rewards = self.decision, dict[int, float]()
        indexes = {text_key(name): index for index, name in enumerate(unpack_ids(decision.listing[2]))}
        for document, slot in self.events:
            index = indexes[document]
            rewards[index] = rewards.get(index, 0) + weights[slot] * (decision.values[index] if decision.values else 1)
        return rewards


def settled_decisions(closed: Sequence[tuple[Entry, Outcomes]]) -> list[SettledDecision]:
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


def training_examples(settled: Sequence[SettledDecision]) -> Examples | None:
    """A showing is a success if anything at all came of it."""
    entries = [list(each) for _, each in groupby(settled, key=lambda each: id(each.entry))]
    impressions = sum(min(each.decision.shown_count, _DEEPEST_TRAINING_PLACE) for each in settled)
    size = sum(plain_size(first.entry.features) for first, *_ in entries if first.entry.features)
    stride = max(
        len(settled) / MAX_TRAINING_DECISIONS, impressions / _MAX_TRAINING_IMPRESSIONS, size / _MAX_TRAINING_BYTES, 1
    )
    sample: list[SettledDecision] = []
    shown: list[list[int]] = []
    names: list[str] = []
    features: list[Row] = []
    for at in np.arange(0, len(entries) - 0.5, stride).astype(int):
        wanted = {each.place: each.shown()[:_DEEPEST_TRAINING_PLACE].tolist() for each in entries[at]}
        features += unpack_features(entries[at][0].entry.features, wanted)
        for each in entries[at]:
            ids = unpack_ids(each.decision.listing[2])
            if wanted[each.place]:
                sample.append(each)
                shown.append(wanted[each.place])
                names += [ids[index] for index in shown[-1]]
    if not sample:
        return None
    counts = np.array(list(map(len, shown)))
    searches, documents = np.arange(len(sample)).repeat(counts), text_keys(names)
    rewarded = {(search, document) for search, each in enumerate(sample) for document, _ in each.events}
    offsets = np.array([each.decision.offset for each in sample])[searches]
    usual = [each.location().mean() if each.entry.policy.source == "glm" else np.nan for each in sample]
    return Examples(
        contexts=[each.decision.full_context() for each in sample],
        searches=searches,
        features=features,
        documents=documents,
        ranks=np.concatenate(shown) + offsets,
        positions=within_runs(counts) + offsets,
        outcomes=np.array(
            [pair in rewarded for pair in zip(searches.tolist(), documents.tolist(), strict=True)], float
        ),
        weights=np.array([each.weight for each in sample])[searches],
        people=np.array([divmod(each.decision.person, 1 << 16) for each in sample])[searches],
        usual_logits=np.array(usual, float)[searches],
    )


def exp3_gains(settled: Sequence[SettledDecision], weights: Sequence[float], prior: Prior) -> Records:
    """GAIN records."""
    found = []
    for each in settled:
        policy, decision = each.entry.policy, each.decision
        if not (each.events and isinstance(policy, Exp3)) or decision.holdout:
            continue
        pins = decision.pins or {}
        free = [index for index in range(decision.size) if index not in pins]
        rewards = {index: reward for index, reward in each.rewards(weights).items() if index not in pins and reward}
        if not rewards:
            continue
        places = np.flatnonzero(~np.isin(each.shown(), list(pins)))
        looks = prior.bias_by_band[band_of(places + decision.offset)]
        experience = memoryview(each.entry.experience).cast("f")[each.place]
        rng = np.random.default_rng(decision.seed)
        gains = policy.gain_per_reward(each.location(), free, looks / looks.max(), experience, rng)
        most = sum(weights) * max(decision.values or [1])
        ids = unpack_ids(decision.listing[2])
        for index, reward in rewards.items():
            gain = each.weight * gains[index] * reward / most
            found.append((decision.query_key, text_key(ids[index]), gain, each.time_ms))
    return np.array(found, GAIN)


def reallocate(
    settled: Sequence[SettledDecision], surface: Surface, summary: Summary, in_flight: int
) -> Allocation | None:
    """Add the decisions to the portfolio's records in `summary`, and share out its traffic again."""
    policy = surface.settings.policy
    if not isinstance(policy, Portfolio):
        return None
    if summary.portfolio_epoch != surface.lift_epoch or not summary.portfolio:
        summary.portfolio_epoch, summary.portfolio = surface.lift_epoch, {arm: Record() for arm in policy.policies}
    records = summary.portfolio
    fair = [each for each in settled if not each.decision.holdout and each.entry.arm]
    lateness = sum(record.decisions for record in records.values()) + len(fair)
    for name, record in records.items():
        own = [each for each in fair if each.entry.arm and each.entry.arm[:2] == (surface.lift_epoch, name)]
        rewards = np.array([sum(each.rewards(surface.reward_weights).values()) for each in own], float)
        record.add(rewards, lateness * np.array([each.weight for each in own], float))
    split = dict(zip(records, shares(list(records.values()), in_flight), strict=True))
    return Allocation(surface.lift_epoch, split, max(records, key=lambda name: records[name].mean))
