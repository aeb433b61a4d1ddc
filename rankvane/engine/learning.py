"""Fold logged decisions and rewards into learned state. The learner and the simulator both learn here."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from rankvane.arrays import Floats, Ints, Records, text_keys, within_runs
from rankvane.contract.settings import DAY_S
from rankvane.engine.influence import RepeatCounter, weigh
from rankvane.engine.lift import count_lift
from rankvane.policies.counters.fitting import fit_prior
from rankvane.policies.counters.posterior import query_levels
from rankvane.policies.counters.prior import Prior
from rankvane.policies.counters.table import Table
from rankvane.policies.counters.tally import Candidates, Rewards, Showings, tally
from rankvane.store.counters import unpack_table
from rankvane.store.records import Decision, Entry, EntryId, unpack_ids
from rankvane.store.summary import Summary
from rankvane.store.surface import Surface

PRIOR_SAMPLE_QUERIES = 3000
_REFIT_GROWTH = 1.5
_REFIT_LEAST = 200, 50, 5
_REFIT_EVERY_MS = 300_000


class Lesson(NamedTuple):
    entries: Sequence[tuple[EntryId, Entry]]
    rewards: Records
    """REWARD records, of these entries or of earlier ones."""
    earlier_weights: Mapping[EntryId, bytes]
    """`Learned.weights` of the earlier entries that the rewards belong to."""


class Learned(NamedTuple):
    table: Table
    """Every query that changed."""
    weights: dict[EntryId, bytes]
    """float32 for each decision, for the entries in which some are discounted."""


def learn(
    lesson: Lesson,
    surface: Surface,
    prior: Prior,
    summary: Summary,
    repeats: RepeatCounter,
    read_queries: Callable[[list[int]], Sequence[bytes | None]],
) -> Learned:
    """Updates `summary` in place."""
    entries, rewards = lesson.entries, lesson.rewards
    decisions = [decision for _, entry in entries for decision in entry.decisions]
    entry_sizes = np.array([len(entry.decisions) for _, entry in entries], int)
    times = np.array([entry_id.ms // 1000 for entry_id, _ in entries], int).repeat(entry_sizes)
    offsets = np.array([decision.listing[1] for decision in decisions], int)
    query_keys = np.array([decision.listing[0] for decision in decisions], np.uint64)
    distinct, owners = np.unique(np.concatenate([query_keys, rewards["query"]]), return_inverse=True)
    owners = owners[: len(decisions)]
    table = unpack_table(read_queries(distinct.tolist()))
    table.queries["key"] = distinct

    if decisions:
        repeats.age(int(times[-1]) // DAY_S)
    weights = weigh(decisions, offsets, owners, table.queries, surface.name, summary, repeats)
    randomised = np.array([entry.policy.randomised for _, entry in entries], bool).repeat(entry_sizes)
    randomised &= np.array([not decision.holdout for decision in decisions], bool)
    table.queries["searches"] += np.bincount(owners, weights, len(distinct))
    table.queries["randomised"] += np.bincount(owners, weights * randomised, len(distinct))
    discounts = _discounts(entries, entry_sizes, weights)

    candidates, starts = _candidates(decisions, owners, times)
    counts = np.array([decision.shown_count for decision in decisions], int)
    shown = np.frombuffer(b"".join([entry.shown for _, entry in entries]), np.uint16)
    showings = Showings(
        starts.repeat(counts) + shown,
        within_runs(counts) + offsets.repeat(counts),
        weights.repeat(counts),
    )
    reward_weights = _reward_weights(rewards, {**lesson.earlier_weights, **discounts})
    rewarded = Rewards(rewards["query"] ^ rewards["document"], rewards["position"], rewards["slot"], reward_weights)
    forget_before = times.max(initial=0) - surface.settings.retention_days * DAY_S
    table = tally(table, candidates, showings, rewarded, forget_before)
    table.queries["level"] = query_levels(prior, table)

    summary.searches += len(decisions)
    summary.weighted += float(weights.sum())
    clicks = rewards[rewards["slot"] == 0]
    summary.clicks += len(clicks)
    summary.conversions += len(rewards) - len(clicks)
    summary.deepest_position = int((showings.positions + 1).max(initial=summary.deepest_position))
    cohorts = np.array([decision.cohort for decision in decisions], int)
    count_lift(summary, surface.lift_epoch, cohorts, clicks["cohort"].astype(int))
    return Learned(table, discounts)


def _candidates(decisions: list[Decision], owners: Ints, times: Ints) -> tuple[Candidates, Ints]:
    """The candidates of each distinct listing, and where among them each decision's own begin."""
    latest = {decision.listing: index for index, decision in enumerate(decisions)}
    chosen = sorted(latest.values())
    listings = [decisions[index].listing for index in chosen]
    names = list(chain.from_iterable([unpack_ids(packed) for _, _, packed in listings]))
    sizes = np.array([decisions[index].size for index in chosen], int)
    offsets = np.array([offset for _, offset, _ in listings], int)
    candidates = Candidates(
        owners[chosen].repeat(sizes),
        text_keys(names) ^ np.array([key for key, _, _ in listings], np.uint64).repeat(sizes),
        names,
        within_runs(sizes) + offsets.repeat(sizes),
        times[chosen].repeat(sizes),
        (sizes + offsets).repeat(sizes),
    )
    starts = np.zeros(len(decisions), int)
    starts[chosen] = sizes.cumsum() - sizes
    return candidates, starts[[latest[decision.listing] for decision in decisions]]


def _discounts(entries: Sequence[tuple[EntryId, Entry]], sizes: Ints, weights: Floats) -> dict[EntryId, bytes]:
    ends = sizes.cumsum()
    discounted = np.unique(ends.searchsorted(np.flatnonzero(weights < 1), "right")).tolist()
    return {entries[at][0]: weights[ends[at] - sizes[at] : ends[at]].tobytes() for at in discounted}


def _reward_weights(rewards: Records, discounts: Mapping[EntryId, bytes]) -> Floats:
    weights = np.ones(len(rewards), np.float32)
    if discounts:
        for index, (ms, sequence, place) in enumerate(rewards[["ms", "sequence", "decision"]].tolist()):
            if stored := discounts.get(EntryId(ms, sequence)):
                weights[index] = memoryview(stored).cast("f")[place]
    return weights


def refit_prior(
    prior: Prior, summary: Summary, now_ms: int, sample_queries: Callable[[int], Sequence[bytes]]
) -> Prior | None:
    """A new fit if searches, clicks or conversions have grown by half, or at all in five minutes."""
    pairs = zip(summary.evidence, summary.fitted_evidence, _REFIT_LEAST, strict=True)
    grown = any(now >= _REFIT_GROWTH * then + least for now, then, least in pairs)
    aged = summary.evidence != summary.fitted_evidence and now_ms - summary.fitted_at_ms > _REFIT_EVERY_MS
    if not (grown or (aged and summary.fitted_at_ms)):
        return None
    summary.fitted_evidence, summary.fitted_at_ms = summary.evidence, now_ms
    return fit_prior(unpack_table(sample_queries(PRIOR_SAMPLE_QUERIES)), prior)
